//! The half of a layer that works on each token alone: a gated MLP, or a mixture of them.

use fleetwarp_base::InputError;
use serde_json::json;

use super::Model;
use super::family::Experts;
use super::format::Format;
use super::keys::Keys;
use super::modules::Module;
use super::nodes::Nodes;
use super::nodes::Split::{Column, Replicated, Row};

const EXPERT_COUNT: [&str; 3] = ["n_routed_experts", "num_local_experts", "num_experts"];

/// The style of the layer's experts, unless it is dense.
pub fn experts_of_layer(model: &Model, layer: u64) -> Result<Option<Experts>, InputError> {
    let Some(style) = model.family.experts else { return Ok(None) };
    let keys = &model.keys;
    let step = |key| Ok::<_, InputError>(keys.optional_size(key)?.unwrap_or(1));
    let sparse = match style {
        Experts::Mixtral | Experts::GptOss => true,
        Experts::Qwen => {
            (layer + 1).is_multiple_of(step("decoder_sparse_step")?)
                && !keys.counts("mlp_only_layers")?.contains(&layer)
        }
        Experts::Deepseek => {
            layer >= keys.count("first_k_dense_replace")?.unwrap_or(0)
                && layer.is_multiple_of(step("moe_layer_freq")?)
        }
        Experts::Llama4 => {
            // A step of 0, which divides nothing, marks a dense model such as Llama Guard 4.
            (layer + 1).is_multiple_of(keys.count("interleave_moe_layer_step")?.unwrap_or(1))
        }
    };
    Ok((sparse && keys.optional_size(keys.spelling(&EXPERT_COUNT))?.is_some()).then_some(style))
}

pub fn add_to(nodes: &mut Nodes, experts: Option<Experts>) -> Result<(), InputError> {
    nodes.residual_norm("post_attn_norm");
    if let Some(style) = experts {
        return mixture(nodes, style);
    }
    let (module, key) = match nodes.model.family.experts {
        Some(Experts::Llama4) => ("feed_forward", "intermediate_size_mlp"),
        _ => ("mlp", "intermediate_size"),
    };
    let width = nodes.model.keys.size(key)?;
    gated_mlp(nodes, ["mlp_gate_up", "activation", "mlp_down"], module, width)?;
    nodes.collective("AllReduce", "mlp_out", "tensor_parallel");
    Ok(())
}

fn gated_mlp(
    nodes: &mut Nodes,
    roles: [&'static str; 3],
    module: &str,
    width: u64,
) -> Result<(), InputError> {
    let [gate_up, activation, down] = roles;
    let hidden = nodes.model.hidden;
    let fused = Module::fused(module, "gate_up_proj", &["gate_proj", "up_proj"]);
    nodes.gemm(Column.linear(gate_up, hidden, 2 * width), fused)?;
    nodes.sharded(activation, 3 * width);
    nodes.gemm(Row.linear(down, width, hidden), Module::single(&format!("{module}.down_proj")))
}

fn mixture(nodes: &mut Nodes, style: Experts) -> Result<(), InputError> {
    let Model { keys, hidden, family, unquantised, .. } = nodes.model;
    let experts = keys.size(keys.spelling(&EXPERT_COUNT))?;
    let picks_key = keys.spelling(&["experts_per_token", "num_experts_per_tok"]);
    let picks = keys.size(picks_key)?;
    if picks > experts {
        return Err(keys.error(picks_key, format!("exceeds the {experts} experts"), "lower it"));
    }
    let width_key = match style {
        Experts::Mixtral | Experts::GptOss | Experts::Llama4 => "intermediate_size",
        Experts::Qwen | Experts::Deepseek => "moe_intermediate_size",
    };
    let width = keys.size(width_key)?;
    let router = if family.fp32_router { Format::plain("fp32") } else { *unquantised };
    nodes.fixed_gemm(Replicated.linear("router", *hidden, experts), router);
    // Shared experts are linear layers of their own in vLLM, often in another format.
    if let Some((shared, width)) = shared_expert(keys, style, width)? {
        gated_mlp(nodes, ["shared_gate_up", "shared_activation", "shared_down"], shared, width)?;
        if style == Experts::Qwen {
            nodes.fixed_gemm(Replicated.linear("shared_expert_gate", *hidden, 1), *unquantised);
        }
    }
    let node = json!({"op": "GroupedGEMM", "role": "experts", "n": width, "k": hidden,
        "experts": experts, "top_k": picks});
    nodes.gemm(node, routed_experts(style))?;
    nodes.collective("All2All", "moe_dispatch_combine", "expert_parallel");
    nodes.collective("AllReduce", "mlp_out", "tensor_parallel_unless_sp_moe");
    Ok(())
}

/// A checkpoint holds a layer's experts one by one, of which the first stands for all, or stacked.
fn routed_experts(style: Experts) -> Module {
    const USUAL: [&str; 3] = ["experts.0.gate_proj", "experts.0.up_proj", "experts.0.down_proj"];
    let (parent, parts) = match style {
        Experts::Mixtral => ("block_sparse_moe", ["experts.0.w1", "experts.0.w3", "experts.0.w2"]),
        Experts::Llama4 => ("feed_forward", USUAL),
        Experts::GptOss | Experts::Qwen | Experts::Deepseek => ("mlp", USUAL),
    };
    let mut module = Module::fused(parent, "experts", &parts);
    // transformers 5 calls every mixture `mlp`.
    module.whole.extend([format!("{parent}.experts.down_proj"), "mlp.experts".to_owned()]);
    module
}

/// The module that every token passes through and its inner width, given a routed expert's.
fn shared_expert(
    keys: &Keys,
    style: Experts,
    width: u64,
) -> Result<Option<(&'static str, u64)>, InputError> {
    Ok(match style {
        Experts::Mixtral | Experts::GptOss => None,
        Experts::Llama4 => Some(("feed_forward.shared_expert", width)),
        Experts::Qwen => {
            let width = keys.optional_size("shared_expert_intermediate_size")?;
            width.map(|width| ("mlp.shared_expert", width))
        }
        Experts::Deepseek => keys
            .optional_size("n_shared_experts")?
            .map(|count| ("mlp.shared_experts", count * width)),
    })
}
