//! An engine's settings, with vLLM 0.32's defaults for those that the scenario leaves out.

use serde::Deserialize;

use super::engine_keys::{ContextLimit, EngineKeys};
use super::{Pool, Scenario};
use crate::spec::InputError;
use crate::spec::bounded::MAX_TOKENS;
use crate::spec::catalog::{Chip, GIB, Platform, WeightFormat};

/// The settings of one vLLM engine, under vLLM's names. They agree with one another.
#[derive(Clone, Debug, PartialEq)]
pub struct EngineSettings {
    pub block_size: u32,
    pub max_num_seqs: u32,
    pub max_num_active_seqs: u32,
    pub max_num_batched_tokens: u32,
    pub max_num_scheduled_tokens: u32,
    pub max_model_len: u32,
    /// Whether `max_model_len` may shrink to what the KV cache holds.
    pub max_model_len_is_auto: bool,
    /// Zero sets no cap.
    pub long_prefill_token_threshold: u32,
    pub long_prefill_token_threshold_adaptive: bool,
    pub watermark: f64,
    pub enable_chunked_prefill: bool,
    pub enable_prefix_caching: bool,
    pub async_scheduling: bool,
    pub scheduling_policy: SchedulingPolicy,
    pub gpu_memory_utilization: f64,
    /// The KV budget of one GPU, in place of the one derived from its memory.
    pub kv_cache_memory_bytes: Option<f64>,
    /// The served format of the layers' weights, in place of the graph's.
    pub quantization: Option<WeightFormat>,
    pub kv_cache_dtype: KvFormat,
    pub cudagraph_mode: GraphMode,
    pub max_cudagraph_capture_size: u32,
}

/// The order of an engine's waiting queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SchedulingPolicy {
    Fcfs,
    Priority,
}

/// The number format of the KV cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KvFormat {
    /// Either 16-bit format.
    Bf16,
    Fp8,
}

/// Which steps replay CUDA graphs, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum GraphMode {
    None,
    Piecewise,
    Full,
    FullDecodeOnly,
    FullAndPiecewise,
}

/// A key of the `engine` block, what is wrong with it, and the remedy.
type Conflict = (&'static str, String, &'static str);

impl EngineSettings {
    /// Completes the settings of `pool` and checks them as vLLM does when it starts.
    pub fn resolve(
        scenario: &Scenario,
        pool: &Pool,
        platform: &Platform,
    ) -> Result<EngineSettings, InputError> {
        let settings = EngineSettings::with_defaults(pool, platform);
        match settings.conflict().or_else(|| settings.capture_conflict(&pool.engine.keys)) {
            Some((key, problem, remedy)) => {
                Err(scenario.error(&format!("{}.engine.{key}", pool.place), problem, remedy))
            }
            None => Ok(settings),
        }
    }

    fn with_defaults(pool: &Pool, Platform { graph, chip, .. }: &Platform) -> EngineSettings {
        let keys = &pool.engine.keys;
        let window = graph.default_context_window.or(graph.context_window);
        let (max_model_len, max_model_len_is_auto) = match (keys.max_model_len, window) {
            (Some(ContextLimit::Tokens(tokens)), _) | (None, Some(tokens)) => (tokens, false),
            (Some(ContextLimit::Auto), _) | (None, None) => (window.unwrap_or(MAX_TOKENS), true),
        };
        let (budget, seqs) = batch_limits(keys, chip, max_model_len);
        let utilization = keys.gpu_memory_utilization.map(|share| share.0).filter(|s| *s > 0.0);
        EngineSettings {
            block_size: keys.block_size.stated().unwrap_or(16),
            max_num_seqs: seqs,
            max_num_active_seqs: keys.max_num_active_seqs.stated().unwrap_or(seqs),
            max_num_batched_tokens: budget,
            max_num_scheduled_tokens: keys.max_num_scheduled_tokens.stated().unwrap_or(budget),
            max_model_len,
            max_model_len_is_auto,
            long_prefill_token_threshold: keys.long_prefill_token_threshold.0,
            long_prefill_token_threshold_adaptive: keys.long_prefill_token_threshold_adaptive
                == Some(true),
            watermark: keys.watermark.map_or(0.0, |share| share.0),
            enable_chunked_prefill: keys.enable_chunked_prefill.unwrap_or(true),
            enable_prefix_caching: keys.enable_prefix_caching.unwrap_or(true),
            async_scheduling: keys.async_scheduling.unwrap_or(true),
            scheduling_policy: keys.scheduling_policy.unwrap_or(SchedulingPolicy::Fcfs),
            gpu_memory_utilization: utilization.unwrap_or(0.92),
            kv_cache_memory_bytes: keys.kv_cache_memory_bytes.map(|bytes| bytes.0),
            quantization: pool.engine.quantization.map(|dtype| WeightFormat::new(dtype, None)),
            kv_cache_dtype: pool.engine.kv_format,
            cudagraph_mode: pool.engine.graph_mode,
            max_cudagraph_capture_size: capture_ceiling(keys, chip, seqs, budget),
        }
    }

