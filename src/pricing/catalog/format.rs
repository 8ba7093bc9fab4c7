//! The number formats of weights and of the KV cache.

use serde::{Deserialize, Serialize};

use super::ops::size;

/// A number format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Dtype {
    Fp32,
    Bf16,
    Fp16,
    Fp8,
    Int8,
    Nvfp4,
    Mxfp4,
    Int4,
}

/// The number format of the KV cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum KvFormat {
    /// Either 16-bit format.
    #[serde(rename = "bfloat16", alias = "float16")]
    Bf16,
    #[serde(alias = "fp8_e4m3", alias = "fp8_e5m2", alias = "fp8_inc")]
    Fp8,
    /// Eight bits a value, and a 32-bit scale for each token and head.
    #[serde(alias = "int8_per_token_head")]
    Fp8PerTokenHead,
    #[serde(alias = "nvfp4_4over6")]
    Nvfp4,
    /// A latent vector in FP8 with its scales, and its rotary part in 16 bits.
    Fp8DsMla,
    /// The same with the latent vector in NVFP4.
    Nvfp4DsMla,
}

impl KvFormat {
    /// vLLM's name.
    pub fn name(self) -> &'static str {
        match self {
            KvFormat::Bf16 => "bfloat16",
            KvFormat::Fp8 => "fp8",
            KvFormat::Fp8PerTokenHead => "fp8_per_token_head",
            KvFormat::Nvfp4 => "nvfp4",
            KvFormat::Fp8DsMla => "fp8_ds_mla",
            KvFormat::Nvfp4DsMla => "nvfp4_ds_mla",
        }
    }

    /// The bytes of one head's vector of `width` values, of which `rotary` encode the position.
    pub fn vector_bytes(self, width: f64, rotary: f64) -> f64 {
        const NVFP4: f64 = 0.5 + 1.0 / 16.0;
        match self {
            KvFormat::Bf16 => 2.0 * width,
            KvFormat::Fp8 => width,
            KvFormat::Fp8PerTokenHead => width + 4.0,
            KvFormat::Nvfp4 => NVFP4 * width,
            KvFormat::Fp8DsMla => (1.0 + 4.0 / 128.0) * (width - rotary) + 2.0 * rotary,
            KvFormat::Nvfp4DsMla => NVFP4 * (width - rotary) + 2.0 * rotary,
        }
    }
}

/// How weights are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WeightFormat {
    pub dtype: Dtype,
    /// Bytes for each weight, its share of the scales included.
    pub bytes: f64,
    /// The weights that share one scale, where the graph says. It decides which kernel runs.
    pub scale_block: Option<u32>,
}

/// `bytes` of scale for every `elements` weights.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scale {
    #[serde(deserialize_with = "size")]
    elements: u32,
    #[serde(deserialize_with = "size")]
    bytes: u32,
}

impl Dtype {
    /// The bytes of one value, without scales.
    pub fn bytes(self) -> f64 {
        match self {
            Dtype::Fp32 => 4.0,
            Dtype::Bf16 | Dtype::Fp16 => 2.0,
            Dtype::Fp8 | Dtype::Int8 => 1.0,
            Dtype::Nvfp4 | Dtype::Mxfp4 | Dtype::Int4 => 0.5,
        }
    }

    pub fn is_fp4(self) -> bool {
        matches!(self, Dtype::Nvfp4 | Dtype::Mxfp4)
    }
}

impl WeightFormat {
    /// `dtype` with the scales that are part of its definition.
    pub fn plain(dtype: Dtype) -> WeightFormat {
        WeightFormat::new(dtype, None)
    }

    /// `dtype` with `bytes` of scale for every `elements` weights.
    pub(super) fn scaled(dtype: Dtype, elements: u32, bytes: u32) -> WeightFormat {
        WeightFormat::new(dtype, Some(Scale { elements, bytes }))
    }

    pub fn new(dtype: Dtype, scale: Option<Scale>) -> WeightFormat {
        let scale_bytes = match (scale, dtype) {
            (Some(scale), _) => f64::from(scale.bytes) / f64::from(scale.elements),
            (None, Dtype::Nvfp4) => 1.0 / 16.0,
            (None, Dtype::Mxfp4) => 1.0 / 32.0,
            (None, _) => 0.0,
        };
        let scale_block = scale.map(|scale| scale.elements);
        WeightFormat { dtype, bytes: dtype.bytes() + scale_bytes, scale_block }
    }
}
