//! Tells scorers which endpoints were sent a prompt's leading blocks. The engines never correct it.

use crate::plugins::prelude::*;
use crate::prefix::approximate::{Settings, Sizing};

const DEFAULT_CAPACITY: u32 = 31_250;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
struct Parameters {
    auto_tune: bool,
    #[serde(alias = "blockSize")]
    block_size_tokens: u32,
    max_prefix_tokens_to_match: u32,
    max_prefix_blocks_to_match: u32,
    lru_capacity_per_server: u32,
    capacity_tiers: Vec<CapacityTier>,
    exclude_decode_when_disaggregated: bool,
    /// These matter only with a syncer between replicas, which is refused.
    _sync_cross_replica_state: Option<IgnoredAny>,
    _max_synced_tokens: Option<IgnoredAny>,
}

#[derive(PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum CapacityTier {
    Hbm,
    Cpu,
}

impl Default for Parameters {
    fn default() -> Self {
        Parameters {
            auto_tune: true,
            block_size_tokens: 16,
            max_prefix_tokens_to_match: 131_072,
            max_prefix_blocks_to_match: 2_048,
            lru_capacity_per_server: DEFAULT_CAPACITY,
            capacity_tiers: vec![CapacityTier::Hbm, CapacityTier::Cpu],
            exclude_decode_when_disaggregated: false,
            _sync_cross_replica_state: None,
            _max_synced_tokens: None,
        }
    }
}

pub fn build(setup: &mut Setup) -> Built {
    let parameters: Parameters = setup.parameters()?;
    let blocks = Some(parameters.lru_capacity_per_server).filter(|&blocks| blocks > 0);
    let blocks = blocks.unwrap_or(DEFAULT_CAPACITY);
    let sizing = match (parameters.auto_tune, setup.is_later()) {
        (false, _) => Sizing::Stated { block_size: parameters.block_size_tokens, blocks },
        (true, false) => Sizing::EngineBlocks,
        (true, true) => Sizing::EngineTokens {
            counts_cpu: parameters.capacity_tiers.contains(&CapacityTier::Cpu),
        },
    };
    Ok(vec![Role::PrefixProducer(Arc::new(Settings {
        sizing,
        most_tokens: parameters.max_prefix_tokens_to_match,
        most_blocks: parameters.max_prefix_blocks_to_match,
        skips_decode: parameters.exclude_decode_when_disaggregated,
    }))])
}
