//! The format that each module ends up in.

use fleetwarp_base::testing::{assert_refused, folder_with};

use super::*;
use crate::catalog::ModelFiles;

fn quantised(architecture: &str, quantisation: Value) -> Result<Value, InputError> {
    derive(architecture, json!({"quantization_config": quantisation}))
}

fn compressed(weights: Value, activations: Value) -> Value {
    json!({"quant_method": "compressed-tensors", "config_groups": {"group_0":
        {"targets": ["Linear"], "weights": weights, "input_activations": activations}}})
}

fn quark(weights: Value, activations: Value) -> Value {
    json!({"quant_method": "quark",
        "global_quant_config": {"weight": weights, "input_tensors": activations}})
}

/// The dtypes of attention, the router, the shared and the routed experts in the last layer, and
/// of the head.
fn dtypes(architecture: &str, quantisation: Value) -> String {
    let graph = quantised(architecture, quantisation).unwrap();
    let nodes = [layers(&graph)[7], list(&graph["head"])].concat();
    ["o_proj", "router", "shared_down", "experts", "lm_head"]
        .map(|role| dtype(&graph, &nodes, role))
        .join(" ")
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
    check(json!({"quant_method": "mxfp8"}), "fp8", Some(1.0 / 32.0));
    let [fp8, int8] = ["fp8_e4m3", "int8"].map(|dtype| json!({"dtype": dtype}));
    check(quark(fp8.clone(), fp8.clone()), "fp8", None);
    check(quark(int8.clone(), int8), "int8", None);
    check(quark(json!({"dtype": "fp4", "group_size": 32}), Value::Null), "mxfp4", None);
    let two_stages = json!([{"dtype": "fp4", "group_size": 16}, fp8]);
    check(quark(two_stages.clone(), two_stages), "nvfp4", None);
    let grouped = json!({"dtype": "uint4", "group_size": 128});
    check(quark(grouped, Value::Null), "int4", Some(2.5 / 128.0));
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
    assert_eq!(skipping(&["model.layers.[5-7].self_att?"]), "bf16 bf16 fp8 fp8 bf16");
    assert_eq!(skipping(&["model.layers.[!7].self_attn"]), "fp8 bf16 fp8 fp8 bf16");
    assert_eq!(skipping(&[r"re:.*\.experts$"]), "fp8 bf16 fp8 bf16 bf16");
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

    let deepseek = |quantisation| dtypes("DeepseekV3ForCausalLM", quantisation);
    let fp8 = json!({"dtype": "fp8_e4m3"});
    let mut amd = quark(json!({"dtype": "fp4", "group_size": 32}), Value::Null);
    amd["layer_quant_config"] = json!({"*self_attn*": {"weight": fp8, "input_tensors": fp8}});
    amd["exclude"] = json!(["*shared_experts*"]);
    assert_eq!(deepseek(amd), "fp8 bf16 bf16 mxfp4 bf16");
    let listed = json!({"quant_method": "gptq", "bits": 4,
        "modules_in_block_to_quantize": [["self_attn.o_proj"]]});
    assert_eq!(deepseek(listed), "int4 bf16 bf16 bf16 bf16");
    let stored = json!({"quant_method": "fp8", "store_dtype": "mxfp4"});
    assert_eq!(deepseek(stored), "fp8 bf16 fp8 mxfp4 bf16");
    let by_class = json!({"quant_method": "compressed-tensors", "config_groups": {
        "a": {"targets": ["RoutedExperts"], "weights": {"num_bits": 4}},
        "b": {"targets": ["DeepseekV3Attention"], "weights": null}}});
    assert_eq!(deepseek(by_class), "bf16 bf16 bf16 int4 bf16");
}

