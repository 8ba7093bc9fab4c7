//! What the groups of one pool have in common, and what lies between the pools.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::engine::EngineConfig;
use crate::pricing::{BatchShape, StepPricer};
use crate::router::CacheInfo;
use crate::warp::SimDuration;

/// Identical groups of engines.
pub struct Pool {
    pub engine: Arc<EngineConfig>,
    /// The data-parallel ranks of one group, and how many of them routers see as one instance.
    pub ranks: u32,
    pub ranks_per_instance: u32,
    /// Whether a group's ranks step together, as those that share experts must.
    pub is_lockstep: bool,
    pub steps: StepPricer,
}

/// How KV moves from a prefiller to a decoder.
pub struct Transfers {
    /// Whether transfers that share a link slow each other.
    pub contend: bool,
}

impl Pool {
    /// The KV cache of one instance, as its metrics describe it.
    pub fn cache(&self) -> CacheInfo {
        let usable = self.engine.usable_blocks().saturating_mul(self.ranks_per_instance);
        let cpu_blocks =
            self.engine.offload.as_ref().and_then(|it| it.tiers.first()).map_or(0, |it| it.blocks);
        let block_tokens = u64::from(self.engine.block_size) * u64::from(self.ranks_per_instance);
        CacheInfo {
            block_size: self.engine.block_size,
            blocks: usable.saturating_add(1),
            cpu_tokens: u64::from(cpu_blocks) * block_tokens,
        }
    }

    pub fn max_adapters(&self) -> u32 {
        self.engine.lora.as_ref().map_or(0, |lora| lora.capacity)
    }

    /// No two of an engine's results are closer together.
    pub fn shortest_step(&self) -> SimDuration {
        let one_decode = BatchShape { decodes: 1, decode_tokens: 1, ..BatchShape::default() };
        self.steps.price(&one_decode)
    }

    /// The time in each pipeline stage of the ranks that step together, given the batch of each.
    pub(super) fn stage_times(&self, batches: &[BatchShape]) -> SmallVec<[SimDuration; 8]> {
        batches.iter().map(|batch| self.steps.price(batch)).max().into_iter().collect()
    }
}

impl Transfers {
    pub(super) fn time(&self, _: u32) -> SimDuration {
        unreachable!("a scenario with a prefill pool is refused")
    }

    pub(super) fn link_times(&self, tokens: u32) -> [SimDuration; 2] {
        [self.time(tokens); 2]
    }
}
