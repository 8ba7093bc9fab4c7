//! The paged KV cache with prefix caching, held as runs of blocks.
//!
//! One [`pool`] serves a list of KV groups. A request has a block table in each group, costs add
//! up over the groups, and a prefix hit is the longest that every group has.
//!
//! Blocks have no identity. A table is three counts and a few references to runs:
//!
//! ```text
//! 0 ............ indexed ............. keyed ........... blocks
//!   in runs that        keyed, but no           not full, or
//!   lookups find        request can name them   not yet known
//! ```

mod content;
mod free_queue;
mod pool;
mod runs;
#[cfg(test)]
mod tests;

use smallvec::SmallVec;

pub use content::{Chain, Content};

use crate::warp::journal::{Fixed, Journal, rollback_fields};
use pool::{BlockPool, Holds};
use runs::Piece;

/// The dimensions of a cache.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// Without the null block.
    pub blocks: u32,
    pub block_size: u32,
    /// How many groups of full-attention layers share the pool.
    pub groups: u32,
    pub caches_prefixes: bool,
}

#[derive(Debug)]
pub struct KvCache {
    layout: Fixed<Layout>,
    pool: BlockPool,
}

rollback_fields!(KvCache { layout, pool });

/// The blocks that a request holds.
#[derive(Debug, Default)]
pub struct Allocation {
    /// One for each group while the request runs.
    tables: SmallVec<[BlockTable; 1]>,
    /// Set by a preemption, after which the request itself may look up its anonymous content.
    indexes_private: bool,
}

// The journal clones this several times for each request, and `SmallVec::clone` is slow.
impl Clone for Allocation {
    #[inline]
    fn clone(&self) -> Self {
        let copy =
            |table: &BlockTable| BlockTable { holds: Holds::from_slice(&table.holds), ..*table };
        let tables = match &self.tables[..] {
            [] => SmallVec::new(),
            [only] => SmallVec::from_buf([copy(only)]),
            several => several.iter().map(copy).collect(),
        };
        Allocation { tables, ..*self }
    }
}

#[derive(Debug)]
struct BlockTable {
    blocks: u32,
    keyed: u32,
    indexed: u32,
    holds: Holds,
}

/// The cached prefix of a request. It is valid until the cache next changes.
pub struct Hit {
    /// The caller may lower this.
    pub blocks: u32,
    /// Where each group has them, and perhaps further blocks.
    pieces: SmallVec<[(usize, Piece); 8]>,
}

impl Hit {
    fn pieces(&self) -> impl Iterator<Item = (usize, Piece)> {
        let within = self.pieces.iter().filter(|(_, piece)| piece.start < self.blocks);
        within.map(|&(group, piece)| (group, Piece { end: piece.end.min(self.blocks), ..piece }))
    }
}

impl KvCache {
    pub fn new(layout: Layout) -> KvCache {
        KvCache { layout: Fixed::new(layout), pool: BlockPool::new(layout.blocks) }
    }

    /// Blocks that no request holds, cached or not.
    #[inline]
    pub fn free_blocks(&self) -> u32 {
        self.pool.free_blocks()
    }

    /// How many cached blocks have been reused so far.
    pub fn evicted_blocks(&self) -> u64 {
        self.pool.evicted_blocks()
    }

    /// Finds the cached blocks that lie within the first `tokens` tokens, up to the first miss.
    pub fn look_up(&mut self, journal: &Journal, content: &Content, tokens: u32) -> Hit {
        let blocks = if self.layout.caches_prefixes { tokens / self.layout.block_size } else { 0 };
        let mut hit = Hit { blocks, pieces: SmallVec::new() };
        let runs = self.pool.current_runs(journal);
        for group in 0..self.layout.groups as usize {
            let mut found = 0;
            for span in content.spans(true) {
                let (chain, end) = (span.chain.in_group(group), span.end.min(hit.blocks));
                found = runs.find(chain, found..end, |piece| hit.pieces.push((group, piece)));
                if found < span.end {
                    break;
                }
            }
            hit.blocks = found;
        }
        hit
    }

