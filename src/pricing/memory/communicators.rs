//! The buffers through which GPUs talk to one another.

use fleetwarp_base::InputError;

use super::{experts, fitted_bytes};
use crate::DispatchBackend;
use crate::catalog::GIB;
use crate::laws::ACTIVATION_BYTES;
use crate::rank::Rank;

/// `VLLM_DEEPEP_BUFFER_SIZE_MB`.
const DEEPEP_BUFFER_BYTES: f64 = GIB;
/// DeepEP's low-latency mode has two send and two receive buffers (its `LowLatencyLayout`).
const LOW_LATENCY_BUFFERS: f64 = 4.0;

/// What NCCL allocates as the groups of GPUs are set up.
pub(super) fn at_start(rank: &Rank) -> Result<f64, InputError> {
    let shares_experts = rank.graph().has_experts() && rank.parallel.expert_gpus() > 1;
    let has_peers = shares_experts || rank.parallel.gpus_per_rank() > 1;
    Ok(bytes_if(rank, has_peers, "communicator_start_bytes")?
        + bytes_if(rank, shares_experts, "communicator_expert_group_bytes")?)
}

/// What loading the model and its first collectives add to that.
pub(super) fn in_use(rank: &Rank) -> Result<f64, InputError> {
    let parallel = rank.parallel;
    let in_lockstep = rank.graph().has_experts() && parallel.dp > 1;
    let has_collectives = in_lockstep || parallel.tp * parallel.pcp > 1;
    Ok(bytes_if(rank, has_collectives, "communicator_collective_bytes")?
        + bytes_if(rank, parallel.tp > 1, "communicator_tensor_parallel_bytes")?
        + dispatch_bytes(rank))
}

fn bytes_if(rank: &Rank, applies: bool, name: &str) -> Result<f64, InputError> {
    if applies { fitted_bytes(rank, name) } else { Ok(0.0) }
}

/// The buffers of vLLM's `distributed/device_communicators/all2all.py`.
fn dispatch_bytes(rank: &Rank) -> f64 {
    let layer = rank.graph().routed_experts().next();
    let Some((backend, layer)) = experts::all_to_all(rank).zip(layer) else { return 0.0 };
    let token = f64::from(layer.routed_width()) * ACTIVATION_BYTES;
    if let Some(batch) = experts::batch_tokens(rank) {
        let slots = f64::from(layer.experts + rank.engine.num_redundant_experts) * batch;
        let nvlink = if backend == DispatchBackend::NixlEp { 0.0 } else { DEEPEP_BUFFER_BYTES };
        return nvlink + LOW_LATENCY_BUFFERS * slots * token;
    }
    if backend == DispatchBackend::DeepepHighThroughput {
        // One is for NVLink, and one for RDMA.
        let crosses_nodes = rank.deployment.nodes_spanned() > 1;
        return DEEPEP_BUFFER_BYTES * if crosses_nodes { 2.0 } else { 1.0 };
    }
    // The others have room for every rank's largest step, there and back.
    2.0 * f64::from(rank.parallel.dp) * f64::from(rank.engine.max_num_batched_tokens) * token
}
