//! The half of a layer that mixes tokens: grouped, latent or linear attention.

use fleetwarp_base::InputError;
use serde_json::json;

use super::Model;
use super::family::Schedule;
use super::keys::Keys;
use super::modules::Module;
use super::nodes::Nodes;
use super::nodes::Split::{Column, Replicated, Row};

/// How one layer attends.
#[derive(Clone, Copy)]
pub enum Mixer {
    Full,
    /// Llama 4's full attention, which neither rotates nor normalises its queries and keys.
    FullWithoutPositions,
    Window(u64),
    Chunk(u64),
    Latent,
    /// Latent attention over selected tokens. Without an indexer it reuses an earlier selection.
    Sparse {
        indexer: bool,
    },
    GatedDeltaNet,
}

impl Mixer {
    pub fn of_layer(model: &Model, layer: u64) -> Result<Mixer, InputError> {
        let (keys, schedule) = (&model.keys, model.family.schedule);
        if schedule == Schedule::Latent {
            return Ok(match keys.optional_size("index_topk")? {
                Some(_) => Mixer::Sparse { indexer: has_indexer(keys, layer)? },
                None => Mixer::Latent,
            });
        }
        let kind = match keys.of_layer("layer_types", &keys.texts("layer_types")?, layer)? {
            Some(kind) => kind,
            None => scheduled_type(keys, schedule, layer)?,
        };
        let local =
            |key, mixer: fn(u64) -> Mixer| Ok(keys.optional_size(key)?.map_or(Mixer::Full, mixer));
        match kind {
            "full_attention" if schedule == Schedule::Chunked => Ok(Mixer::FullWithoutPositions),
            "full_attention" => Ok(Mixer::Full),
            "sliding_attention" if keys.flag("use_sliding_window")? == Some(false) => {
                Ok(Mixer::Full)
            }
            "sliding_attention" => local("sliding_window", Mixer::Window),
            "chunked_attention" => local("attention_chunk_size", Mixer::Chunk),
            "linear_attention" if schedule == Schedule::LinearHybrid => Ok(Mixer::GatedDeltaNet),
            other => Err(keys.unsupported("layer_types", other, "its family's usual layers")),
        }
    }

    /// A drafter's layer sees the whole context, and always makes its own selection.
    pub fn of_drafter(model: &Model) -> Result<Mixer, InputError> {
        Ok(match Mixer::of_layer(model, 0)? {
            Mixer::Sparse { .. } => Mixer::Sparse { indexer: true },
            Mixer::Latent => Mixer::Latent,
            _ => Mixer::Full,
        })
    }

    pub fn add_to(self, nodes: &mut Nodes) -> Result<(), InputError> {
        nodes.residual_norm("input_norm");
        match self {
            Mixer::Full | Mixer::FullWithoutPositions | Mixer::Window(_) | Mixer::Chunk(_) => {
                grouped(nodes, self)?
            }
            Mixer::Latent => latent(nodes, false)?,
            Mixer::Sparse { indexer } => latent(nodes, indexer)?,
            Mixer::GatedDeltaNet => gated_delta_net(nodes)?,
        }
        nodes.collective("AllReduce", "attn_out", "tensor_parallel");
        Ok(())
    }
}

/// The entry that transformers would put in `layer_types`.
fn scheduled_type(keys: &Keys, schedule: Schedule, layer: u64) -> Result<&'static str, InputError> {
    let within = |key| Ok::<_, InputError>(!(layer + 1).is_multiple_of(keys.size(key)?));
    let (kind, applies) = match schedule {
        Schedule::Uniform | Schedule::Latent => ("sliding_attention", true),
        Schedule::UpperLayers => {
            ("sliding_attention", layer >= keys.count("max_window_layers")?.unwrap_or(0))
        }
        Schedule::Alternating => ("sliding_attention", layer.is_multiple_of(2)),
        Schedule::LinearHybrid => ("linear_attention", within("full_attention_interval")?),
        Schedule::Chunked => {
            // Despite its name, the list has a 1 for each layer that does have rotary embeddings.
            let listed = keys.of_layer("no_rope_layers", &keys.counts("no_rope_layers")?, layer)?;
            let usual = within("no_rope_layer_interval")?;
            ("chunked_attention", listed.map_or(usual, |entry| entry != 0))
        }
    };
    Ok(if applies { kind } else { "full_attention" })
}

