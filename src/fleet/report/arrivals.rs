//! What each request of a run was when it arrived, for an exported trace.

use std::io;

use fleetwarp_base::spill::{Record, Sorted, Sorter, ordered_by};
use fleetwarp_workload::Turn;
use fleetwarp_workload::trace::Line;
use serde::{Deserialize, Serialize};

/// Collects the requests of a run as they arrive, in commit order.
#[derive(Default)]
pub struct Arrivals {
    sorter: Sorter<Arrived>,
    count: u64,
}

/// These sort by session and round, so that each follows the request that it waited for.
#[derive(Serialize, Deserialize)]
pub struct Arrived {
    pub turn: Option<Turn>,
    /// In the order in which the routers took them.
    pub place: u64,
    /// It has its whole prompt as input, and no session or outcome.
    pub line: Line,
}

ordered_by!(Arrived, |it| (it.turn, it.line.id, it.place));

impl Record for Arrived {
    fn heap_bytes(&self) -> usize {
        self.line.heap_bytes()
    }
}

impl Arrivals {
    pub fn push(&mut self, turn: Option<Turn>, line: Line) -> io::Result<()> {
        self.count += 1;
        self.sorter.push(Arrived { turn, place: self.count, line })
    }

    pub fn finish(self) -> io::Result<Sorted<Arrived>> {
        self.sorter.finish()
    }
}