#[test]
fn a_checkpoint_may_declare_its_kv_format() {
    let declared = |key: &str, value: Value| {
        let quantisation = json!({"quant_method": "modelopt", "quant_algo": "FP8", key: value});
        quantised("LlamaForCausalLM", quantisation).unwrap()["global"]["kv_cache_dtype"].clone()
    };
    assert_eq!(declared("kv_cache_quant_algo", json!("FP8")), "fp8");
    assert_eq!(declared("kv_cache_scheme", json!({"type": "float", "num_bits": 8})), "fp8");
    assert_eq!(declared("kv_cache_scheme", json!("FP8")), "fp8");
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
    refused(json!({"bits": 4}), &["quant_method", "is missing"]);
    refused(quark(json!({"dtype": "fp6_e2m3"}), Value::Null), &["weight", "fp6_e2m3"]);
    refused(json!({"quant_algo": "FP8", "kv_cache_scheme": "INT8"}), &["`INT8`"]);
    refused(json!({"quant_algo": "MIXED_PRECISION"}), &["quantized_layers", "hf_quant_config"]);
    refused(json!({"quant_method": "mxfp4"}), &["quantization_config: ", "none of the modules"]);
    let foreign = derive("LlamaForCausalLM", json!({"quantization": {"bits": 4}}));
    assert_refused(foreign, &["quantization: declares formats"]);
}

#[test]
fn a_fused_module_is_named_whole_or_by_all_its_parts() {
    let (next, deepseek) = ("Qwen3NextForCausalLM", "DeepseekV3ForCausalLM");
    for (architecture, role, whole, parts) in [
        (next, "in_proj_qkvz", "re:.*in_proj_qkvz$", &["in_proj_qkv", "in_proj_z"][..]),
        ("LlamaForCausalLM", "qkv_proj", "qkv_proj", &["q_proj", "k_proj", "v_proj"]),
        ("LlamaForCausalLM", "mlp_gate_up", "*.gate_up_proj", &["gate_proj", "up_proj"]),
        (deepseek, "qkv_a_proj", "fused_qkv_a_proj", &["q_a_proj", "kv_a_proj_with_mqa"]),
        ("MixtralForCausalLM", "experts", "mlp.experts", &["w1", "w2", "w3"]),
    ] {
        let ignoring = |names: &[&str]| {
            let graph = quantised(architecture, json!({"quant_algo": "NVFP4", "ignore": names}));
            graph.map(|graph| dtype(&graph, layers(&graph)[0], role).to_owned())
        };
        let found = [&[], &[whole][..], parts].map(|names| ignoring(names).unwrap());
        assert_eq!(found, ["nvfp4", "bf16", "bf16"], "{role}");
        assert_refused(ignoring(&parts[1..]), &["quantization_config: ", "different formats"]);
    }
}

#[test]
fn a_file_beside_the_config_declares_what_the_config_does_not() {
    let global = |name: &str, own: Value, beside: &str, declared: Value| {
        let config = config("LlamaForCausalLM", json!({"quantization_config": own})).to_string();
        let folder = folder_with(&[(name, &config), (beside, &declared.to_string())]);
        let graph = crate::hf::graph(&ModelFiles::read(&folder.path().join(name))?)?;
        let key = |key| graph["global"][key].as_str().unwrap_or("auto");
        Ok::<_, InputError>(format!("{} {}", key("weight_dtype"), key("kv_cache_dtype")))
    };
    let (config, nvidia) = ("config.json", "hf_quant_config.json");
    let fp8 = json!({"quantization": {"quant_algo": "FP8", "kv_cache_quant_algo": "FP8"}});
    let mixed = json!({"quantization": {"quant_algo": "MIXED_PRECISION",
        "quantized_layers": {"model.layers.0.mlp": {"quant_algo": "NVFP4"}}}});
    for (name, own, beside, declared, expected) in [
        (config, Value::Null, nvidia, fp8.clone(), "fp8 fp8"),
        ("other.json", Value::Null, nvidia, fp8.clone(), "bf16 auto"),
        (config, json!({"quant_algo": "NVFP4"}), nvidia, fp8, "nvfp4 auto"),
        (config, json!({"quant_algo": "MIXED_PRECISION"}), nvidia, mixed, "nvfp4 auto"),
        (config, json!({}), "quant_config.json", json!({"w_bit": 4}), "int4 auto"),
        (
            config,
            json!({}),
            "quantize_config.json",
            json!({"bits": 4, "desc_act": true}),
            "int4 auto",
        ),
    ] {
        assert_eq!(global(name, own, beside, declared).unwrap(), expected, "{name}, {beside}");
    }
    let unknown = global(config, Value::Null, nvidia, json!({"quantization": {"quant_algo": "X"}}));
    assert_refused(unknown, &["hf_quant_config.json: quantization.quant_algo", "`X`"]);
}
