//! The block pool: which blocks are free, which are cached, and who holds them.
//!
//! Taking blocks changes only counts. Which cached blocks that evicted is worked out when a lookup
//! next needs to know. The answer is the same then, because until then blocks only join the back
//! of the free queue.

use std::ops::Range;

use smallvec::SmallVec;

use super::content::Chain;
use super::events::{EventLog, KvEvent};
use super::free_queue::FreeQueue;
use super::runs::{NO_RUN, Piece, RunId, Runs};
use crate::warp::journal::{Journal, Undo, rollback_fields};

#[derive(Debug)]
pub struct BlockPool {
    counts: Undo<Counts>,
    queue: Undo<FreeQueue>,
    runs: Runs,
    log: Option<Box<EventLog>>,
}

rollback_fields!(BlockPool { counts, queue, runs, log });

#[derive(Clone, Copy, Debug)]
struct Counts {
    /// Free blocks without a key, which are all taken before any cached one.
    keyless: u32,
    cached: u32,
    evicted: u64,
}

/// The indexed blocks of one table, first to last.
pub type Holds = SmallVec<[Hold; 2]>;

/// The blocks from `start` to the end of the run `last`. However they are split later, their runs
/// stay neighbours in their chain's list.
#[derive(Clone, Copy, Debug)]
pub struct Hold {
    start: u32,
    last: RunId,
}

impl BlockPool {
    pub(super) fn new(blocks: u32, log: Option<Box<EventLog>>) -> BlockPool {
        BlockPool {
            counts: Undo::new(Counts { keyless: blocks, cached: 0, evicted: 0 }),
            queue: Undo::new(FreeQueue::EMPTY),
            runs: Runs::default(),
            log,
        }
    }

    #[inline]
    pub fn free_blocks(&self) -> u32 {
        self.counts.keyless + self.counts.cached
    }

    pub fn evicted_blocks(&self) -> u64 {
        self.counts.evicted
    }

    /// Takes blocks from the front of the free queue, which must have that many.
    #[inline]
    pub fn take(&mut self, journal: &Journal, blocks: u32) {
        if blocks > 0 {
            let counts = self.counts.edit(journal);
            let evicted = blocks.saturating_sub(counts.keyless);
            counts.keyless -= blocks - evicted;
            counts.cached -= evicted;
            counts.evicted += u64::from(evicted);
        }
    }

    /// The index, with every eviction so far carried out.
    pub fn current_runs(&mut self, journal: &Journal) -> &Runs {
        let overdue = self.counts.evicted - self.queue.evicted;
        if overdue > 0 {
            self.queue.edit(journal).evict(
                journal,
                &mut self.runs,
                overdue,
                self.log.as_deref_mut(),
            );
        }
        &self.runs
    }

    /// Moves the events since the last call to `events`.
    pub fn take_events(&mut self, journal: &Journal, events: &mut Vec<KvEvent>) {
        self.current_runs(journal);
        if let Some(log) = &mut self.log {
            events.append(&mut log.events);
        }
    }

    /// Evictions come first, since these blocks may be new copies of the evicted ones.
    #[cold]
    fn log_stored(&mut self, journal: &Journal, chain: Chain, blocks: Range<u32>) {
        self.current_runs(journal);
        if let Some(log) = &mut self.log {
            log.note(chain, blocks, true);
        }
    }

    /// Adds a holder to a piece of `current_runs`. A lookup's pieces must come in their order.
    pub fn hold(&mut self, journal: &Journal, holds: &mut Holds, piece: Piece) {
        let mut id = piece.run;
        if self.runs[id].start < piece.start {
            self.split(journal, id, piece.start);
        }
        if piece.end < self.runs[id].end {
            id = self.split(journal, id, piece.end);
        }
        self.runs.edit(journal, id).holders += 1;
        if piece.is_free {
            self.queue.edit(journal).remove(journal, &mut self.runs, id);
            self.counts.edit(journal).cached -= piece.end - piece.start;
        }
        self.note_hold(holds, id);
    }

    fn split(&mut self, journal: &Journal, id: RunId, at: u32) -> RunId {
        let lower = self.runs.split(journal, id, at);
        if self.runs[id].holders == 0 {
            self.queue.edit(journal).insert_behind(journal, &mut self.runs, id, lower);
        }
        lower
    }

    /// Indexes blocks of a table that come after those in `holds`.
    pub fn enter(
        &mut self,
        journal: &Journal,
        holds: &mut Holds,
        chain: Chain,
        blocks: Range<u32>,
    ) {
        if self.log.is_some() {
            self.log_stored(journal, chain, blocks.clone());
        }
        if let Some(&Hold { last, .. }) = holds.last() {
            let run = &self.runs[last];
            // Growing an older run would put these blocks ahead of copies entered before them.
            if (run.chain, run.end, run.holders, run.newer) == (chain, blocks.start, 1, NO_RUN) {
                self.runs.edit(journal, last).end = blocks.end;
                return;
            }
        }
        let id = self.runs.append(journal, chain, blocks);
        self.note_hold(holds, id);
    }

    fn note_hold(&self, holds: &mut Holds, id: RunId) {
        let run = &self.runs[id];
        match holds.last_mut() {
            Some(hold) if hold.last == run.older && self.runs[run.older].end == run.start => {
                hold.last = id
            }
            _ => holds.push(Hold { start: run.start, last: id }),
        }
    }

    /// Takes the blocks below `at` out of `holds`, and returns them still held.
    pub fn cut(&mut self, journal: &Journal, holds: &mut Holds, at: u32) -> Holds {
        let whole = holds.iter().take_while(|hold| self.runs[hold.last].end <= at).count();
        let mut below: Holds = holds.drain(..whole).collect();
        if let Some(hold) = holds.first_mut().filter(|hold| hold.start < at) {
            let mut id = hold.last;
            while self.runs[id].start > at {
                id = self.runs[id].older;
            }
            if self.runs[id].start < at {
                self.split(journal, id, at);
            }
            let start = std::mem::replace(&mut hold.start, at);
            below.push(Hold { start, last: self.runs[id].older });
        }
        below
    }

    pub fn blocks_in(&self, holds: &Holds) -> u32 {
        holds.iter().map(|hold| self.runs[hold.last].end - hold.start).sum()
    }

    /// Releases a table from its end: blocks without a key, anonymous ones, then indexed ones.
    pub fn release(&mut self, journal: &Journal, keyless: u32, anonymous: u32, holds: &Holds) {
        let mut cached = anonymous;
        let queue = self.queue.edit(journal);
        queue.push_anonymous(anonymous);
        for hold in holds.iter().rev() {
            let mut id = hold.last;
            loop {
                let run = self.runs.edit(journal, id);
                run.holders -= 1;
                let run = *run;
                if run.holders == 0 {
                    cached += run.end - run.start;
                    queue.push(journal, &mut self.runs, id);
                }
                if run.start == hold.start {
                    break;
                }
                id = run.older;
            }
        }
        let counts = self.counts.edit(journal);
        counts.keyless += keyless;
        counts.cached += cached;
    }
}
