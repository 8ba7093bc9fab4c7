//! The weight formats that each quantisation library can describe, in a graph's terms.

use fleetwarp_base::InputError;
use serde_json::{Value, json};

use super::keys::Keys;

const SCHEMES: &str = "W8A8, W8A16, W4A16, NVFP4 or MXFP4";

/// A graph's `weight_dtype`, and its `weight_scale` as `(elements, bytes)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Format {
    pub dtype: &'static str,
    scale: Option<(u64, u64)>,
}

impl Format {
    pub const MXFP8: Format = Format::scaled("fp8", 32, 1);

    pub const fn plain(dtype: &'static str) -> Format {
        Format { dtype, scale: None }
    }

    /// The format of what is not quantised. vLLM serves a 32-bit checkpoint in 16 bits.
    pub fn unquantised(keys: &Keys) -> Result<Option<Format>, InputError> {
        let key = keys.spelling(&["dtype", "torch_dtype"]);
        match keys.text(key)? {
            None => Ok(None),
            Some("float16") => Ok(Some(Format::plain("fp16"))),
            Some("bfloat16" | "float32") => Ok(Some(Format::plain("bf16"))),
            Some(other) => Err(keys.unsupported(key, other, "bfloat16, float16 or float32")),
        }
    }

    /// FP8, with a 32-bit scale for each block if `key` gives a block's sides.
    pub fn fp8(keys: &Keys, key: &str) -> Result<Format, InputError> {
        match keys.counts(key)?[..] {
            [] => Ok(Format::plain("fp8")),
            [rows @ 1..=4096, columns @ 1..=4096] => Ok(Format::scaled("fp8", rows * columns, 4)),
            _ => Err(keys.error(key, "is not a block's two sides", "write it as [128, 128]")),
        }
    }

    /// AWQ or GPTQ.
    pub fn packed(keys: &Keys) -> Result<Format, InputError> {
        let key = keys.spelling(&["w_bit", "bits"]);
        let group = group_size(keys, keys.spelling(&["q_group_size", "group_size"]))?;
        match keys.size(key)? {
            // A 16-bit scale, and a zero point as wide as a weight.
            bits @ (4 | 8) => Ok(Format::weight_only(bits, group, 16 + bits)),
            bits => Err(keys.unsupported(key, bits, "4 or 8 bits")),
        }
    }

    /// The `quant_algo` of NVIDIA's Model Optimizer.
    pub fn modelopt(keys: &Keys) -> Result<Format, InputError> {
        match keys.text("quant_algo")?.unwrap_or("null").to_uppercase().as_str() {
            "FP8" | "FP8_PER_CHANNEL_PER_TOKEN" => Ok(Format::plain("fp8")),
            "FP8_PB_WO" | "FP8_BLOCK_SCALES" => Ok(Format::scaled("fp8", 128 * 128, 4)),
            "MXFP8" => Ok(Format::MXFP8),
            "NVFP4" => Ok(Format::plain("nvfp4")),
            "W4A16_NVFP4" => Ok(Format::weight_only(4, Some(16), 8)),
            other => Err(keys.unsupported("quant_algo", other, "FP8, MXFP8 or NVFP4")),
        }
    }

    /// One of the `config_groups` of compressed-tensors.
    pub fn compressed(group: &Keys) -> Result<Format, InputError> {
        let Some(weights) = group.section("weights")? else {
            return Err(group.error("weights", "is missing", "state the weights' format"));
        };
        let activations = group.get("input_activations").is_some();
        let size = group_size(&weights, "group_size")?;
        let kind = weights.text("type")?.unwrap_or("int");
        match (kind, weights.size("num_bits")?, activations, size) {
            ("float", 8, true, Some(32)) => Ok(Format::MXFP8),
            ("float", 8, true, _) => Format::fp8(&weights, "block_structure"),
            ("int", 8, true, _) => Ok(Format::plain("int8")),
            ("float", 4, true, Some(16)) => Ok(Format::plain("nvfp4")),
            ("float", 4, _, Some(32)) => Ok(Format::plain("mxfp4")),
            ("float", bits @ (4 | 8), false, _) => Ok(Format::weight_only(bits, size, 8)),
            ("int", bits @ (4 | 8), false, _) => {
                let zero_point = if weights.flag("symmetric")? == Some(false) { bits } else { 0 };
                Ok(Format::weight_only(bits, size, 16 + zero_point))
            }
            (kind, bits, ..) => Err(group.unsupported(
                "weights",
                scheme(&format!("{kind}{bits}"), activations),
                SCHEMES,
            )),
        }
    }

    /// One of AMD Quark's layer configs, unless it leaves the weights alone.
    pub fn quark(layer: &Keys) -> Result<Option<Format>, InputError> {
        // A second stage quantises the scales of the first, as in NVFP4.
        let stages = layer.sections("weight")?;
        let Some(weights) = stages.first() else { return Ok(None) };
        let activations = layer.get("input_tensors").is_some();
        let size = group_size(weights, "group_size")?;
        let dtype = weights.text("dtype")?.unwrap_or("null");
        Ok(Some(match (dtype, activations, size, stages.len()) {
            ("bfloat16" | "float16", ..) => return Ok(None),
            ("fp8_e4m3", true, Some(32), 1) => Format::MXFP8,
            ("fp8_e4m3", true, None, 1) => Format::fp8(weights, "block_size")?,
            ("int8", true, None, 1) => Format::plain("int8"),
            ("fp4", true, Some(16), 2) => Format::plain("nvfp4"),
            ("fp4", _, Some(32), 1) => Format::plain("mxfp4"),
            ("int4", false, _, 1) => Format::weight_only(4, size, 16),
            ("uint4", false, _, 1) => Format::weight_only(4, size, 20),
            _ => return Err(layer.unsupported("weight", scheme(dtype, activations), SCHEMES)),
        }))
    }

    /// Writes the format into a node, or into a graph's `global`.
    pub fn state_in(self, object: &mut Value) {
        object["weight_dtype"] = json!(self.dtype);
        if let Some((elements, bytes)) = self.scale {
            object["weight_scale"] = json!({"elements": elements, "bytes": bytes});
        }
    }

    const fn scaled(dtype: &'static str, elements: u64, bytes: u64) -> Format {
        Format { dtype, scale: Some((elements, bytes)) }
    }

    /// Weights that are widened to 16 bits before they are multiplied. `int4` is the one dtype
    /// that a graph prices so on every chip, so bits beyond four are booked with the scales.
    fn weight_only(bits: u64, group: Option<u64>, bits_per_group: u64) -> Format {
        // Eight groups make a whole number of bytes.
        match group {
            Some(group) => Format::scaled("int4", 8 * group, (bits - 4) * group + bits_per_group),
            None if bits > 4 => Format::scaled("int4", 8, bits - 4),
            None => Format::plain("int4"),
        }
    }
}

fn scheme(weights: &str, activations: bool) -> String {
    format!("{weights} with {} activations", if activations { "quantised" } else { "16-bit" })
}

/// The weights that share a scale. With -1 a whole channel does, which costs next to nothing.
fn group_size(keys: &Keys, key: &str) -> Result<Option<u64>, InputError> {
    if keys.number(key)? == Some(-1.0) { Ok(None) } else { keys.optional_size(key) }
}
