//! A pool's `engine` block as the file states it, in either of BLIS's spellings.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_yaml::Value;

use super::engine::{GraphMode, SchedulingPolicy};
use super::features::{DcpBackend, DispatchBackend, EngramKeys, EplbKeys, FloatDtype};
use super::reader::Reader;
use super::speculation::{Drafter, DrafterKeys};
use super::unmodelled::refusal;
use crate::base::bounded::{Fraction, Int, MAX_TOKENS, OrUnset, Positive};
use crate::base::{InputError, yaml};
use crate::formats::catalog::{KvFormat, QuantizationMethod};
use crate::formats::lora::MAX_ADAPTER_CAPACITY;

/// Engines keep state for each running request and for each offset within a block.
const MAX_SEQS: u32 = 1 << 16;
const MAX_BLOCK_SIZE: u32 = 1 << 14;
/// The most API servers of an instance, and the most threads of each.
const MAX_THREADS: u32 = 256;

/// The block with one spelling for each setting. Defaults need the chip and the model.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct StatedEngine {
    pub keys: EngineKeys,
    /// None for `auto`.
    pub kv_format: Option<KvFormat>,
    pub graph_mode: Option<GraphMode>,
    pub quantization: Option<QuantizationMethod>,
    pub drafter: Option<Drafter>,
    /// None for `auto`.
    pub all2all_backend: Option<DispatchBackend>,
    /// Present under EPLB.
    pub redundant_experts: Option<u32>,
    pub fused_moe_dispatch: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct EngineKeys {
    pub max_model_len: Option<ContextLimit>,
    pub max_num_seqs: OrUnset<MAX_SEQS>,
    pub max_num_active_seqs: OrUnset<MAX_SEQS>,
    pub max_num_batched_tokens: OrUnset<MAX_TOKENS>,
    pub max_num_scheduled_tokens: OrUnset<MAX_TOKENS>,
    pub long_prefill_token_threshold: OrUnset<MAX_TOKENS>,
    pub long_prefill_token_threshold_adaptive: Option<bool>,
    pub block_size: OrUnset<MAX_BLOCK_SIZE>,
    pub gpu_memory_utilization: Option<Fraction>,
    pub kv_cache_memory_bytes: Option<Positive>,
    pub num_gpu_blocks_override: Option<Int<1, { u32::MAX }>>,
    pub enable_extensible_kv_cache: Option<bool>,
    pub max_loras: OrUnset<MAX_ADAPTER_CAPACITY>,
    pub watermark: Option<Fraction>,
    pub enable_prefix_caching: Option<bool>,
    pub enable_chunked_prefill: Option<bool>,
    pub async_scheduling: Option<bool>,
    pub scheduler_reserve_full_isl: Option<bool>,
    pub pp_microbatch_min_tokens: Option<Int<0, MAX_TOKENS>>,
    pub performance_mode: Option<PerformanceMode>,
    pub renderer_num_workers: Option<Int<1, MAX_THREADS>>,
    pub api_server_count: Option<Int<1, MAX_THREADS>>,
    pub dtype: Option<FloatDtype>,
    pub enforce_eager: Option<bool>,
    pub optimization_level: Option<Int<0, 3>>,
    pub scheduling_policy: Option<SchedulingPolicy>,
    pub max_cudagraph_capture_size: Option<Int<1, MAX_TOKENS>>,
    pub cudagraph_capture_sizes: Option<Vec<Int<1, MAX_TOKENS>>>,
    pub dcp_comm_backend: Option<DcpBackend>,
    pub mamba_cache_dtype: Option<FloatDtype>,
    pub mamba_ssm_cache_dtype: Option<FloatDtype>,
    pub disable_hybrid_kv_cache_manager: Option<bool>,
    pub language_model_only: Option<bool>,
    pub engram_config: Option<EngramKeys>,
    speculative: Option<DrafterKeys>,
    speculative_config: Option<DrafterKeys>,
    all2all_backend: Option<String>,
    moe_backend: Option<String>,
    limit_mm_per_prompt: Option<BTreeMap<String, Value>>,
    eplb: Option<EplbKeys>,
    enable_eplb: Option<bool>,
    eplb_config: Option<EplbKeys>,
    quantization: Option<String>,
    cache_dtype: Option<String>,
    kv_cache_dtype: Option<String>,
    cudagraph_mode: Option<GraphMode>,
    compilation_config: Option<CompilationConfig>,
    attention_config: Option<AttentionConfig>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct CompilationConfig {
    cudagraph_mode: Option<GraphMode>,
    max_cudagraph_capture_size: Option<Int<1, MAX_TOKENS>>,
    cudagraph_capture_sizes: Option<Vec<Int<1, MAX_TOKENS>>>,
}

/// `interactivity` captures more of the small sizes, and no step is priced by its padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum PerformanceMode {
    Balanced,
    Interactivity,
    Throughput,
}