fn has_indexer(keys: &Keys, layer: u64) -> Result<bool, InputError> {
    let key = "index_topk_pattern";
    match keys.get(key) {
        Some(pattern) if pattern.is_array() => {
            Ok(keys.texts(key)?.get(layer as usize) != Some(&"S"))
        }
        Some(_) => {
            Ok(keys.text(key)?.and_then(|text| text.chars().nth(layer as usize)) != Some('S'))
        }
        None if keys.get("index_topk_freq").is_none() && keys.get("indexer_types").is_some() => {
            let listed = keys.of_layer("indexer_types", &keys.texts("indexer_types")?, layer)?;
            Ok(listed != Some("shared"))
        }
        None => {
            let offset = keys.count("index_skip_topk_offset")?.unwrap_or(2);
            let period = keys.optional_size("index_topk_freq")?.unwrap_or(1);
            Ok((layer + 1).saturating_sub(offset).is_multiple_of(period))
        }
    }
}

fn grouped(nodes: &mut Nodes, mixer: Mixer) -> Result<(), InputError> {
    let Model { keys, hidden, family, .. } = nodes.model;
    let (heads, kv_heads, width) = grouped_shape(keys, *hidden)?;
    let (queries, kv) = (heads * width, kv_heads * width);
    let gated = keys.flag("attn_output_gate")? == Some(true);
    let outputs = queries + 2 * kv + if gated { queries } else { 0 };
    let fused = Module::fused("self_attn", "qkv_proj", &["q_proj", "k_proj", "v_proj"]);
    nodes.gemm(Column.linear("qkv_proj", *hidden, outputs), fused)?;
    let rotates = !matches!(mixer, Mixer::FullWithoutPositions);
    if rotates && keys.flag("use_qk_norm")? == Some(true) {
        nodes.sharded("qk_norm", 2 * (queries + kv));
        if family.qk_norm_spans_heads {
            // The ranks sum two 32-bit variances for each token.
            nodes.list.push(json!({"op": "AllReduce", "role": "qk_variance",
                "bytes_per_token": 8, "emit": "tensor_parallel"}));
        }
    }
    if rotates {
        nodes.sharded("rotary", 2 * (queries + kv));
    }
    let mut node =
        json!({"op": "Attention", "kind": "gqa", "n_q": heads, "n_kv": kv_heads, "d_h": width});
    if let Mixer::Window(window) | Mixer::Chunk(window) = mixer {
        node["kind"] = json!("swa");
        node["window"] = json!(window);
    }
    if let Mixer::Chunk(_) = mixer {
        node["chunked"] = json!(true);
    }
    nodes.list.push(node);
    if gated {
        nodes.sharded("output_gate", 3 * queries);
    }
    nodes.gemm(Row.linear("o_proj", queries, *hidden), Module::single("self_attn.o_proj"))?;
    Ok(())
}

/// Query heads, KV heads and the width of a head.
fn grouped_shape(keys: &Keys, hidden: u64) -> Result<(u64, u64, u64), InputError> {
    let heads = keys.size("num_attention_heads")?;
    let kv_heads = keys.optional_size("num_key_value_heads")?.unwrap_or(heads);
    if !heads.is_multiple_of(kv_heads) {
        let problem = format!("{kv_heads} does not divide the {heads} attention heads");
        return Err(keys.error("num_key_value_heads", problem, "state a divisor"));
    }
    match keys.optional_size("head_dim")? {
        Some(width) => Ok((heads, kv_heads, width)),
        None if hidden.is_multiple_of(heads) => Ok((heads, kv_heads, hidden / heads)),
        None => {
            let problem = format!("is missing, and {heads} heads do not divide `hidden_size`");
            Err(keys.error("head_dim", problem, "state it"))
        }
    }
}

