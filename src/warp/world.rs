//! A run between two stretches of execution.
//!
//! Invariant: every event that has run has committed, and precedes all that are pending. So any
//! executor can run the next stretch, with any placement.

use super::inputs::{Bookmark, Source};
use super::journal::Stamp;
use super::meter::Meter;
use super::queue::EventQueue;
use super::{
    Finished, Ledger, Process, ReadAhead, RunError, SimDuration, SimTime, Simulation, Stats, Stream,
};

pub(super) struct World<'a, P: Process, L: Ledger<P::Record>> {
    pub processes: Vec<P>,
    pub counts: Vec<Counts>,
    pub queue: EventQueue<P::Message>,
    pub inputs: &'a mut dyn Source<P::Message>,
    pub bookmark: Bookmark<P::Message>,
    pub read_ahead: Option<&'a dyn ReadAhead>,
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
        let Simulation { processes, inputs, read_ahead, until, new_ledger, stream } = simulation;
        let mut world = World {
            counts: vec![Counts::default(); processes.len()],
            meter: Meter::new(processes.len()),
            processes,
            queue: EventQueue::new(),
            bookmark: Bookmark::at_start_of(inputs)?,
            inputs,
            read_ahead,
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
        self.queue.next_time().min(self.bookmark.frontier)
    }

    pub fn events(&self) -> u64 {
        self.stats.worker_events.iter().sum()
    }
}