/// None of its keys is modelled, so any that is left after screening is unknown.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct AttentionConfig {}

/// A stated `max_model_len`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Value")]
pub(super) enum ContextLimit {
    Tokens(u32),
    /// As long as the model and the KV cache allow.
    Auto,
}

impl EngineKeys {
    /// `prefix` is the block's key path, with a final dot.
    pub fn read(mut self, reader: &mut Reader, prefix: &str) -> Result<StatedEngine, InputError> {
        let nested = self.compilation_config.take().unwrap_or_default();
        let graph_mode = reader.either(
            prefix,
            ("cudagraph_mode", self.cudagraph_mode.take()),
            ("compilation_config.cudagraph_mode", nested.cudagraph_mode),
        )?;
        self.max_cudagraph_capture_size = reader.either(
            prefix,
            ("max_cudagraph_capture_size", self.max_cudagraph_capture_size),
            ("compilation_config.max_cudagraph_capture_size", nested.max_cudagraph_capture_size),
        )?;
        self.cudagraph_capture_sizes = reader.either(
            prefix,
            ("cudagraph_capture_sizes", self.cudagraph_capture_sizes.take()),
            ("compilation_config.cudagraph_capture_sizes", nested.cudagraph_capture_sizes),
        )?;
        if self.dtype == Some(FloatDtype::Float32) {
            let (place, remedy) = (format!("{prefix}dtype"), "choose auto, bfloat16 or float16");
            return Err(refusal(reader, &place, "serving in 32 bits", remedy));
        }
        self.read_media_limits(reader, prefix);
        Ok(StatedEngine {
            all2all_backend: self.all2all_backend(reader, prefix)?,
            kv_format: self.kv_format(reader, prefix)?,
            quantization: self.quantization(reader, prefix),
            graph_mode,
            drafter: self.drafter(reader, prefix)?,
            redundant_experts: self.redundant_experts(reader, prefix)?,
            fused_moe_dispatch: self.fused_moe_dispatch(reader, prefix),
            keys: self,
        })
    }

    pub fn moe_backend(&self) -> &str {
        self.moe_backend.as_deref().unwrap_or("auto")
    }

    /// The largest of the stated capture sizes that is within the token budget.
    pub fn largest_capture(&self, budget: u32) -> Option<u32> {
        let sizes = self.cudagraph_capture_sizes.iter().flatten().map(|size| size.0);
        sizes.filter(|size| *size <= budget).max()
    }

    fn all2all_backend(
        &mut self,
        reader: &Reader,
        prefix: &str,
    ) -> Result<Option<DispatchBackend>, InputError> {
        let place = format!("{prefix}all2all_backend");
        let name = self.all2all_backend.take().filter(|name| name != "auto");
        name.map(|name| yaml::decode(&reader.origin, &place, name.into())).transpose()
    }

    /// vLLM loads no encoder for a server that takes no images and no other media.
    fn read_media_limits(&mut self, reader: &mut Reader, prefix: &str) {
        let Some(limits) = self.limit_mm_per_prompt.take() else { return };
        if limits.contains_key("image") && limits.values().all(|limit| *limit == 0) {
            self.language_model_only = Some(true);
        } else if !limits.is_empty() {
            let warning = "is not modelled: an encoder takes the memory of vLLM's default limits";
            reader.warn(&format!("{prefix}limit_mm_per_prompt"), warning);
        }
    }

