//! The indexes that tell a router which endpoints hold a prompt's leading blocks.

pub mod approximate;
pub mod precise;

use std::fmt::Debug;
use std::ops::Range;

use fleetwarp_engine::KvEvent;
use fleetwarp_warp::SimTime;
use fleetwarp_warp::journal::{Journal, Rollback};
use fleetwarp_workload::Prompt;

use super::Route;
use super::endpoints::Endpoints;

/// Names the matches of one prefix producer.
#[derive(Clone, Copy, Debug)]
pub struct PrefixId(pub(super) usize);

/// A plugin that gives each router an index.
pub trait PrefixProducer: Send + Sync {
    fn start(&self, endpoints: &Endpoints) -> Box<dyn PrefixIndex>;

    fn hears_kv_events(&self) -> bool {
        false
    }
}

/// A prompt, as an index is asked about it.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub prompt: &'a Prompt,
    /// The same tokens make other blocks under another LoRA adapter.
    pub adapter: u32,
    pub now: SimTime,
}

pub trait PrefixIndex: Rollback + Debug + Send {
    fn look_up(&self, query: Query, found: &mut PrefixMatch);

    /// Notes that the prompt that was looked up as `found` has been sent.
    fn dispatched(&mut self, journal: &Journal, query: Query, route: Route, found: &PrefixMatch);

    /// Drops all that it knows of some endpoints.
    fn forget(&mut self, journal: &Journal, endpoints: Range<u32>);

    /// Takes an engine's KV event. Returns whether some block had no room for all its holders.
    fn heard(&mut self, _: &Journal, _: SimTime, _endpoint: u32, _: &KvEvent) -> bool {
        false
    }
}

/// A prompt cut into blocks, and who holds them.
#[derive(Default)]
pub struct PrefixMatch {
    pub block_size: u32,
    /// 0 if there is nothing to match.
    pub total_blocks: u32,
    /// Endpoints with the number of blocks that each holds, in ascending order of endpoint. A block
    /// in a slower tier counts for less.
    pub holders: Vec<(u32, u32)>,
    /// The same with every block counted whole, or empty if the index knows no tiers.
    pub(super) unweighted: Vec<(u32, u32)>,
    /// The chains with their block counts, in prompt order. The other blocks are anonymous.
    chains: Vec<(u64, u32)>,
}

impl PrefixMatch {
    /// The holders, with every block counted whole.
    pub fn cached(&self) -> &[(u32, u32)] {
        if self.unweighted.is_empty() { &self.holders } else { &self.unweighted }
    }

    /// The tokens of the prompt that are cached on `endpoint`, in any tier.
    pub fn cached_tokens(&self, endpoint: u32) -> u32 {
        blocks_on(self.cached(), endpoint).saturating_mul(self.block_size)
    }
}

pub(super) fn blocks_on(holders: &[(u32, u32)], endpoint: u32) -> u32 {
    holders.binary_search_by_key(&endpoint, |holder| holder.0).map_or(0, |at| holders[at].1)
}
