//! Where each process lives.

use rustc_hash::FxHashMap;

use super::TimeWarp;
use super::history::Cursor;
use crate::world::Counts;
use crate::{EventKey, Process, ProcessId, SimDuration, SimTime};

/// Each list is indexed by [`ProcessId`].
pub(super) struct Directory {
    /// Among its worker's processes. Every event reads this, so it is kept apart and small.
    positions: Vec<u32>,
    locations: Vec<Location>,
}

#[derive(Clone, Copy)]
struct Location {
    worker: u32,
    island: u32,
    lookahead: SimDuration,
}

/// One worker's processes, by position.
pub(super) struct LocalProcesses<'p, P> {
    pub processes: Vec<&'p mut P>,
    pub cursors: Vec<Cursor>,
}

impl Directory {
    pub fn distribute<'p, P: Process>(
        processes: &'p mut [P],
        counts: &[Counts],
        options: &TimeWarp,
    ) -> (Directory, Vec<LocalProcesses<'p, P>>) {
        assert_eq!(processes.len(), options.placement.len(), "every process is placed");
        let nobody = |_| LocalProcesses { processes: Vec::new(), cursors: Vec::new() };
        let mut groups: Vec<_> = (0..options.workers).map(nobody).collect();
        let (mut positions, mut locations) = (Vec::new(), Vec::new());
        let has_islands = options.islands.len() == processes.len();
        let island_of = |index: usize| if has_islands { options.islands[index] } else { 0 };
        // The worker that has the whole of each island, if one does.
        let mut owners = FxHashMap::default();
        for (index, &worker) in options.placement.iter().enumerate().filter(|_| has_islands) {
            owners.entry(island_of(index)).or_insert(Some(worker)).take_if(|it| *it != worker);
        }
        for (index, process) in processes.iter_mut().enumerate() {
            let (worker, island) = (options.placement[index], island_of(index));
            let (group, lookahead) = (&mut groups[worker as usize], process.lookahead());
            locations.push(Location { worker, island, lookahead });
            positions.push(group.processes.len() as u32);
            group.processes.push(process);
            // A worker runs its events in order, so stragglers come only by way of other workers.
            let is_whole = owners.get(&island) == Some(&Some(worker));
            let safe_for = if is_whole { SimTime::NEVER - SimTime::ZERO } else { lookahead };
            group.cursors.push(Cursor::new(safe_for, counts[index]));
        }
        (Directory { positions, locations }, groups)
    }

    /// The worker of a message that the event `cause` has `sent` to another process.
    #[inline]
    pub fn route(&self, cause: &EventKey, sent: &EventKey) -> usize {
        let (from, to) =
            (self.locations[cause.receiver.index()], self.locations[sent.receiver.index()]);
        assert!(
            sent.time >= cause.time + to.lookahead,
            "a message came sooner than its receiver's lookahead allows"
        );
        assert!(to.island == from.island, "a message left its island");
        to.worker as usize
    }

    #[inline]
    pub fn worker_of(&self, process: ProcessId) -> usize {
        self.locations[process.index()].worker as usize
    }

    #[inline]
    pub fn position_of(&self, process: ProcessId) -> usize {
        self.positions[process.index()] as usize
    }
}
