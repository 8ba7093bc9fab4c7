//! The memory of captured CUDA graphs: a pool of activations that they share, and the kernels that
//! each has recorded.

use fleetwarp_base::InputError;

use super::stage::Stage;
use super::{activations, fitted_bytes};
use crate::GraphMode;
use crate::catalog::{Node, Op};
use crate::rank::{Block, Rank};

/// Experts sort their picks, multiply twice with a gate between, and sum.
const KERNELS_OF_EXPERTS: f64 = 5.0;

pub(super) fn bytes(rank: &Rank, stage: &Stage) -> Result<f64, InputError> {
    let (engine, largest) = (&rank.engine, rank.engine.max_cudagraph_capture_size);
    let decodes = largest.min(engine.max_num_seqs.saturating_mul(engine.decode_width()));
    let (graphs, tokens) = match engine.cudagraph_mode {
        GraphMode::None => return Ok(0.0),
        GraphMode::Piecewise | GraphMode::Full => (sizes(rank, largest), largest),
        GraphMode::FullDecodeOnly => (sizes(rank, decodes), decodes),
        GraphMode::FullAndPiecewise => (sizes(rank, largest) + sizes(rank, decodes), largest),
    };
    let of_node =
        |node: &Node| if matches!(node.op, Op::Experts(_)) { KERNELS_OF_EXPERTS } else { 1.0 };
    let of_block = |block: &Block| block.count * rank.nodes(*block).map(of_node).sum::<f64>();
    let kernels = f64::from(graphs) * stage.layers.iter().map(of_block).sum::<f64>();
    let pool = activations::feed_forward(rank, stage, tokens.into()).transient;
    Ok(fitted_bytes(rank, "graph_fixed_bytes")?
        + pool
        + kernels * fitted_bytes(rank, "graph_bytes_per_kernel")?)
}

/// How many batch sizes vLLM captures, up to `largest` tokens (`config/compilation.py`).
fn sizes(rank: &Rank, largest: u32) -> u32 {
    let stride = |size: u32| match size {
        ..8 => size,
        // Four sizes to each doubling.
        _ if rank.is_from(34) => (1 << (size / 4).ilog2()).clamp(8, 256),
        8..256 => 8,
        _ => 16,
    };
    let all = std::iter::successors(Some(1), |size: &u32| size.checked_add(stride(*size)));
    all.take_while(|size| *size <= largest).count() as u32
}