fn latent(nodes: &mut Nodes, indexed: bool) -> Result<(), InputError> {
    let Model { keys, hidden, .. } = nodes.model;
    let heads = keys.size("num_attention_heads")?;
    let (rank, rope) = (keys.size("kv_lora_rank")?, keys.size("qk_rope_head_dim")?);
    let (nope, value) = (keys.size("qk_nope_head_dim")?, keys.size("v_head_dim")?);
    let query_rank = keys.optional_size("q_lora_rank")?;
    let down = query_rank.unwrap_or(0) + rank + rope;
    let module = match query_rank {
        Some(_) => {
            Module::fused("self_attn", "fused_qkv_a_proj", &["q_a_proj", "kv_a_proj_with_mqa"])
        }
        None => Module::single("self_attn.kv_a_proj_with_mqa"),
    };
    nodes.gemm(Replicated.linear("qkv_a_proj", *hidden, down), module)?;
    let queries = heads * (nope + rope);
    match query_rank {
        Some(query_rank) => {
            nodes.replicated("q_a_layernorm", 2 * query_rank);
            nodes.gemm(
                Column.linear("q_b_proj", query_rank, queries),
                Module::single("self_attn.q_b_proj"),
            )?;
        }
        None => nodes
            .gemm(Column.linear("q_proj", *hidden, queries), Module::single("self_attn.q_proj"))?,
    }
    nodes.replicated("kv_a_layernorm", 2 * rank);
    nodes.gemm(
        Column.linear("kv_b_proj", rank, heads * (nope + value)),
        Module::single("self_attn.kv_b_proj"),
    )?;
    nodes.sharded("rotary", 2 * (heads + 1) * rope);
    if indexed {
        indexer(nodes)?;
    }
    let mut node = json!({"op": "Attention", "kind": "mla", "n_q": heads, "n_kv": 1,
        "d_h": rank + rope, "kv_lora_rank": rank, "qk_rope_head_dim": rope});
    if let Some(selected) = keys.optional_size("index_topk")? {
        node["kind"] = json!("sparse_mla");
        node["index_topk"] = json!(selected);
    }
    nodes.list.push(node);
    nodes.gemm(Row.linear("o_proj", heads * value, *hidden), Module::single("self_attn.o_proj"))?;
    Ok(())
}

/// The scorer that selects tokens for sparse attention. Every rank runs all of it.
fn indexer(nodes: &mut Nodes) -> Result<(), InputError> {
    let Model { keys, hidden, unquantised, .. } = nodes.model;
    let (heads, width) = (keys.size("index_n_heads")?, keys.size("index_head_dim")?);
    let queries = Replicated.linear("index_wq_b", keys.size("q_lora_rank")?, heads * width);
    nodes.gemm(queries, Module::single("self_attn.indexer.wq_b"))?;
    let weights = Replicated.linear("index_wk_weights_proj", *hidden, width + heads);
    nodes.fixed_gemm(weights, *unquantised);
    nodes.list.push(json!({"op": "Attention", "role": "block_index_scores", "kind": "gqa",
        "n_q": heads, "n_kv": 1, "d_h": width, "tp": "replicated", "holds_engine_kv": false}));
    Ok(())
}

fn gated_delta_net(nodes: &mut Nodes) -> Result<(), InputError> {
    let Model { keys, hidden, unquantised, .. } = nodes.model;
    let key_heads = keys.size("linear_num_key_heads")?;
    let key_width = keys.size("linear_key_head_dim")?;
    let heads = keys.size("linear_num_value_heads")?;
    let values = heads * keys.size("linear_value_head_dim")?;
    let convolved = 2 * key_heads * key_width + values;
    let state = match keys.text("mamba_ssm_dtype")? {
        Some("float32") => "fp32",
        None | Some("bfloat16" | "float16") => unquantised.dtype,
        Some(other) => {
            return Err(keys.unsupported("mamba_ssm_dtype", other, "16 or 32-bit state"));
        }
    };
    let projection = Column.linear("in_proj_qkvz", *hidden, convolved + values);
    // Qwen3-Next's checkpoints hold it whole, and Qwen3.5's in two parts.
    let fused = Module::fused("linear_attn", "in_proj_qkvz", &["in_proj_qkv", "in_proj_z"]);
    nodes.gemm(projection, fused)?;
    nodes.fixed_gemm(Column.linear("in_proj_ba", *hidden, 2 * heads), *unquantised);
    nodes.sharded("conv", 2 * convolved);
    nodes.list.push(json!({"op": "RecurrentUpdate", "recurrent_kind": "gdn", "n_heads": heads,
        "state_size": key_width, "n_groups": key_heads, "intermediate_size": values,
        "conv_kernel": keys.size("linear_conv_kernel_dim")?, "state_dtype": state}));
    nodes.sharded("gated_norm", 3 * values);
    nodes.gemm(Row.linear("out_proj", values, *hidden), Module::single("linear_attn.out_proj"))?;
    Ok(())
}