    fn kv_format(&mut self, reader: &Reader, prefix: &str) -> Result<Option<KvFormat>, InputError> {
        let early = spelled("cache_dtype", self.cache_dtype.take());
        let later = spelled("kv_cache_dtype", self.kv_cache_dtype.take());
        let stated = reader.either(prefix, early, later)?.filter(|(_, name)| name != "auto");
        let Some((key, name)) = stated else { return Ok(None) };
        serde_yaml::from_value(name.as_str().into()).map(Some).map_err(|_| {
            let remedy = "choose auto, bfloat16, float16, fp8, fp8_per_token_head, \
                          int8_per_token_head, nvfp4, fp8_ds_mla or nvfp4_ds_mla";
            refusal(reader, &format!("{prefix}{key}"), &format!("a KV cache in `{name}`"), remedy)
        })
    }

    fn drafter(
        &mut self,
        reader: &mut Reader,
        prefix: &str,
    ) -> Result<Option<Drafter>, InputError> {
        let early = spelled("speculative", self.speculative.take());
        let later = spelled("speculative_config", self.speculative_config.take());
        let stated = reader.either(prefix, early, later)?;
        stated.map(|(key, keys)| keys.read(reader, &format!("{prefix}{key}"))).transpose()
    }

    fn redundant_experts(
        &mut self,
        reader: &mut Reader,
        prefix: &str,
    ) -> Result<Option<u32>, InputError> {
        let early = spelled("eplb", self.eplb.take());
        let later = spelled("eplb_config", self.eplb_config.take());
        let (key, keys) = reader.either(prefix, early, later)?.unwrap_or_default();
        let nested = spelled("eplb.enable_eplb", keys.enable_eplb);
        let flat = spelled("enable_eplb", self.enable_eplb.take());
        if let Some((key, true)) = reader.either(prefix, nested, flat)? {
            let warning =
                "redundant experts take memory, but the load stays as `routing` states it";
            reader.warn(&format!("{prefix}{key}"), warning);
            return Ok(Some(keys.num_redundant_experts.0));
        }
        if keys.num_redundant_experts.0 > 0 {
            let place = format!("{prefix}{key}.num_redundant_experts");
            reader.warn(&place, "has no effect without `enable_eplb`");
        }
        Ok(None)
    }

    /// Whether the experts' kernel is one of those that also send the tokens.
    fn fused_moe_dispatch(&self, reader: &mut Reader, prefix: &str) -> bool {
        let backend = self.moe_backend();
        if backend != "auto" {
            let warning = "experts are priced with the kernels that the registry was fitted to";
            reader.warn(&format!("{prefix}moe_backend"), warning);
        }
        backend.contains("_mega_")
    }

    /// vLLM's list of methods is open, so a name that is not known here is no error.
    fn quantization(&self, reader: &mut Reader, prefix: &str) -> Option<QuantizationMethod> {
        let method = QuantizationMethod(self.quantization.clone()?);
        if !method.is_known() {
            let warning =
                format!("`{}` is not known, so only the model's own formats count", method.0);
            reader.warn(&format!("{prefix}quantization"), warning);
        }
        Some(method)
    }
}

/// One spelling of a setting, whose value remembers the key that it came under.
fn spelled<T>(key: &str, value: Option<T>) -> (&str, Option<(&str, T)>) {
    (key, value.map(|value| (key, value)))
}

impl TryFrom<Value> for ContextLimit {
    type Error = String;

    fn try_from(value: Value) -> Result<ContextLimit, String> {
        let text = match value {
            Value::Number(number) => number.to_string(),
            Value::String(text) => text.replace('_', ""),
            _ => String::new(),
        };
        if text == "auto" || text == "-1" {
            return Ok(ContextLimit::Auto);
        }
        match scaled_number(&text) {
            Some(tokens) if (1.0..=MAX_TOKENS.into()).contains(&tokens) => {
                Ok(ContextLimit::Tokens(tokens as u32))
            }
            _ => Err(format!("expected `auto`, or 1 to {MAX_TOKENS} tokens, such as 8192 or 32K")),
        }
    }
}

/// vLLM's readable integers: `k` and `m` are powers of 1000, and `K` and `M` of 1024.
fn scaled_number(text: &str) -> Option<f64> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let whole = digits.parse::<u32>().ok().map(f64::from);
    let decimal = digits.parse::<f64>().ok();
    match &text[digits.len()..] {
        "" => whole,
        "K" => Some(whole? * 1024.0),
        "M" => Some(whole? * 1024.0 * 1024.0),
        "k" => Some((decimal? * 1e3).round()),
        "m" => Some((decimal? * 1e6).round()),
        _ => None,
    }
}
