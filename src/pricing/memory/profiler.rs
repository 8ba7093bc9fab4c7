//! How each release of vLLM finds out what memory is left for the KV cache.
//!
//! It loads the weights, runs its largest step on dummy input, samples from it, and takes what that
//! used from the share that it may claim (`determine_available_memory` in `v1/worker/gpu_worker.py`).

use crate::rank::Rank;

/// The first minor release in which an architecture gets the second model runner, where that is
/// before others of its kind do (`DEFAULT_V2_MODEL_RUNNER_ARCHITECTURES` in `config/vllm.py`).
const EARLY_SECOND_RUNNER: [(&str, u32); 8] = [
    ("Qwen3ForCausalLM", 22),
    ("LlamaForCausalLM", 23),
    ("MistralForCausalLM", 23),
    ("DeepseekV2ForCausalLM", 24),
    ("GraniteMoeForCausalLM", 24),
    ("Qwen2MoeForCausalLM", 24),
    ("KimiK3ForConditionalGeneration", 27),
    ("DeepseekV4ForCausalLM", 28),
];

#[derive(Clone, Copy, Debug)]
pub(super) struct Profiler {
    /// The bytes that the dummy sampler holds at its peak, for each logit.
    pub logit_bytes: f64,
    /// Whether CUDA graphs come out of the claimed share, and not out of the rest of the GPU.
    pub counts_graphs: bool,
    /// The same for what NCCL allocates as it starts.
    pub counts_nccl_start: bool,
    /// Whether the cache takes what is free after a warm-up, so that a share of 1 is safe.
    pub measures_free_memory: bool,
}

impl Profiler {
    pub fn of(rank: &Rank) -> Profiler {
        let second_runner = has_second_runner(rank);
        let measures_free_memory = rank.engine.enable_extensible_kv_cache;
        Profiler {
            logit_bytes: logit_bytes(rank, second_runner && !measures_free_memory),
            // Builds that call themselves 0.19.2 are those that led up to 0.20.
            counts_graphs: match second_runner {
                true => rank.is_from(29),
                false => rank.deployment.release.is_at_least([0, 19, 2]),
            },
            counts_nccl_start: !rank.is_from(11),
            measures_free_memory,
        }
    }
}

/// Logits have two bytes, and the sampler's working copies four (`v1/sample/ops/topk_topp_sampler.py`).
fn logit_bytes(rank: &Rank, skips_top_k: bool) -> f64 {
    // Tensor-parallel ranks gather their shards, and then copy them into order.
    let gathered = if rank.parallel.tp > 1 { 4.0 + 2.0 / f64::from(rank.parallel.tp) } else { 2.0 };
    match skips_top_k {
        true if rank.is_from(27) => gathered,
        true => 6.0,
        // The copy, the probabilities, the noise, and a little for the top-k kernel's rows.
        false if rank.is_from(17) => 14.5,
        // Top-p sorts whole rows, with 64-bit indexes and as much scratch space again.
        false => 38.0,
    }
}

fn has_second_runner(rank: &Rank) -> bool {
    let graph = rank.graph();
    let is_early = |(name, minor): &(&str, u32)| {
        graph.architecture.as_deref() == Some(name) && rank.is_from(*minor)
    };
    let is_plain = !graph.has_experts() && !graph.is_recurrent();
    rank.is_from(if is_plain { 25 } else { 29 }) || EARLY_SECOND_RUNNER.iter().any(is_early)
}
