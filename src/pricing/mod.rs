//! Pure cost laws: a batch's time and a deployment's memory.
//!
//! `docs/pricing.md` states the laws. They compute in microseconds and bytes, for one rank, with
//! nothing but arithmetic that IEEE 754 defines exactly, so that platforms agree.

mod attention;
mod batch;
mod collective;
mod gemm;
mod host;
mod kv_groups;
mod memory;
mod pass;
mod rank;
mod step;
#[cfg(test)]
mod tests;

pub use batch::{BatchShape, PrefillChunk};
pub use host::HostCosts;
pub use kv_groups::{KvGroup, KvSizing};
pub use step::StepPricer;

use crate::spec::{Catalog, EngineSettings, InputError, Registry, Scenario};
use memory::Memory;
use rank::Rank;

/// All that a simulation needs to know of the instances of one pool.
#[derive(Clone, Debug)]
pub struct PricedPool {
    pub engine: EngineSettings,
    /// The KV blocks of one instance, the null block included. The others hold at least one
    /// request of `max_model_len`.
    pub kv_blocks: u32,
    pub steps: StepPricer,
    pub host: HostCosts,
    /// What was assumed, and what a real engine might not survive.
    pub warnings: Vec<String>,
}

impl PricedPool {
    /// Prices `scenario.pools[pool]`. Everything that can be refused is refused here, so that
    /// pricing a step cannot fail.
    pub fn build(
        scenario: &Scenario,
        pool: usize,
        catalog: &Catalog,
        registry: &Registry,
    ) -> Result<PricedPool, InputError> {
        let rank = Rank::new(scenario, &scenario.pools[pool], catalog, registry)?;
        let cache = Memory::of(&rank)?.kv_cache(&rank)?;
        let steps = StepPricer::new(&rank)?;
        Ok(PricedPool {
            host: HostCosts::new(&rank.coefficients)?,
            engine: EngineSettings { max_model_len: cache.max_model_len, ..rank.engine },
            kv_blocks: cache.blocks,
            steps,
            warnings: cache.warnings,
        })
    }
}
