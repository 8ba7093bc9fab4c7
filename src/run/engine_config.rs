//! The engine that a priced pool runs.

use crate::engine::{EngineConfig, Policy};
use crate::pricing::{KvGroup, PricedPool};
use crate::spec::SchedulingPolicy;

pub(super) fn engine_config(pool: &PricedPool) -> EngineConfig {
    let settings = &pool.engine;
    EngineConfig {
        pipeline_stages: 1,
        transfers_kv: false,
        offload: None,
        lora: None,
        kv_events: false,
        block_size: settings.block_size,
        num_gpu_blocks: pool.kv_blocks,
        max_num_seqs: settings.max_num_seqs,
        max_num_active_seqs: Some(settings.max_num_active_seqs),
        max_num_batched_tokens: settings.max_num_batched_tokens,
        max_num_scheduled_tokens: Some(settings.max_num_scheduled_tokens),
        max_model_len: settings.max_model_len,
        long_prefill_token_threshold: settings.long_prefill_token_threshold,
        long_prefill_token_threshold_adaptive: settings.long_prefill_token_threshold_adaptive,
        watermark: settings.watermark,
        reserve_full_isl: true,
        enable_chunked_prefill: settings.enable_chunked_prefill,
        enable_prefix_caching: settings.enable_prefix_caching,
        async_scheduling: settings.async_scheduling,
        policy: match settings.scheduling_policy {
            SchedulingPolicy::Fcfs => Policy::Fcfs,
            SchedulingPolicy::Priority => Policy::Priority,
        },
        speculation: None,
        kv_groups: vec![KvGroup::Full],
        context_caps: Vec::new(),
    }
}
