//! How one GPU's memory is shared out.

use super::gib;
use crate::pricing::laws::ACTIVATION_BYTES;
use crate::pricing::rank::Rank;
use crate::spec::catalog::Attention;
use crate::spec::{InputError, Quantity};

/// Bytes of one GPU.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub total: f64,
    pub weights: f64,
    /// The peak of a step, and what a multimodal model's encoder needs.
    pub activations: f64,
    pub graphs: f64,
    pub kv_budget: f64,
    /// What vLLM allocates before it measures, and so outside the share that it claims.
    pub outside: f64,
}

impl Memory {
    pub(super) fn of(rank: &Rank, weights: f64) -> Result<Memory, InputError> {
        let graphs = format!("cudagraph_capture_bytes_{}", rank.engine.cudagraph_mode.name());
        let communicator = format!("nccl_communicator_bytes_{}rank", tabulated_ranks(rank));
        let coefficients = &rank.coefficients;
        let memory = Memory {
            total: rank.chip().memory_bytes,
            weights,
            activations: activation_bytes(rank)? + encoder_bytes(rank)?,
            graphs: coefficients.required(&graphs, Quantity::Count)?,
            kv_budget: 0.0,
            outside: coefficients.or_zero(&communicator, Quantity::Count)?
                + coefficients.or_zero("engine_workspace_bytes", Quantity::Count)?,
        };
        Ok(Memory { kv_budget: memory.left_for_kv(rank)?, ..memory })
    }

    /// What is neither weights, working memory nor KV cache.
    pub fn unclaimed(&self) -> f64 {
        self.total - self.weights - self.working() - self.kv_budget
    }

    pub(super) fn headroom_warning(&self, rank: &Rank) -> Option<String> {
        let key = match rank.engine.kv_cache_memory_bytes {
            Some(_) => "engine.kv_cache_memory_bytes",
            None => "engine.gpu_memory_utilization",
        };
        (self.unclaimed() < self.outside).then(|| {
            let (left, needed) = (gib(self.unclaimed().max(0.0)), gib(self.outside));
            let risk = "a real engine may run out of memory";
            rank.warning(key, format!("leaves {left} where CUDA and NCCL need {needed}, so {risk}"))
        })
    }

    fn working(&self) -> f64 {
        self.activations + self.graphs
    }

    fn left_for_kv(&self, rank: &Rank) -> Result<f64, InputError> {
        let engine = &rank.engine;
        let claimed = match engine.kv_cache_memory_bytes {
            Some(_) => self.total,
            None => (self.total * engine.gpu_memory_utilization).ceil(),
        };
        let free = claimed - self.weights - self.working();
        if free <= 0.0 {
            return Err(self.does_not_fit(rank, claimed));
        }
        match engine.kv_cache_memory_bytes {
            Some(stated) if stated > free => {
                let problem = format!("is {}, but the model leaves {}", gib(stated), gib(free));
                Err(rank.error("engine.kv_cache_memory_bytes", problem, "lower it"))
            }
            stated => Ok(stated.unwrap_or(free)),
        }
    }

    /// Names the key whose change is the most likely to make room.
    fn does_not_fit(&self, rank: &Rank, claimed: f64) -> InputError {
        let problem = format!(
            "`{}` does not fit: each GPU needs {} for weights and {} to work in, and may use {}",
            rank.scenario.model,
            gib(self.weights),
            gib(self.working()),
            gib(claimed),
        );
        let (key, remedy) = if self.weights + self.working() + self.outside < self.total {
            ("engine.gpu_memory_utilization", "raise it or `parallel.tp`")
        } else if self.weights < claimed && self.working() > self.weights {
            ("engine.max_num_batched_tokens", "lower it")
        } else {
            ("parallel.tp", "raise it, set `engine.quantization` or choose a larger chip")
        };
        rank.error(key, problem, remedy)
    }
}

fn activation_bytes(rank: &Rank) -> Result<f64, InputError> {
    let (graph, get) =
        (rank.graph(), |name: &str| rank.coefficients.required(name, Quantity::Count));
    let kind = if graph.has_experts() { "moe" } else { "dense" };
    let buffers = get(&format!("activation_buffer_count_{kind}_{}rank", tabulated_ranks(rank)))?;
    let width = |attention: &Attention| match attention.is_latent() {
        true => f64::from(graph.hidden_size),
        false => f64::from(attention.query_heads) * f64::from(attention.head_width),
    };
    let values = f64::from(rank.engine.max_num_batched_tokens)
        * graph.attention().map(width).fold(0.0, f64::max);
    Ok((buffers * values * ACTIVATION_BYTES).max(get("activation_scratch_floor_bytes")?))
}

fn encoder_bytes(rank: &Rank) -> Result<f64, InputError> {
    let weights = rank.graph().encoder_weights;
    if weights == 0.0 || rank.engine.language_model_only {
        return Ok(0.0);
    }
    Ok(weights * rank.coefficients.or_zero("encoder_bytes_per_weight", Quantity::Count)?)
}

/// Memory coefficients are tabulated for one, two, four and eight ranks.
fn tabulated_ranks(rank: &Rank) -> u32 {
    1 << rank.parallel.tp.min(8).ilog2()
}
