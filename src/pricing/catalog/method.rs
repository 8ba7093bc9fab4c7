//! What the engine's `quantization` does to a model's weights.

use super::format::{Dtype, WeightFormat};
use super::graph::ModelGraph;

/// vLLM's `--quantization`, which names a format or only the library that wrote a checkpoint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuantizationMethod(pub String);

impl QuantizationMethod {
    /// The format that replaces the one of `graph`'s layers, if any does.
    pub fn imposed_on(&self, graph: &ModelGraph) -> Option<WeightFormat> {
        // vLLM picks the variant of Model Optimizer's loader from the checkpoint.
        let is_described = match self.0.as_str() {
            "modelopt" | "modelopt_mxfp8" | "mxfp8" => graph.is_quantised(),
            "modelopt_fp4" => graph.formats().any(|format| format.dtype.bytes() < 1.0),
            _ => false,
        };
        self.format().filter(|_| !is_described)
    }

    /// Whether the name is a format, or a library whose checkpoints can be read.
    pub fn is_known(&self) -> bool {
        let libraries = ["compressed-tensors", "quark", "modelopt_mixed", "moe_wna16"];
        self.format().is_some() || libraries.contains(&self.0.as_str())
    }

    /// The format that the name itself implies.
    pub fn format(&self) -> Option<WeightFormat> {
        let dtype = match self.0.as_str() {
            "fp8_per_block" => return Some(WeightFormat::scaled(Dtype::Fp8, 128 * 128, 4)),
            "mxfp8" | "modelopt_mxfp8" => return Some(WeightFormat::scaled(Dtype::Fp8, 32, 1)),
            "fp8" | "fbgemm_fp8" | "fp8_per_tensor" | "fp8_per_channel" | "modelopt" => Dtype::Fp8,
            "int8" => Dtype::Int8,
            "nvfp4" | "modelopt_fp4" => Dtype::Nvfp4,
            "mxfp4" | "gpt_oss_mxfp4" => Dtype::Mxfp4,
            "awq" | "awq_marlin" | "auto_awq" => Dtype::Int4,
            "int4" | "gptq" | "gptq_marlin" | "auto_gptq" => Dtype::Int4,
            _ => return None,
        };
        Some(WeightFormat::plain(dtype))
    }
}
