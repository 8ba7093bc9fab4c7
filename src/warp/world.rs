//! A run between two stretches of execution.
//!
//! Invariant: every event that has run has committed, and precedes all that are pending. So any
//! executor can run the next stretch, with any placement.

use super::event::Envelope;
use super::journal::Stamp;
use super::meter::Meter;
use super::queue::EventQueue;
use super::simulation::Inputs;
use super::{
    EventKey, Finished, Groundwork, Input, Ledger, Process, ProcessId, RunError, SimDuration,
    SimTime, Simulation, Stats, Stream,
};

pub(super) struct World<'a, P: Process, L: Ledger<P::Record>> {
    pub processes: Vec<P>,
    pub counts: Vec<Counts>,
    pub queue: EventQueue<P::Message>,
    pub inputs: Inputs<'a, P::Message>,
    pub groundwork: Option<&'a dyn Groundwork>,
    pub next_input: Option<Envelope<P::Message>>,
    pub until: SimTime,
    new_ledger: &'a dyn Fn() -> L,
    /// One for each worker that any stretch has had.
    pub ledgers: Vec<L>,
    pub stream: &'a mut dyn Stream<L::Row>,
    pub digest: u64,
    pub stats: Stats,
    pub meter: Meter,
    /// The optimism windows that the workers last had.
    pub windows: Vec<SimDuration>,
}

/// What a process has done so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    /// The stamp of its last event that kept a journal.
    pub journaled: Stamp,
    /// How many messages it has sent.
    pub sequence: u32,
}

impl<'a, P: Process, L: Ledger<P::Record>> World<'a, P, L> {
    /// Sets `simulation` up, and has `execute` run it to its end.
    pub fn run(
        simulation: Simulation<'a, P, L>,
        execute: impl FnOnce(&mut Self) -> Result<(), RunError>,
    ) -> Result<Finished<P, L>, RunError> {
        let Simulation { processes, inputs, groundwork, until, new_ledger, stream } = simulation;
        let mut world = World {
            counts: vec![Counts::default(); processes.len()],
            meter: Meter::new(processes.len()),
            processes,
            queue: EventQueue::new(),
            next_input: read(inputs, 0)?,
            inputs,
            groundwork,
            until,
            new_ledger,
            ledgers: Vec::new(),
            stream,
            digest: 0,
            stats: Stats::default(),
            windows: Vec::new(),
        };
        world.make_room_for(1);
        execute(&mut world)?;
        let World { processes, ledgers, digest, stats, .. } = world;
        Ok(Finished { processes, ledgers, digest, stats })
    }

    pub fn make_room_for(&mut self, workers: usize) {
        while self.ledgers.len() < workers {
            self.ledgers.push((self.new_ledger)());
            self.stats.worker_events.push(0);
        }
    }

    /// The time of the next event or input, or `NEVER`.
    pub fn next_time(&mut self) -> SimTime {
        let pending = self.queue.next_time();
        self.next_input.as_ref().map_or(pending, |input| input.key.time.min(pending))
    }

    pub fn events(&self) -> u64 {
        self.stats.worker_events.iter().sum()
    }
}

/// Reads the inputs one ahead.
pub(super) struct InputReader<'a, M> {
    pub inputs: Inputs<'a, M>,
    pub next: &'a mut Option<Envelope<M>>,
}

impl<M> InputReader<'_, M> {
    /// The time of the next input, or `NEVER`.
    #[inline]
    pub fn frontier(&self) -> SimTime {
        self.next.as_ref().map_or(SimTime::NEVER, |next| next.key.time)
    }

    #[inline]
    pub fn take(&mut self) -> Result<Option<Envelope<M>>, RunError> {
        let Some(taken) = self.next.take() else { return Ok(None) };
        *self.next = read(self.inputs, taken.key.sequence.wrapping_add(1))?;
        assert!(taken.key.time <= self.frontier(), "the inputs are not in time order");
        Ok(Some(taken))
    }
}

#[inline]
fn read<M>(inputs: Inputs<'_, M>, sequence: u32) -> Result<Option<Envelope<M>>, RunError> {
    Ok(inputs.next().transpose()?.map(|Input { time, receiver, message }| Envelope {
        key: EventKey { time, depth: 0, receiver, sender: ProcessId::OUTSIDE, sequence },
        message,
    }))
}
