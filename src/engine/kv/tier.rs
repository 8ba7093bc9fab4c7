//! The contents of one offload tier: whole prefixes, evicted least recently used and tail first.

use fleetwarp_warp::journal::{Fixed, Journal, rollback_fields};

use super::content::Content;
use super::events::{EventLog, KvEvent, Tier};
use super::full::FullTable;
use super::lookup::Hit;
use super::pool::BlockPool;

#[derive(Debug)]
pub struct TierCache {
    tier: Fixed<Tier>,
    pool: BlockPool,
}

rollback_fields!(TierCache { tier, pool });

/// The first blocks of some content, which the tier cannot evict.
#[derive(Clone, Debug)]
pub struct Pin {
    table: FullTable,
    /// How many of them the tier lacked.
    pub stored: u32,
}

impl TierCache {
    pub fn new(tier: Tier, blocks: u32, has_events: bool) -> TierCache {
        let log = has_events.then(|| EventLog::new(tier, 0));
        TierCache { tier: Fixed::new(tier), pool: BlockPool::new(blocks, log) }
    }

    /// How many of the first `blocks` the tier has.
    pub fn reach(&mut self, journal: &Journal, content: &Content, blocks: u32) -> u32 {
        self.look_up(journal, content, blocks).blocks
    }

    /// How many of the first `blocks` the tier has, or could store now.
    pub fn room(&mut self, journal: &Journal, content: &Content, blocks: u32) -> u32 {
        let hit = self.look_up(journal, content, blocks);
        blocks.min(hit.blocks + (self.pool.free_blocks() - hit.revived()))
    }

    /// Pins the first `blocks`, storing those that it lacks. They must be within its `room`.
    pub fn pin(&mut self, journal: &Journal, content: &Content, blocks: u32) -> Pin {
        let hit = self.look_up(journal, content, blocks);
        // A preempted request looks for its own blocks, but soon, and so only in the first tier.
        let mut table = FullTable::new(hit.blocks, *self.tier == Tier::Cpu);
        hit.pieces().for_each(|(_, piece)| self.pool.hold(journal, &mut table.holds, piece));
        let stored = blocks - hit.blocks;
        self.pool.take(journal, stored);
        table.blocks = blocks;
        table.give_keys(journal, &mut self.pool, content, 0, blocks);
        Pin { table, stored }
    }

    /// Leaves the blocks as the most recently used.
    pub fn unpin(&mut self, journal: &Journal, pin: &Pin) {
        pin.table.release(journal, &mut self.pool);
    }

    pub fn evicted_blocks(&self) -> u64 {
        self.pool.evicted_blocks()
    }

    pub fn take_events(&mut self, journal: &Journal, events: &mut Vec<KvEvent>) {
        self.pool.take_events(journal, events);
    }

    fn look_up(&mut self, journal: &Journal, content: &Content, blocks: u32) -> Hit {
        let mut hit = Hit::default();
        hit.blocks = hit.gather(self.pool.current_extents(journal), content, 0, 0..blocks);
        hit
    }
}
