//! The index of cached blocks: for each chain, its runs in the order that they were entered.
//!
//! vLLM does not merge duplicates, so runs of one chain may overlap, and a lookup gets the earliest
//! copy of each block. A chain may have holes.

use std::ops::{Index, Range};

use super::content::Chain;
use crate::warp::journal::{Journal, UndoMap, UndoSlab, rollback_fields};

pub type RunId = u32;

/// Ends a linked list of runs.
pub const NO_RUN: RunId = RunId::MAX;

/// Consecutive blocks of one chain that have the same holders.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub chain: Chain,
    pub start: u32,
    pub end: u32,
    pub holders: u32,
    /// Its neighbours among the chain's runs.
    pub older: RunId,
    pub newer: RunId,
    /// Its place in the free queue, which means nothing while it has holders.
    pub ahead: RunId,
    pub behind: RunId,
    /// The anonymous blocks between it and the run ahead.
    pub anonymous_ahead: u64,
}

/// The part of a run that a lookup hit.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub run: RunId,
    pub start: u32,
    pub end: u32,
    pub is_free: bool,
}

#[derive(Clone, Copy, Debug)]
struct Ends {
    oldest: RunId,
    newest: RunId,
}

#[derive(Debug, Default)]
pub struct Runs {
    runs: UndoSlab<Run>,
    chains: UndoMap<Chain, Ends>,
}

rollback_fields!(Runs { runs, chains });

impl Runs {
    /// Reports the earliest copy of each of `blocks` up to the first miss, and returns where it
    /// stopped.
    pub fn find(&self, chain: Chain, blocks: Range<u32>, mut report: impl FnMut(Piece)) -> u32 {
        let mut next = blocks.start;
        let mut first = self.chains.get(chain).map_or(NO_RUN, |ends| ends.oldest);
        while next < blocks.end {
            // Dropping the runs already passed keeps a chain in many pieces linear to walk.
            while first != NO_RUN && self[first].end <= next {
                first = self[first].newer;
            }
            let Some(piece) = self.earliest_copy(first, next..blocks.end) else { break };
            report(piece);
            next = piece.end;
        }
        next
    }

    /// The first run from `id` on that has the first of `blocks`, for as long as no earlier run
    /// takes over.
    fn earliest_copy(&self, mut id: RunId, blocks: Range<u32>) -> Option<Piece> {
        let Range { start, mut end } = blocks;
        while let Some(run) = self.runs.get(id) {
            if run.start > start {
                end = end.min(run.start);
            } else if run.end > start {
                return Some(Piece {
                    run: id,
                    start,
                    end: end.min(run.end),
                    is_free: run.holders == 0,
                });
            }
            id = run.newer;
        }
        None
    }

    /// The blocks of each of a chain's runs.
    pub fn copies(&self, chain: Chain) -> impl Iterator<Item = Range<u32>> {
        let oldest = self.chains.get(chain).map(|ends| &self[ends.oldest]);
        std::iter::successors(oldest, |run| self.runs.get(run.newer)).map(|run| run.start..run.end)
    }

    /// Adds a chain's newest run, with one holder.
    pub fn append(&mut self, journal: &Journal, chain: Chain, blocks: Range<u32>) -> RunId {
        let older = self.chains.get(chain).map_or(NO_RUN, |ends| ends.newest);
        let run = Run {
            chain,
            start: blocks.start,
            end: blocks.end,
            holders: 1,
            older,
            newer: NO_RUN,
            ahead: NO_RUN,
            behind: NO_RUN,
            anonymous_ahead: 0,
        };
        let id = self.runs.insert(journal, run);
        if older == NO_RUN {
            self.chains.insert(journal, chain, Ends { oldest: id, newest: id });
        } else {
            self.link(journal, chain, older, id);
            self.link(journal, chain, id, NO_RUN);
        }
        id
    }

    /// Moves the blocks below `at` to a new run just before this one, and returns it. The upper
    /// part keeps the id because holders refer to their last run.
    pub fn split(&mut self, journal: &Journal, id: RunId, at: u32) -> RunId {
        let run = self[id];
        let lower = self.runs.insert(journal, Run { end: at, ..run });
        self.link(journal, run.chain, run.older, lower);
        self.link(journal, run.chain, lower, id);
        self.edit(journal, id).start = at;
        lower
    }

    pub fn remove(&mut self, journal: &Journal, id: RunId) {
        let run = self.runs.remove(journal, id);
        if (run.older, run.newer) == (NO_RUN, NO_RUN) {
            self.chains.remove(journal, run.chain);
        } else {
            self.link(journal, run.chain, run.older, run.newer);
        }
    }

    /// Makes two runs of a chain neighbours, or one of them an end of its list.
    fn link(&mut self, journal: &Journal, chain: Chain, older: RunId, newer: RunId) {
        if older != NO_RUN {
            self.edit(journal, older).newer = newer;
        }
        if newer != NO_RUN {
            self.edit(journal, newer).older = older;
        }
        if older == NO_RUN || newer == NO_RUN {
            let ends = *self.chains.get(chain).expect("a chain with runs is indexed");
            let ends = match older {
                NO_RUN => Ends { oldest: newer, ..ends },
                _ => Ends { newest: older, ..ends },
            };
            self.chains.insert(journal, chain, ends);
        }
    }

    #[inline]
    pub fn edit(&mut self, journal: &Journal, id: RunId) -> &mut Run {
        self.runs.edit(journal, id)
    }
}

impl Index<RunId> for Runs {
    type Output = Run;

    #[inline]
    fn index(&self, id: RunId) -> &Run {
        &self.runs[id]
    }
}
