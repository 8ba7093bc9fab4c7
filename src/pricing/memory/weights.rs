//! The weights on one GPU.

use crate::pricing::rank::{Block, Rank};
use crate::spec::catalog::{Experts, Node, Op};

/// The bytes of pipeline stage `index`, whose layers are `stack`.
pub(super) fn weight_bytes(rank: &Rank, stack: &[usize], index: u32) -> f64 {
    let graph = rank.graph();
    let (mut blocks, mut table) = (rank.layers(stack), 0.0);
    if index == 0 {
        blocks.push(rank.outer(&graph.embedding));
        table += graph.implied_table_bytes(rank.parallel.pp);
    }
    if index + 1 == rank.parallel.pp {
        blocks.push(rank.outer(&graph.head));
        if let Some(drafter) = rank.speculator() {
            blocks.extend(rank.layers(&[&drafter.stack[..], &drafter.context_stack].concat()));
            table += drafter.table_bytes;
            let outer = [&drafter.embedding, &drafter.head, &drafter.sequential_head];
            blocks.extend(outer.map(|nodes| rank.outer(nodes)));
        }
    }
    let of_block = |block: Block| {
        let nodes = rank.nodes(block).filter(|node| node.aliases.is_none());
        block.count * nodes.map(|node| node_bytes(rank, block, node)).sum::<f64>()
    };
    table / f64::from(rank.parallel.tp) + blocks.into_iter().map(of_block).sum::<f64>()
}

fn node_bytes(rank: &Rank, block: Block, node: &Node) -> f64 {
    let (bytes, shards) =
        (node.weights.unwrap_or(block.weights).bytes, f64::from(rank.shards(node)));
    match &node.op {
        Op::Gemm(gemm) => f64::from(gemm.n) * f64::from(gemm.k) / shards * bytes,
        Op::Experts(layer) => {
            let shared = 3.0 * layer.shared_width() * f64::from(layer.k) / shards;
            (shared + routed_weights(rank, layer)) * bytes
        }
        Op::Gather(table) if !rank.is_on_host(table) => {
            table.rows as f64 * f64::from(table.row_bytes) * rank.table_share(table)
        }
        _ => 0.0,
    }
}

fn routed_weights(rank: &Rank, layer: &Experts) -> f64 {
    let (local, slices) = rank.expert_share(layer.experts + rank.engine.num_redundant_experts);
    if layer.shared { 0.0 } else { local * layer.expert_weights() / slices }
}
