//! A worker's loop: exchange mail, run a few events, commit, and wait when there is nothing to do.

use super::TimeWarp;
use super::directory::{Directory, LocalProcesses};
use super::feeder::{Fed, Feeder};
use super::mail::Packet;
use super::merger::Merger;
use super::network::{Network, Sleeper};
use super::partition::Partition;
use super::stall::StallWatch;
use super::window::Window;
use crate::committed::Committed;
use crate::meter::Meter;
use crate::queue::EventQueue;
use crate::{EventKey, Ledger, Process, RunError, SimDuration, SimTime, Stats};

/// Fewer would spend more on shared cache lines; more would let mail and GVT grow stale.
pub(super) const EVENTS_PER_TURN: usize = 128;
/// Fewer events than this are not worth a fossil collection while there are more to run.
const MIN_COLLECTION: usize = 256;

/// What all workers of a run share.
pub(super) struct Shared<'a, M, Row> {
    pub network: Network<M>,
    pub directory: Directory,
    pub feeder: Feeder<'a, M>,
    pub merger: Merger<'a, Row>,
}

pub(super) enum Turn {
    Busy,
    Blocked(Sleeper),
    Done,
}

/// Aligned so that neighbours in a list share no cache line.
#[repr(align(128))]
pub(super) struct Worker<'s, 'a, P: Process, L: Ledger<P::Record>> {
    index: usize,
    shared: &'s Shared<'a, P::Message, L::Row>,
    pub partition: Partition<'s, P>,
    pub window: Window,
    pub meter: Meter,
    pub watch: StallWatch,
    history_limit: usize,
    mail: Vec<Packet<P::Message>>,
    committed: Committed<L, L::Row>,
    /// The GVT of the last fossil collection, the entries that it left, and the events run since.
    collected_at: SimTime,
    survivors: usize,
    executed_since: usize,
}

impl<'s, 'a, P: Process, L: Ledger<P::Record>> Worker<'s, 'a, P, L> {
    pub fn new(
        index: usize,
        local: LocalProcesses<'s, P>,
        ledger: L,
        earlier_window: Option<SimDuration>,
        shared: &'s Shared<'a, P::Message, L::Row>,
        options: &TimeWarp,
    ) -> Self {
        let lookahead = local.cursors.iter().map(|it| it.lookahead).min().unwrap_or_default();
        Worker {
            index,
            shared,
            meter: Meter::new(local.processes.len()),
            partition: Partition::new(index, options.workers, local, &shared.directory),
            window: Window::new(options.optimism, earlier_window, lookahead),
            watch: StallWatch::default(),
            history_limit: options.worker_history_bytes,
            mail: Vec::new(),
            committed: Committed::new(ledger, shared.merger.wants_events),
            collected_at: SimTime::ZERO,
            survivors: 0,
            executed_since: 0,
        }
    }

    /// Does a bounded amount of work, running at most `budget` events.
    pub fn turn(&mut self, budget: usize) -> Result<Turn, RunError> {
        let Shared { network, directory, feeder, .. } = self.shared;
        // Read before the mail is collected, so that it holds every input before `frontier` and
        // everything that events before `settled` have sent.
        let (frontier, settled) = (network.frontier(), network.gvt());
        network.post(&mut self.partition.outbox);
        let floor = network.collect(self.index, self.partition.next_time(), &mut self.mail);
        network.advance_gvt();
        if network.is_over() {
            return Ok(Turn::Done);
        }
        let gvt = network.gvt();
        let had_mail = !self.mail.is_empty();
        self.partition.receive(&mut self.mail, settled);
        if self.watch.has_stalled(self.committed.events, self.partition.events_rolled_back) {
            network.stop();
            return Ok(Turn::Done);
        }

        let grown = self.executed_since >= MIN_COLLECTION.max(self.survivors);
        if grown || (self.is_full() && gvt > self.collected_at) {
            self.commit(gvt, false)?;
        }
        if self.execute(gvt, frontier, budget) == 0 && !had_mail {
            return self.idle(gvt, frontier, floor);
        }
        if feeder.runs_low(floor) {
            feeder.feed(network, directory, false);
        }
        Ok(Turn::Busy)
    }

    fn is_full(&self) -> bool {
        self.partition.history.bytes() >= self.history_limit
    }

