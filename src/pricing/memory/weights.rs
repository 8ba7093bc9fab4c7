//! The weights on one GPU, and the tables that are made with them.

use super::experts;
use super::stage::Stage;
use crate::catalog::{Attention, Node, Op};
use crate::laws::ACTIVATION_BYTES;
use crate::rank::{Block, Rank};

pub(super) fn weight_bytes(rank: &Rank, stage: &Stage) -> f64 {
    let graph = rank.graph();
    let (mut blocks, mut sharded) = (stage.layers.clone(), 0.0);
    if stage.is_first {
        blocks.push(rank.outer(&graph.embedding));
        sharded += graph.implied_table_bytes(rank.parallel.pp);
    }
    if stage.encodes {
        sharded += ACTIVATION_BYTES * graph.encoder_weights;
    }
    if stage.is_last {
        blocks.push(rank.outer(&graph.head));
    }
    if let Some(drafter) = stage.drafter {
        blocks.extend(rank.layers(&drafter.context_stack));
        sharded += drafter.table_bytes;
        let outer = [&drafter.embedding, &drafter.head, &drafter.sequential_head];
        blocks.extend(outer.map(|nodes| rank.outer(nodes)));
    }
    let of_block = |block: Block| {
        let nodes = rank.nodes(block).filter(|node| node.aliases.is_none());
        block.count * nodes.map(|node| node_bytes(rank, block, node)).sum::<f64>()
    };
    sharded / f64::from(rank.parallel.tp) + blocks.into_iter().map(of_block).sum::<f64>()
}

fn node_bytes(rank: &Rank, block: Block, node: &Node) -> f64 {
    let (format, shards) = (node.weights.unwrap_or(block.weights), f64::from(rank.shards(node)));
    match &node.op {
        Op::Gemm(gemm) => gemm.weights() / shards * format.bytes,
        Op::Experts(layer) => {
            let shared = layer.shared_weights() / shards;
            shared * format.bytes + experts::weight_bytes(rank, layer, format)
        }
        Op::Gather(table) if !rank.is_on_host(table) => {
            table.rows as f64 * f64::from(table.row_bytes) * rank.table_share(table)
        }
        _ => 0.0,
    }
}

/// The rotary table, and the 16-bit copy that latent attention keeps of a quantised projection in
/// order to fold it into the queries and the output.
pub(super) fn table_bytes(rank: &Rank, stage: &Stage) -> f64 {
    let copy = |block: &Block| {
        let (node, gemm) = block.latent_expansion()?;
        let weights = gemm.weights() / f64::from(rank.shards(node));
        let is_quantised = node.weights.unwrap_or(block.weights).bytes < ACTIVATION_BYTES;
        is_quantised.then_some(block.count * weights * ACTIVATION_BYTES)
    };
    rotary_bytes(rank) + stage.layers.iter().filter_map(copy).sum::<f64>()
}

/// All layers share the sines and cosines of every position that the model knows, whatever
/// `max_model_len` is.
pub(super) fn rotary_bytes(rank: &Rank) -> f64 {
    let width = |attention: &Attention| attention.qk_rope_head_dim.unwrap_or(attention.head_width);
    let graph = rank.graph();
    let (positions, width) = (graph.context_window, graph.attention().map(width).min());
    f64::from(positions.unwrap_or(0)) * f64::from(width.unwrap_or(0)) * ACTIVATION_BYTES
}