    /// By how much the free count falls if a request adopts `hit` and grows to `slots` tokens.
    pub fn admission_cost(&self, hit: &Hit, slots: u32) -> u32 {
        let revived = hit.pieces().filter(|(_, piece)| piece.is_free);
        let revived: u32 = revived.map(|(_, piece)| piece.end - piece.start).sum();
        revived + self.layout.groups * (self.blocks_for(slots) - hit.blocks)
    }

    /// Starts a request's block tables with its hit.
    pub fn adopt(&mut self, journal: &Journal, allocation: &mut Allocation, hit: &Hit) {
        let blocks = hit.blocks;
        for _ in 0..self.layout.groups {
            let holds = Holds::default();
            allocation.tables.push(BlockTable { blocks, keyed: blocks, indexed: blocks, holds });
        }
        for (group, piece) in hit.pieces() {
            self.pool.hold(journal, &mut allocation.tables[group].holds, piece);
        }
    }

    /// How many more blocks a request needs in order to hold `slots` tokens.
    #[inline]
    pub fn shortfall(&self, allocation: &Allocation, slots: u32) -> u32 {
        let needed = self.blocks_for(slots);
        allocation.tables.iter().map(|table| needed.saturating_sub(table.blocks)).sum()
    }

    /// Takes the shortfall, which must not exceed the free count.
    #[inline]
    pub fn grow(&mut self, journal: &Journal, allocation: &mut Allocation, slots: u32) {
        let shortfall = self.shortfall(allocation, slots);
        if shortfall > 0 {
            self.take_ahead(journal, shortfall);
            self.claim_taken(allocation, slots);
        }
    }

    /// The blocks needed when this many requests each start a new block.
    #[inline]
    pub fn blocks_for_crossings(&self, requests: u32) -> u32 {
        requests * self.layout.groups
    }

    /// Takes free blocks for requests that will record them later, with `claim_taken`.
    #[inline]
    pub fn take_ahead(&mut self, journal: &Journal, blocks: u32) {
        self.pool.take(journal, blocks);
    }

    /// Grows a request's tables to `slots` tokens with blocks that were taken ahead.
    #[inline]
    pub fn claim_taken(&self, allocation: &mut Allocation, slots: u32) {
        let needed = self.blocks_for(slots);
        allocation.tables.iter_mut().for_each(|table| table.blocks = table.blocks.max(needed));
    }

    /// Enters in the prefix cache the full blocks within a request's first `tokens` tokens.
    #[inline]
    pub fn give_keys(
        &mut self,
        journal: &Journal,
        allocation: &mut Allocation,
        content: &Content,
        tokens: u32,
    ) {
        if !self.layout.caches_prefixes {
            return;
        }
        let full = tokens / self.layout.block_size;
        for (group, table) in allocation.tables.iter_mut().enumerate() {
            if full > table.keyed {
                table.keyed = full;
                self.index(journal, table, group, content.spans(allocation.indexes_private));
            }
        }
    }

    /// Puts a table's keyed blocks that lie in `spans` where lookups find them.
    fn index(
        &mut self,
        journal: &Journal,
        table: &mut BlockTable,
        group: usize,
        spans: impl Iterator<Item = content::Span>,
    ) {
        for span in spans {
            let end = span.end.min(table.keyed);
            if end > table.indexed {
                let chain = span.chain.in_group(group);
                self.pool.enter(journal, &mut table.holds, chain, table.indexed..end);
                table.indexed = end;
            }
        }
    }

    /// Gives up all of a request's blocks, last first.
    pub fn release(&mut self, journal: &Journal, allocation: &mut Allocation) {
        for table in &allocation.tables {
            let (keyless, anonymous) = (table.blocks - table.keyed, table.keyed - table.indexed);
            self.pool.release(journal, keyless, anonymous, &table.holds);
        }
        allocation.tables.clear();
    }

    /// Releases a preempted request's blocks so that it can find even the anonymous ones again.
    pub fn release_for_resumption(
        &mut self,
        journal: &Journal,
        allocation: &mut Allocation,
        content: &Content,
    ) {
        allocation.indexes_private = true;
        for (group, table) in allocation.tables.iter_mut().enumerate() {
            self.index(journal, table, group, content.spans(true));
        }
        self.release(journal, allocation);
    }

    #[inline]
    fn blocks_for(&self, slots: u32) -> u32 {
        slots.div_ceil(self.layout.block_size)
    }
}
