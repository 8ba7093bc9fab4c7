//! The engine that a priced pool runs.

use crate::base::InputError;
use crate::engine::{EngineConfig, Speculation, SpeculativeMethod};
use crate::formats::{Drafter, Pool, Scenario};
use crate::pricing::PricedPool;

/// The engine of each rank of `pool`, one of `scenario`'s.
pub(super) fn engine_config(
    scenario: &Scenario,
    pool: &Pool,
    priced: &PricedPool,
) -> Result<EngineConfig, InputError> {
    let settings = &priced.engine;
    let speculation = settings.drafter.as_ref().map(|drafter| speculation(scenario, pool, drafter));
    Ok(EngineConfig {
        pipeline_stages: pool.parallel.pp,
        pp_microbatch_min_tokens: settings.pp_microbatch_min_tokens,
        transfers_kv: scenario.is_disaggregated(),
        offload: None,
        lora: None,
        kv_events: false,
        block_size: settings.block_size,
        num_gpu_blocks: priced.kv.blocks,
        max_num_seqs: settings.max_num_seqs,
        max_num_active_seqs: Some(settings.max_num_active_seqs),
        max_num_batched_tokens: settings.max_num_batched_tokens,
        max_num_scheduled_tokens: Some(settings.max_num_scheduled_tokens),
        max_model_len: settings.max_model_len,
        long_prefill_token_threshold: settings.long_prefill_token_threshold,
        long_prefill_token_threshold_adaptive: settings.long_prefill_token_threshold_adaptive,
        watermark: settings.watermark,
        reserve_full_isl: settings.scheduler_reserve_full_isl,
        enable_chunked_prefill: settings.enable_chunked_prefill,
        enable_prefix_caching: settings.enable_prefix_caching,
        async_scheduling: settings.async_scheduling,
        policy: settings.scheduling_policy.into(),
        speculation: speculation.transpose()?,
        kv_groups: priced.kv.groups.clone(),
        context_caps: priced.steps.context_caps().to_vec(),
    })
}

fn speculation(
    scenario: &Scenario,
    pool: &Pool,
    drafter: &Drafter,
) -> Result<Speculation, InputError> {
    let method = match drafter.method.as_str() {
        _ if drafter.reads_hidden_states() => SpeculativeMethod::Eagle,
        "draft_model" => SpeculativeMethod::DraftModel,
        // Like a lookup, the others keep no KV of their own.
        _ => SpeculativeMethod::Ngram,
    };
    let acceptance = drafter.acceptance(scenario, pool)?;
    Ok(Speculation { method, tokens: drafter.tokens, acceptance })
}
