//! BLIS's keys that the simulator does not model. One that would change the results is refused,
//! and the others draw a warning. To model a key, take it out of here and read it.

use serde_yaml::Value;

use super::reader::Reader;
use super::take;
use crate::spec::InputError;

/// Keys that are treated alike. A key is a dotted path, and `key=VALUE` gives the YAML value at
/// which it asks for nothing beyond what is simulated.
enum Rule {
    /// The feature that the keys ask for, and the keys.
    Refuse(&'static str, &'static [&'static str]),
    /// Why the keys do not matter, and the keys.
    Warn(&'static str, &'static [&'static str]),
}

use Rule::{Refuse, Warn};

const OFFLOAD: Rule = Warn(
    "is not modelled: tiers behave as vLLM's OffloadingConnector, with no prefetch",
    &[
        "offload.connector=OffloadingConnector",
        "offload.connector_options={}",
        "offload.prefetch_depth=0",
    ],
);

const SCENARIO: &[Rule] = &[
    Refuse("a trace or replay inside a scenario", &["workload.trace", "workload.replay"]),
    Warn("is not read: the experts' load comes from `routing.value`", &["routing.profiles"]),
    Warn(
        "is not modelled: every node gets the fabric's full rate",
        &["cluster.switch_groups", "cluster.uplink_oversubscription"],
    ),
];

const DEPLOYMENT: &[Rule] = &[OFFLOAD];

const POOL: &[Rule] = &[OFFLOAD, Refuse("explicit GPU placement", &["gpu_placements"])];

const ENGINE: &[Rule] = &[
    Refuse("dual-batch overlap", &["enable_dbo=false", "dbo.enable_dbo=false"]),
    Refuse("holding prefills back for some steps", &["prefill_schedule_interval=1"]),
    Warn("is not modelled: each token is streamed when it is made", &["stream_interval=1"]),
    Warn(
        "is not modelled: a drafter's cache has the engine's format",
        &["speculative.kv_cache_dtype", "speculative_config.kv_cache_dtype"],
    ),
    Warn(
        "is not modelled: drafts pass at the stated rates",
        &[
            "speculative.draft_sample_method=greedy",
            "speculative.rejection_sample_method=synthetic",
            "speculative.enable_adaptive_verification=false",
            "speculative_config.draft_sample_method=greedy",
            "speculative_config.rejection_sample_method=synthetic",
            "speculative_config.enable_adaptive_verification=false",
        ],
    ),
    Warn(
        "is not modelled: experts never move",
        &[
            "eplb.window_size",
            "eplb.step_interval",
            "eplb_config.window_size",
            "eplb_config.step_interval",
            "enable_scale_out=false",
        ],
    ),
    Warn(
        "is not modelled: the host's memory is not counted",
        &["engram_config.dp_shared_memory=false", "engram_config.use_thp=false"],
    ),
    Warn(
        "has no effect without dual-batch overlap",
        &["dbo={}", "dbo_decode_token_threshold", "dbo_prefill_token_threshold"],
    ),
    Warn(
        "is not modelled: queries are gathered, and tokens are spread evenly over the ranks",
        &["dcp_q_replicate=false", "cp_kv_cache_interleave_size=1"],
    ),
    Warn("is not modelled: idle ranks stop at once", &["dp_sync_interval"]),
    Warn(
        "is not modelled: the engine runs with vLLM's default",
        &[
            "mamba_cache_mode=align",
            "swa_bounded_replay=true",
            "prefix_cache_retention_interval=0",
            "mla_prefill_backend",
            "indexer_kv_dtype",
            "attention_config.mla_prefill_backend",
            "attention_config.indexer_kv_dtype",
            "decoder_replay_cudagraph_capture_sizes",
            "compilation_config.decoder_replay_cudagraph_capture_sizes",
        ],
    ),
    Warn(
        "is not modelled: steps are priced with the kernels that the registry was fitted to",
        &[
            "disable_custom_all_reduce=false",
            "allreduce_backend=custom",
            "disable_cascade_attn=true",
            "linear_backend",
            "custom_ops",
            "compilation_config.custom_ops",
            "use_trtllm_attention",
            "attention_config.use_trtllm_attention",
        ],
    ),
    Warn("is not modelled: host costs come from the registry", &["frontend=python", "env={}"]),
    Warn("is not modelled: a prefix hit is a whole number of blocks", &["prefix_match_unit=0"]),
    Warn("is not modelled: every adapter waits in the host's memory", &["max_cpu_loras"]),
    Warn(
        "is not read: engines publish KV events whenever the router reads them",
        &["kv_events", "kv_events_config"],
    ),
];

/// Takes every key that is not modelled out of the documents.
pub(super) fn screen(
    reader: &mut Reader,
    scenario: &mut Value,
    deployment: &mut Value,
) -> Result<(), InputError> {
    apply(reader, SCENARIO, "", scenario)?;
    apply(reader, DEPLOYMENT, "", deployment)?;
    let pools = deployment.get_mut("pools").and_then(Value::as_sequence_mut);
    for (index, pool) in pools.into_iter().flatten().enumerate() {
        apply(reader, POOL, &format!("pools[{index}]."), pool)?;
        if let Some(engine) = pool.get_mut("engine") {
            apply(reader, ENGINE, &format!("pools[{index}].engine."), engine)?;
        }
    }
    Ok(())
}

fn apply(
    reader: &mut Reader,
    rules: &[Rule],
    prefix: &str,
    block: &mut Value,
) -> Result<(), InputError> {
    for rule in rules {
        let (Refuse(_, keys) | Warn(_, keys)) = rule;
        for key in *keys {
            let (path, inert) = key.split_once('=').unwrap_or((key, "null"));
            let inert: Value = serde_yaml::from_str(inert).expect("the rules hold valid YAML");
            if take_path(block, path).is_none_or(|value| value == inert) {
                continue;
            }
            let place = format!("{prefix}{path}");
            match rule {
                Refuse(feature, _) => {
                    return Err(refusal(reader, &place, feature, "remove the key"));
                }
                Warn(reason, _) => reader.warn(&place, reason),
            }
        }
    }
    Ok(())
}

/// The error for a key that asks for `feature`.
pub(super) fn refusal(reader: &Reader, place: &str, feature: &str, remedy: &str) -> InputError {
    reader.error(place, format!("{feature} cannot be simulated yet"), remedy)
}

fn take_path(block: &mut Value, path: &str) -> Option<Value> {
    match path.split_once('.') {
        Some((outer, inner)) => take_path(block.get_mut(outer)?, inner),
        None => take(block, path),
    }
}
