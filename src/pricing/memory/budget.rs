//! How one GPU's memory is shared out.

use fleetwarp_base::InputError;

use super::profiler::Profiler;
use super::stage::Stage;
use super::{activations, communicators, fitted_bytes, graphs, weights};
use crate::Role;
use crate::catalog::GIB;
use crate::rank::Rank;

/// A cache that takes the free memory leaves this much, or this share of the activations if that
/// is more (`measure_kv_cache_bytes` in vLLM's `v1/worker/extensible_kv_cache.py`).
const MARGIN_BYTES: f64 = GIB;
const MARGIN_SHARE: f64 = 0.75;

/// Bytes of one GPU.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    /// What CUDA reports, which is less than the chip's nominal size.
    pub total: f64,
    pub weights: f64,
    /// What vLLM computes as it loads the weights, and keeps.
    pub tables: f64,
    /// The most that the largest step holds at one time.
    pub activations: f64,
    /// What the kernels of experts and of sparse attention keep between steps.
    pub workspaces: f64,
    pub graphs: f64,
    /// The CUDA context and the loaded kernels.
    pub runtime: f64,
    /// NCCL's buffers, and those that carry tokens to their experts.
    pub communicators: f64,
    /// What a decoder needs to read caches from other instances.
    pub kv_connector: f64,
    /// Negative if the rest does not fit.
    pub kv_budget: f64,
    /// What is in use before vLLM first looks at the GPU.
    pub(super) before_start: f64,
}

impl Memory {
    pub(super) fn of(rank: &Rank, stage: &Stage) -> Result<Memory, InputError> {
        let profiler = Profiler::of(rank);
        let (context, nccl) =
            (fitted_bytes(rank, "cuda_context_bytes")?, communicators::at_start(rank)?);
        let step = activations::of_largest_step(rank, stage, profiler)?;
        let is_decoder = rank.deployment.role == Role::Decode;
        let memory = Memory {
            total: rank.chip().memory_bytes,
            weights: weights::weight_bytes(rank, stage),
            tables: weights::table_bytes(rank, stage),
            activations: step.transient,
            workspaces: step.kept,
            graphs: graphs::bytes(rank, stage)?,
            runtime: context + fitted_bytes(rank, "kernel_code_bytes")?,
            communicators: nccl + communicators::in_use(rank)?,
            kv_connector: if is_decoder { fitted_bytes(rank, "kv_connector_bytes")? } else { 0.0 },
            kv_budget: 0.0,
            before_start: context + if profiler.counts_nccl_start { 0.0 } else { nccl },
        };
        let derived = memory.left_for_kv(rank, profiler);
        Ok(Memory { kv_budget: rank.engine.kv_cache_memory_bytes.unwrap_or(derived), ..memory })
    }

    /// What nothing uses. It is negative if the GPU is overcommitted.
    pub fn free(&self) -> f64 {
        self.total - self.weights - self.working() - self.kv_budget
    }

    /// All but the weights and the KV cache.
    pub(super) fn working(&self) -> f64 {
        let pytorch = self.tables + self.activations + self.workspaces + self.graphs;
        pytorch + self.runtime + self.communicators + self.kv_connector
    }

    fn left_for_kv(&self, rank: &Rank, profiler: Profiler) -> f64 {
        let claimed = (self.total * rank.engine.gpu_memory_utilization).ceil();
        let margin = MARGIN_BYTES.max(MARGIN_SHARE * self.activations);
        let usable = match profiler.measures_free_memory {
            true => claimed.min(self.total - self.before_start - margin),
            false => claimed,
        };
        let uncounted = self.before_start + if profiler.counts_graphs { 0.0 } else { self.graphs };
        usable - self.weights - (self.working() - uncounted)
    }
}
