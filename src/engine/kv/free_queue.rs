//! The order in which free cached blocks are evicted: least recently released first, and within a
//! run the last block first.
//!
//! Only indexed runs are linked. Anonymous blocks are counts in the gaps between them, so they
//! merge with their neighbours and take no memory.

use super::events::EventLog;
use super::runs::{NO_RUN, RunId, Runs};
use crate::warp::journal::Journal;

#[derive(Clone, Copy, Debug)]
pub struct FreeQueue {
    front: RunId,
    back: RunId,
    /// The anonymous blocks behind the last run.
    anonymous_at_back: u64,
    /// How many blocks have ever been evicted from this queue.
    pub evicted: u64,
}

impl FreeQueue {
    pub const EMPTY: FreeQueue =
        FreeQueue { front: NO_RUN, back: NO_RUN, anonymous_at_back: 0, evicted: 0 };

    pub fn push_anonymous(&mut self, blocks: u32) {
        self.anonymous_at_back += u64::from(blocks);
    }

    pub fn push(&mut self, journal: &Journal, runs: &mut Runs, id: RunId) {
        runs.edit(journal, id).anonymous_ahead = std::mem::take(&mut self.anonymous_at_back);
        let ahead = self.back;
        self.link(journal, runs, id, NO_RUN);
        self.link(journal, runs, ahead, id);
    }

    /// Queues the lower part of a free run that was split right behind its upper part.
    pub fn insert_behind(
        &mut self,
        journal: &Journal,
        runs: &mut Runs,
        upper: RunId,
        lower: RunId,
    ) {
        runs.edit(journal, lower).anonymous_ahead = 0;
        self.link(journal, runs, lower, runs[upper].behind);
        self.link(journal, runs, upper, lower);
    }

    pub fn remove(&mut self, journal: &Journal, runs: &mut Runs, id: RunId) {
        let run = runs[id];
        self.link(journal, runs, run.ahead, run.behind);
        match run.behind {
            NO_RUN => self.anonymous_at_back += run.anonymous_ahead,
            behind => runs.edit(journal, behind).anonymous_ahead += run.anonymous_ahead,
        }
    }

    /// Drops blocks from the front, and from the index. The queue must have that many.
    pub fn evict(
        &mut self,
        journal: &Journal,
        runs: &mut Runs,
        mut blocks: u64,
        mut log: Option<&mut EventLog>,
    ) {
        self.evicted += blocks;
        while blocks > 0 && self.front != NO_RUN {
            let id = self.front;
            let run = runs.edit(journal, id);
            let anonymous = blocks.min(run.anonymous_ahead);
            let indexed = (blocks - anonymous).min((run.end - run.start).into());
            run.anonymous_ahead -= anonymous;
            run.end -= indexed as u32;
            blocks -= anonymous + indexed;
            if let Some(log) = &mut log {
                log.note(run.chain, run.end..run.end + indexed as u32, false);
            }
            if run.start == run.end {
                self.remove(journal, runs, id);
                runs.remove(journal, id);
            }
        }
        self.anonymous_at_back -= blocks;
    }

    fn link(&mut self, journal: &Journal, runs: &mut Runs, ahead: RunId, behind: RunId) {
        match ahead {
            NO_RUN => self.front = behind,
            _ => runs.edit(journal, ahead).behind = behind,
        }
        match behind {
            NO_RUN => self.back = ahead,
            _ => runs.edit(journal, behind).ahead = ahead,
        }
    }
}
