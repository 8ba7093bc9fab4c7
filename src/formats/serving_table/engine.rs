//! A row's engine columns and launch flags, as the keys of a scenario's `engine` block.

use fleetwarp_base::InputError;
use serde_json::{Map, Value, json};

use super::Serving;
use super::checkpoint::Checkpoint;
use super::scenario::ORIGIN;

/// The flags of `vllm serve` that are scenario keys, once spelled with underscores.
const FLAGS: [&str; 18] = [
    "async_scheduling",
    "block_size",
    "cudagraph_mode",
    "dtype",
    "enable_chunked_prefill",
    "enable_prefix_caching",
    "enforce_eager",
    "gpu_memory_utilization",
    "kv_cache_memory_bytes",
    "long_prefill_token_threshold",
    "max_cudagraph_capture_size",
    "max_model_len",
    "max_num_batched_tokens",
    "max_num_seqs",
    "num_gpu_blocks_override",
    "performance_mode",
    "renderer_num_workers",
    "scheduling_policy",
];

type Keys = Map<String, Value>;

pub fn keys(
    serving: &Serving,
    checkpoint: &Checkpoint,
    notes: &mut Vec<String>,
) -> Result<Keys, InputError> {
    let columns = [
        ("max_num_seqs", json!(serving.max_num_seqs)),
        ("max_num_batched_tokens", json!(serving.max_num_batched_tokens)),
        // An engine that served the run had a limit that its cache could hold.
        ("max_model_len", serving.max_model_len.map_or(json!("auto"), Value::from)),
        ("gpu_memory_utilization", json!(serving.gpu_memory_utilization)),
        ("block_size", json!(serving.block_size)),
        ("enable_prefix_caching", json!(serving.prefix_caching)),
        ("quantization", json!(quantization(serving, checkpoint)?)),
        ("kv_cache_dtype", json!(kv_dtype(serving))),
    ];
    let stated = columns.into_iter().filter(|(_, value)| !value.is_null());
    let mut keys: Keys = stated.map(|(key, value)| (key.to_owned(), value)).collect();
    for (name, value) in serving.extra_args.iter().filter(|(name, _)| !name.starts_with("router."))
    {
        match flag(name, value) {
            Some((key, value)) => drop(keys.insert(key, value)),
            None => notes.push(format!("extra_args: `{name}` is not modelled")),
        }
    }
    Ok(keys)
}

/// The format to impose on the layers, unless the config itself gives it.
fn quantization<'a>(
    serving: &'a Serving,
    checkpoint: &Checkpoint,
) -> Result<Option<&'a str>, InputError> {
    match serving.weight_dtype.as_str() {
        _ if checkpoint.states_formats => Ok(None),
        "" | "auto" | "bf16" | "fp16" | "bfloat16" | "float16" => Ok(None),
        "fp4" => Ok(Some("nvfp4")),
        format @ ("fp8" | "int8" | "nvfp4" | "mxfp4" | "int4") => Ok(Some(format)),
        other => {
            let remedy = "write bf16, fp16, fp8, int8, nvfp4, mxfp4 or int4";
            Err(InputError::new(ORIGIN, "weight_dtype", format!("`{other}` is not known"), remedy))
        }
    }
}

fn kv_dtype(serving: &Serving) -> &str {
    match serving.kv_dtype.as_str() {
        "" => "auto",
        "bf16" => "bfloat16",
        "fp16" => "float16",
        other => other,
    }
}

/// The key and value that a launch flag sets, if it is modelled.
fn flag(name: &str, value: &str) -> Option<(String, Value)> {
    let name = name.to_lowercase().replace('-', "_");
    let value = serde_json::from_str(&value.to_lowercase()).unwrap_or_else(|_| json!(value));
    let (key, value) = match (name.strip_prefix("no_"), value) {
        (Some(key), Value::Bool(on)) => (key, json!(!on)),
        (_, value) => (name.as_str(), value),
    };
    FLAGS.contains(&key).then(|| (key.to_owned(), value))
}
