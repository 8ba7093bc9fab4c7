//! A pool's `engine` block as the file states it, in either of BLIS's spellings.

use serde::Deserialize;
use serde_yaml::Value;

use super::engine::{GraphMode, KvFormat, SchedulingPolicy};
use super::reader::Reader;
use super::unmodelled::refusal;
use crate::spec::InputError;
use crate::spec::bounded::{Fraction, Int, MAX_TOKENS, OrUnset, Positive};
use crate::spec::catalog::Dtype;

/// Engines keep state for each running request and for each offset within a block.
const MAX_SEQS: u32 = 1 << 16;
const MAX_BLOCK_SIZE: u32 = 1 << 14;

/// The block with one spelling for each setting. Defaults need the chip and the model.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct StatedEngine {
    pub keys: EngineKeys,
    pub kv_format: KvFormat,
    pub graph_mode: GraphMode,
    pub quantization: Option<Dtype>,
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
    pub watermark: Option<Fraction>,
    pub enable_prefix_caching: Option<bool>,
    pub enable_chunked_prefill: Option<bool>,
    pub async_scheduling: Option<bool>,
    pub scheduling_policy: Option<SchedulingPolicy>,
    pub max_cudagraph_capture_size: Option<Int<1, MAX_TOKENS>>,
    pub cudagraph_capture_sizes: Option<Vec<Int<1, MAX_TOKENS>>>,
    quantization: Option<String>,
    cache_dtype: Option<String>,
    kv_cache_dtype: Option<String>,
    cudagraph_mode: Option<GraphMode>,
    compilation_config: Option<CompilationConfig>,
    attention_config: Option<AttentionConfig>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct CompilationConfig {
    cudagraph_mode: Option<GraphMode>,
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
        let nested_mode = self.compilation_config.take().and_then(|config| config.cudagraph_mode);
        let graph_mode = reader.either(
            prefix,
            ("cudagraph_mode", self.cudagraph_mode.take()),
            ("compilation_config.cudagraph_mode", nested_mode),
        )?;
        Ok(StatedEngine {
            kv_format: self.kv_format(reader, prefix)?,
            quantization: self.quantization(reader, prefix),
            graph_mode: graph_mode.unwrap_or(GraphMode::FullAndPiecewise),
            keys: self,
        })
    }

    fn kv_format(&self, reader: &Reader, prefix: &str) -> Result<KvFormat, InputError> {
        let spelled = |key, name: &'_ Option<String>| (key, name.clone().map(|name| (key, name)));
        let early = spelled("cache_dtype", &self.cache_dtype);
        let later = spelled("kv_cache_dtype", &self.kv_cache_dtype);
        let Some((key, name)) = reader.either(prefix, early, later)? else {
            return Ok(KvFormat::Bf16);
        };
        match name.as_str() {
            "auto" | "bfloat16" | "float16" => Ok(KvFormat::Bf16),
            "fp8" | "fp8_e4m3" | "fp8_e5m2" | "fp8_inc" => Ok(KvFormat::Fp8),
            _ => Err(refusal(
                reader,
                &format!("{prefix}{key}"),
                &format!("a KV cache in `{name}`"),
                "choose auto, bfloat16, float16, fp8, fp8_e4m3, fp8_e5m2 or fp8_inc",
            )),
        }
    }

    /// vLLM's list of methods is open, so a name that is not known here is no error.
    fn quantization(&self, reader: &mut Reader, prefix: &str) -> Option<Dtype> {
        match self.quantization.as_deref()? {
            "fp8" | "fbgemm_fp8" | "modelopt" => Some(Dtype::Fp8),
            "int8" => Some(Dtype::Int8),
            "nvfp4" | "modelopt_fp4" => Some(Dtype::Nvfp4),
            "mxfp4" => Some(Dtype::Mxfp4),
            "int4" | "awq" | "awq_marlin" | "gptq" | "gptq_marlin" => Some(Dtype::Int4),
            name => {
                let warning =
                    format!("`{name}` is not known, so the weights keep the graph's format");
                reader.warn(&format!("{prefix}quantization"), warning);
                None
            }
        }
    }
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