    /// Runs events and returns how many. Those at GVT run whatever the window and the history, so
    /// the run always advances.
    fn execute(&mut self, gvt: SimTime, frontier: SimTime, budget: usize) -> usize {
        let (edge, end) = (gvt + self.window.width(), frontier.min(self.shared.network.until));
        let (mut executed, mut held_back) = (0, false);
        self.meter.resume();
        while executed < budget {
            let next = self.partition.next_time();
            if next >= end || next > edge || (next > gvt && self.is_full()) {
                held_back = next > edge && next < end;
                break;
            }
            let position = self.partition.execute_next(&mut self.committed);
            self.meter.count(position);
            executed += 1;
        }
        self.executed_since += executed;
        self.window.observe(executed, held_back, self.partition.events_rolled_back);
        executed
    }

    /// Finds other work for a worker that can run no event. Its floor is its `next` event's time.
    fn idle(&mut self, gvt: SimTime, frontier: SimTime, next: SimTime) -> Result<Turn, RunError> {
        let Shared { network, directory, feeder, .. } = self.shared;
        let needs_inputs = next >= frontier;
        let fed_at = match feeder.feed(network, directory, needs_inputs) {
            Fed::NotBefore(time) if network.frontier() == frontier => time,
            _ => return Ok(Turn::Busy),
        };
        if gvt > self.collected_at {
            self.commit(gvt, false)?;
            return Ok(Turn::Busy);
        }
        // Waking as soon as one event fits in the window would cost a wake-up for each event.
        let room = SimDuration::from_micros(self.window.width().micros() / 4 * 3);
        let wake_at = if needs_inputs {
            fed_at.min(next)
        } else if self.is_full() {
            gvt + SimDuration::from_micros(1)
        } else {
            SimTime::from_micros(next.micros().saturating_sub(room.micros()))
        };
        Ok(Turn::Blocked(Sleeper { worker: self.index, wake_at, floor: next }))
    }

    /// Commits the events earlier than `gvt`.
    fn commit(&mut self, gvt: SimTime, is_last: bool) -> Result<(), RunError> {
        let Shared { network, merger, .. } = self.shared;
        self.partition.collect(gvt, &mut self.committed);
        (self.collected_at, self.survivors) = (gvt, self.partition.history.len());
        self.executed_since = 0;
        // Until GVT has passed a failure, an earlier one may still come.
        if self.committed.failure.as_ref().is_some_and(|(key, _)| key.time < gvt) {
            network.stop();
        } else if let Some(laggard) =
            merger.hand_over(self.index, gvt, &mut self.committed.ordered, is_last)?
        {
            network.rouse(laggard);
        }
        Ok(())
    }

    /// Commits what is left below GVT, once every worker has stopped.
    pub fn commit_all(&mut self) -> Result<(), RunError> {
        self.commit(self.shared.network.gvt(), true)
    }

    /// The earliest failure that this worker has committed.
    pub fn take_failure(&mut self) -> Option<(EventKey, String)> {
        self.committed.failure.take()
    }

    /// Takes in its mail while no worker runs. Returns whether there was any.
    pub fn take_mail(&mut self) -> bool {
        // What its last turn collected may be in hand, with more behind it, so nothing is settled.
        self.partition.receive(&mut self.mail, SimTime::ZERO);
        self.shared.network.collect(self.index, self.partition.next_time(), &mut self.mail);
        let had_mail = !self.mail.is_empty();
        self.partition.receive(&mut self.mail, SimTime::ZERO);
        had_mail
    }

    /// Moves the events that remain after the stretch to `queue`, those still in the mail too.
    pub fn hand_back(&mut self, queue: &mut EventQueue<P::Message>) {
        let network = &self.shared.network;
        self.partition.receive(&mut self.mail, network.gvt());
        network.collect(self.index, SimTime::NEVER, &mut self.mail);
        self.partition.receive(&mut self.mail, network.gvt());
        self.partition.hand_back(queue);
    }

    /// Adds this worker's share to the run's `digest` and `stats`.
    pub fn finish(self, digest: &mut u64, stats: &mut Stats) -> L {
        *digest = digest.wrapping_add(self.committed.digest);
        stats.worker_events[self.index] += self.committed.events;
        stats.time_warp_events += self.committed.events;
        stats.events_rolled_back += self.partition.events_rolled_back;
        stats.anti_messages += self.partition.anti_messages;
        self.committed.ledger
    }
}
