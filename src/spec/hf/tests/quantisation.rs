//! The format that each module ends up in.

use super::*;
use crate::spec::testing::assert_refused;

fn quantised(architecture: &str, quantisation: Value) -> Result<Value, InputError> {
    derive(architecture, json!({"quantization_config": quantisation}))
}

fn compressed(weights: Value, activations: Value) -> Value {
    json!({"quant_method": "compressed-tensors", "config_groups": {"group_0":
        {"targets": ["Linear"], "weights": weights, "input_activations": activations}}})
}

/// The dtypes of attention, the router, the shared and the routed experts in the last layer, and
/// of the head.
fn dtypes(architecture: &str, quantisation: Value) -> String {
    let graph = quantised(architecture, quantisation).unwrap();
    let nodes = [layers(&graph)[7], list(&graph["head"])].concat();
    let dtype = |role| {
        let stated = with_role(&nodes, role).unwrap()["weight_dtype"].as_str();
        stated.or(graph["global"]["weight_dtype"].as_str()).unwrap()
    };
    ["o_proj", "router", "shared_down", "experts", "lm_head"].map(dtype).join(" ")
}

#[test]
fn each_scheme_has_its_dtype_and_its_bytes_of_scale() {
    let check = |quantisation: Value, dtype, scale_bytes| {
        let global = &quantised("LlamaForCausalLM", quantisation.clone()).unwrap()["global"];
        let part = |key| global["weight_scale"][key].as_f64();
        let scale = part("bytes").zip(part("elements")).map(|(bytes, elements)| bytes / elements);
        assert_eq!(
            (global["weight_dtype"].as_str(), scale),
            (Some(dtype), scale_bytes),
            "{quantisation}"
        );
    };
    check(json!({"quant_method": "fp8"}), "fp8", None);
    check(
        json!({"quant_method": "fp8", "weight_block_size": [128, 128]}),
        "fp8",
        Some(4.0 / 16384.0),
    );
    check(json!({"quant_method": "modelopt", "quant_algo": "NVFP4"}), "nvfp4", None);
    check(json!({"producer": {}, "quantization": {"quant_algo": "FP8"}}), "fp8", None);
    check(json!({"quant_method": "awq", "bits": 4, "group_size": 128}), "int4", Some(2.5 / 128.0));
    check(json!({"quant_method": "gptq", "bits": 8, "group_size": -1}), "int4", Some(0.5));
    let int8 = json!({"type": "int", "num_bits": 8});
    check(compressed(int8.clone(), int8), "int8", None);
    let int4 = json!({"type": "int", "num_bits": 4, "group_size": 32});
    check(compressed(int4, Value::Null), "int4", Some(2.0 / 32.0));
    let fp4 = json!({"type": "float", "num_bits": 4, "group_size": 16});
    check(compressed(fp4.clone(), fp4.clone()), "nvfp4", None);
    check(compressed(fp4, Value::Null), "int4", Some(1.0 / 16.0));
}

#[test]
fn listed_modules_stay_in_16_bits() {
    let skipping = |list: &[&str]| {
        let quantisation = json!({"quant_method": "fp8", "modules_to_not_convert": list});
        dtypes("DeepseekV3ForCausalLM", quantisation)
    };
    assert_eq!(skipping(&[]), "fp8 bf16 fp8 fp8 bf16");
    assert_eq!(skipping(&["gate", "model.layers.70.mlp"]), "fp8 bf16 fp8 fp8 bf16");
    assert_eq!(skipping(&["model.layers.7.self_attn*"]), "bf16 bf16 fp8 fp8 bf16");
    assert_eq!(skipping(&["model.layers.*.self_attn"]), "bf16 bf16 fp8 fp8 bf16");
    assert_eq!(skipping(&["re:.*shared_experts.*"]), "fp8 bf16 bf16 fp8 bf16");
    assert_eq!(skipping(&["model.layers.7."]), "bf16 bf16 bf16 bf16 bf16");
    let mxfp4 = dtypes("DeepseekV3ForCausalLM", json!({"quant_method": "mxfp4"}));
    assert_eq!(mxfp4, "bf16 bf16 bf16 mxfp4 bf16");
}

#[test]
fn a_wrappers_modules_are_found_under_either_prefix() {
    for name in
        ["language_model.model.layers.7.self_attn*", "model.language_model.layers.7.self_attn*"]
    {
        let quantisation =
            json!({"quant_method": "modelopt", "quant_algo": "NVFP4", "ignore": [name]});
        let found = dtypes("KimiK25ForConditionalGeneration", quantisation);
        assert_eq!(found, "bf16 bf16 nvfp4 nvfp4 bf16");
    }
}

#[test]
fn modules_may_have_formats_of_their_own() {
    let mixed = json!({"quant_method": "modelopt", "quant_algo": "MIXED_PRECISION", "quantized_layers": {
        "model.layers.7.self_attn.o_proj": {"quant_algo": "FP8"},
        "model.layers.7.mlp.experts": {"quant_algo": "NVFP4"}}});
    assert_eq!(dtypes("Glm4MoeForCausalLM", mixed), "fp8 fp32 bf16 nvfp4 bf16");
}

#[test]
fn a_checkpoint_may_declare_its_kv_format() {
    let declared = |key: &str, value: Value| {
        let quantisation = json!({"quant_method": "modelopt", "quant_algo": "FP8", key: value});
        quantised("LlamaForCausalLM", quantisation).unwrap()["global"]["kv_cache_dtype"].clone()
    };
    assert_eq!(declared("kv_cache_quant_algo", json!("FP8")), "fp8");
    assert_eq!(declared("kv_cache_scheme", json!({"type": "float", "num_bits": 8})), "fp8");
    assert_eq!(declared("kv_cache_scheme", Value::Null), Value::Null);
}

#[test]
fn unknown_schemes_are_refused_by_name() {
    let refused =
        |quantisation, parts| assert_refused(quantised("LlamaForCausalLM", quantisation), parts);
    refused(
        json!({"quant_method": "bitsandbytes"}),
        &["quantization_config.quant_method", "`bitsandbytes`"],
    );
    refused(json!({"quant_method": "gptq", "bits": 3}), &["quantization_config.bits", "`3`"]);
    refused(json!({"quant_method": "modelopt", "quant_algo": "W4A8_AWQ"}), &["`W4A8_AWQ`"]);
    refused(
        compressed(json!({"num_bits": 4}), json!({"num_bits": 8})),
        &["group_0.weights", "int4"],
    );
    refused(json!({"quant_method": "fp8", "ignore": ["re:("]}), &["ignore", "regular expression"]);
}
