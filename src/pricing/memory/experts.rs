//! What the kernels of routed experts hold. vLLM has them in `model_executor/layers/fused_moe/`.

use super::activations::Held;
use crate::DispatchBackend;
use crate::catalog::{Dtype, Experts, WeightFormat};
use crate::laws::ACTIVATION_BYTES;
use crate::rank::Rank;

/// The kernel that vLLM picks (`oracle/`), as far as memory can tell them apart.
#[derive(Clone, Copy, PartialEq)]
enum Kernel {
    /// FlashInfer's, on data-centre Blackwell.
    Trtllm,
    /// OpenAI's, for MXFP4 on Hopper.
    TritonMxfp4,
    /// For other four-bit weights.
    Marlin,
    Triton,
}

/// The GPUs' tokens, as they reach the experts of one of them.
struct Arrivals {
    tokens: f64,
    /// The pairs of a token and an expert for which the kernel makes room.
    rows: f64,
}

impl Kernel {
    fn of(rank: &Rank, dtype: Dtype) -> Kernel {
        match (rank.chip().family(), dtype) {
            (Some(10), dtype) if dtype != Dtype::Int4 => Kernel::Trtllm,
            (Some(9), Dtype::Mxfp4) if rank.is_from(11) => Kernel::TritonMxfp4,
            (_, dtype) if dtype.bytes() < 1.0 => Kernel::Marlin,
            _ => Kernel::Triton,
        }
    }
}

/// One layer's routed experts on the fullest GPU, padded to the tiles of their kernel
/// (`mxfp4_round_up_hidden_size_and_intermediate_size` in `oracle/mxfp4.py`).
pub(super) fn weight_bytes(rank: &Rank, layer: &Experts, format: WeightFormat) -> f64 {
    if layer.shared {
        return 0.0;
    }
    let (local, slices) = rank.expert_share(layer.experts + rank.engine.num_redundant_experts);
    let (hidden, inner) = (f64::from(layer.routed_width()), f64::from(layer.n) / slices);
    let up = |size: f64, tile: f64| (size / tile).ceil() * tile;
    let weights = match (format.dtype, Kernel::of(rank, format.dtype)) {
        (Dtype::Mxfp4, Kernel::TritonMxfp4) => {
            // Hopper's layout then pads each matrix on its own.
            let matrix = |outputs, inputs| up(outputs, 256.0) * up(inputs, 128.0);
            matrix(2.0 * up(inner, 64.0), hidden) + matrix(hidden, up(inner, 64.0))
        }
        (Dtype::Mxfp4, Kernel::Trtllm) if !rank.is_from(27) => {
            3.0 * up(hidden, 256.0) * up(inner, 256.0)
        }
        (Dtype::Mxfp4, _) => 3.0 * up(hidden, 256.0) * up(inner, 128.0),
        _ => layer.expert_weights() / slices,
    };
    local * weights * format.bytes
}

/// What one layer holds while it works on `tokens` tokens of each data-parallel rank. The sizes are
/// those of each kernel's `workspace_shapes`.
pub(super) fn held(rank: &Rank, layer: &Experts, format: WeightFormat, tokens: f64) -> Held {
    let arrivals = Arrivals::of(rank, layer, tokens);
    let hidden = f64::from(layer.routed_width());
    let inner = f64::from(layer.n) / rank.expert_share(layer.experts).1;
    let kernel = Kernel::of(rank, format.dtype);
    let is_batched = batch_tokens(rank).is_some();
    // The batched kernels' rows are as wide as Marlin's.
    let row = match if is_batched { Kernel::Marlin } else { kernel } {
        Kernel::Marlin => ACTIVATION_BYTES * (hidden.max(2.0 * inner) + inner),
        Kernel::Triton => ACTIVATION_BYTES * (hidden.max(2.0 * inner) + hidden.max(inner)),
        Kernel::TritonMxfp4 => ACTIVATION_BYTES * (hidden + inner),
        // Inner values have the weights' format. Only in FP8 is the gate applied in a second pass.
        Kernel::Trtllm => {
            let copies = if format.dtype == Dtype::Fp8 { 3.0 } else { 1.0 };
            ACTIVATION_BYTES * hidden + copies * inner * format.bytes
        }
    };
    let (workspace, ends) =
        (arrivals.rows * row, 2.0 * arrivals.tokens * hidden * ACTIVATION_BYTES);
    let is_kept = is_batched || matches!(kernel, Kernel::Marlin | Kernel::Triton);
    match is_kept && rank.is_from(13) {
        true => Held { transient: ends, kept: workspace },
        false => Held { transient: ends + workspace, kept: 0.0 },
    }
}

/// The tokens that each GPU may send to one expert, under a backend that keeps room for them all.
pub(super) fn batch_tokens(rank: &Rank) -> Option<f64> {
    use DispatchBackend::{DeepepLowLatency, NixlEp};
    // `VLLM_MOE_DP_CHUNK_SIZE`, for as long as there was one.
    let tokens = if rank.is_from(20) { rank.engine.max_num_batched_tokens } else { 256 };
    matches!(all_to_all(rank)?, DeepepLowLatency | NixlEp).then_some(tokens.into())
}

/// The backend that sends each token to its experts alone, unless every GPU gathers all tokens.
pub(super) fn all_to_all(rank: &Rank) -> Option<DispatchBackend> {
    let (parallel, backend) = (rank.parallel, rank.engine.all2all_backend);
    let dispatches = parallel.expert_parallel && parallel.dp > 1;
    (dispatches && backend != DispatchBackend::AllgatherReducescatter).then_some(backend)
}

impl Arrivals {
    fn of(rank: &Rank, layer: &Experts, tokens: f64) -> Arrivals {
        let (parallel, picks) = (rank.parallel, f64::from(layer.top_k));
        if let Some(batch) = batch_tokens(rank) {
            return Arrivals { tokens, rows: f64::from(layer.experts) * batch };
        }
        let gathered = tokens * f64::from(parallel.dp);
        if all_to_all(rank).is_some() {
            let rows = gathered * picks / f64::from(parallel.ep());
            return Arrivals { tokens: rows.min(gathered), rows };
        }
        // `VLLM_FUSED_MOE_CHUNK_SIZE`, for as long as there was one.
        let chunk = match rank.is_from(12) {
            _ if rank.is_from(18) => gathered,
            true => 16_384.0,
            false => 65_536.0,
        };
        Arrivals { tokens: gathered, rows: gathered.min(chunk) * picks }
    }
}