    fn conflict(&self) -> Option<Conflict> {
        let seqs = ("max_num_seqs", self.max_num_seqs);
        let budget = ("max_num_batched_tokens", self.max_num_batched_tokens);
        let issued = ("max_num_scheduled_tokens", self.max_num_scheduled_tokens);
        let length = ("max_model_len", self.max_model_len);
        let ordered = [
            (seqs, budget),
            (("max_num_active_seqs", self.max_num_active_seqs), seqs),
            (issued, budget),
            (("long_prefill_token_threshold", self.long_prefill_token_threshold), length),
        ];
        if let Some(((key, value), (other, limit))) = ordered.into_iter().find(|(a, b)| a.1 > b.1) {
            let problem = format!("{value} is above `{other}`, which is {limit}");
            return Some((key, problem, "lower the first or raise the second"));
        }
        let whole_prompts = !self.enable_chunked_prefill;
        if let Some((key, limit)) =
            [budget, issued].into_iter().find(|b| whole_prompts && b.1 < length.1)
        {
            let problem = format!("{limit} tokens cannot hold a prompt of `max_model_len`");
            return Some((
                key,
                problem,
                "raise it, lower `max_model_len` or enable chunked prefill",
            ));
        }
        let problem = "keeps the whole KV cache free";
        (self.watermark == 1.0).then(|| ("watermark", problem.to_owned(), "give a value below 1"))
    }

    fn capture_conflict(&self, keys: &EngineKeys) -> Option<Conflict> {
        let (key, budget) = ("cudagraph_capture_sizes", self.max_num_batched_tokens);
        keys.cudagraph_capture_sizes.as_ref()?;
        let Some(largest) = largest_capture(keys, budget) else {
            return Some((key, "has no size within the token budget".to_owned(), "add one"));
        };
        (largest != self.max_cudagraph_capture_size).then(|| {
            let problem =
                format!("its largest size, {largest}, is not `max_cudagraph_capture_size`");
            (key, problem, "remove one of the two keys")
        })
    }
}

/// `max_num_batched_tokens` and `max_num_seqs`, by default those of vLLM's API server.
fn batch_limits(keys: &EngineKeys, chip: &Chip, max_model_len: u32) -> (u32, u32) {
    let gib = chip.memory_bytes / GIB;
    // vLLM itself singles out this one chip by its name.
    let (usual_budget, usual_seqs) = if gib >= 160.0 {
        (16384, 1024)
    } else if gib >= 70.0 && !chip.name.to_lowercase().contains("a100") {
        (8192, 1024)
    } else {
        (2048, 256)
    };
    let seqs = keys.max_num_seqs.stated();
    let budget = keys.max_num_batched_tokens.stated().unwrap_or_else(|| {
        let whole_prompt =
            if keys.enable_chunked_prefill == Some(false) { max_model_len } else { 0 };
        whole_prompt.max(usual_budget).min(seqs.unwrap_or(usual_seqs).saturating_mul(max_model_len))
    });
    (budget, seqs.unwrap_or(budget.min(usual_seqs)))
}

/// The most tokens in a step that replays a graph.
fn capture_ceiling(keys: &EngineKeys, chip: &Chip, seqs: u32, budget: u32) -> u32 {
    let usual = (2 * seqs).min(if chip.is_family_10() { 1024 } else { 512 });
    let stated = keys.max_cudagraph_capture_size.map(|size| size.0);
    stated.or(largest_capture(keys, budget)).unwrap_or(usual).min(budget)
}

fn largest_capture(keys: &EngineKeys, budget: u32) -> Option<u32> {
    let sizes = keys.cudagraph_capture_sizes.iter().flatten().map(|size| size.0);
    sizes.filter(|size| *size <= budget).max()
}
