//! Ends a chase between wrong messages and their anti-messages.
//!
//! Two processes that answer each other can pass on a message whose cause has been undone. Each
//! gets it together with the anti-message for the one before, answers it, and so sends the next
//! pair. If they answer without delay no window holds them back, and the chase never ends.
//!
//! So a worker that only rolls back pauses the run. While no event runs, every anti-message catches
//! up. The earliest event that remains is then right, and the run advances.

use super::network::Network;
use super::worker::Worker;
use crate::{Ledger, Process};

/// A worker has stalled if it rolls back this many events and commits none.
const STALLED_EVENTS: u64 = if cfg!(any(test, feature = "testing")) { 64 } else { 1 << 12 };

/// A worker's counts of events when it last looked.
#[derive(Default)]
pub(super) struct StallWatch {
    committed: u64,
    rolled_back: u64,
    has_stalled: bool,
}

impl StallWatch {
    /// Takes the counts since the stretch began.
    pub fn has_stalled(&mut self, committed: u64, rolled_back: u64) -> bool {
        if rolled_back >= self.rolled_back + STALLED_EVENTS {
            *self = StallWatch { committed, rolled_back, has_stalled: committed == self.committed };
        }
        self.has_stalled
    }
}

/// If a stall stopped the workers, delivers all their mail and readies them to go on.
pub(super) fn recover<P: Process, L: Ledger<P::Record>>(
    workers: &mut [Worker<'_, '_, P, L>],
    network: &Network<P::Message>,
) -> bool {
    // `any` would stop at the first, and both counts here must reach every worker.
    let stalls = workers.iter_mut().map(|worker| std::mem::take(&mut worker.watch.has_stalled));
    if stalls.filter(|&has_stalled| has_stalled).count() == 0 {
        return false;
    }
    workers.iter_mut().for_each(|worker| _ = worker.take_mail());
    loop {
        workers.iter_mut().for_each(|worker| network.post(&mut worker.partition.outbox));
        if workers.iter_mut().map(Worker::take_mail).filter(|&had_mail| had_mail).count() == 0 {
            network.resume();
            return true;
        }
    }
}
