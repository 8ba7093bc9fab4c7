//! What fills a GPU's memory, and how many KV blocks the rest makes.

use super::rank::{ACTIVATION_BYTES, Part, Rank};
use crate::spec::catalog::{Dtype, GIB, Op};
use crate::spec::{GraphMode, InputError, Quantity};

/// Keeps an instance's count of cached tokens inside a `u32`.
const MAX_KV_TOKENS: f64 = u32::MAX as f64;

/// The bytes of one GPU that do not hold KV cache.
#[derive(Clone, Copy, Debug)]
pub(super) struct Memory {
    pub weights: f64,
    /// Activations and CUDA graphs.
    pub working: f64,
    /// What vLLM allocates before it measures, and so outside the share that it claims.
    pub outside: f64,
}

/// The KV cache of one instance.
pub(super) struct KvCache {
    /// The null block included.
    pub blocks: u32,
    /// The context limit, after an `auto` one has shrunk to fit.
    pub max_model_len: u32,
    pub warnings: Vec<String>,
}

impl Memory {
    pub fn of(rank: &Rank) -> Result<Memory, InputError> {
        let mode = match rank.engine.cudagraph_mode {
            GraphMode::None => "none",
            GraphMode::Piecewise => "piecewise",
            GraphMode::Full => "full",
            GraphMode::FullDecodeOnly => "full_decode_only",
            GraphMode::FullAndPiecewise => "full_and_piecewise",
        };
        let activations = activation_bytes(rank)?;
        let graphs = format!("cudagraph_capture_bytes_{mode}");
        let communicator = format!("nccl_communicator_bytes_{}rank", tabulated_ranks(rank));
        let coefficients = &rank.coefficients;
        Ok(Memory {
            weights: weight_bytes(rank),
            working: activations + coefficients.required(&graphs, Quantity::Count)?,
            outside: coefficients.or_zero(&communicator, Quantity::Count)?
                + coefficients.or_zero("engine_workspace_bytes", Quantity::Count)?,
        })
    }

    pub fn kv_cache(&self, rank: &Rank) -> Result<KvCache, InputError> {
        let budget = self.kv_budget(rank)?;
        let block_size = f64::from(rank.engine.block_size);
        let blocks = (budget / (block_size * rank.kv_bytes_per_token())).floor();
        if blocks * block_size > MAX_KV_TOKENS {
            let problem = format!("the KV cache would hold over {MAX_KV_TOKENS} tokens");
            let remedy = "set a smaller budget, or check the sizes of the chip and the model";
            return Err(rank.error("engine.kv_cache_memory_bytes", problem, remedy));
        }
        let blocks = blocks as u32;
        let max_model_len = context_limit(rank, blocks.saturating_sub(1) * rank.engine.block_size)?;
        let warnings = [self.headroom_warning(rank, budget), context_warning(rank, max_model_len)];
        Ok(KvCache { blocks, max_model_len, warnings: warnings.into_iter().flatten().collect() })
    }

    fn kv_budget(&self, rank: &Rank) -> Result<f64, InputError> {
        let (engine, total) = (&rank.engine, rank.platform.chip.memory_bytes);
        let claimed = match engine.kv_cache_memory_bytes {
            Some(_) => total,
            None => (total * engine.gpu_memory_utilization).ceil(),
        };
        let free = claimed - self.weights - self.working;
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
            gib(self.working),
            gib(claimed),
        );
        let total = rank.platform.chip.memory_bytes;
        let (key, remedy) = if self.weights + self.working + self.outside < total {
            ("engine.gpu_memory_utilization", "raise it or `parallel.tp`")
        } else if self.weights < claimed && self.working > self.weights {
            ("engine.max_num_batched_tokens", "lower it")
        } else {
            ("parallel.tp", "raise it, set `engine.quantization` or choose a larger chip")
        };
        rank.error(key, problem, remedy)
    }

    fn headroom_warning(&self, rank: &Rank, kv_budget: f64) -> Option<String> {
        let left = rank.platform.chip.memory_bytes - self.weights - self.working - kv_budget;
        let key = match rank.engine.kv_cache_memory_bytes {
            Some(_) => "engine.kv_cache_memory_bytes",
            None => "engine.gpu_memory_utilization",
        };
        (left < self.outside).then(|| {
            let (left, needed) = (gib(left.max(0.0)), gib(self.outside));
            let risk = "a real engine may run out of memory";
            rank.warning(key, format!("leaves {left} where CUDA and NCCL need {needed}, so {risk}"))
        })
    }
}

fn weight_bytes(rank: &Rank) -> f64 {
    let graph = &rank.platform.graph;
    let mut bytes = 0.0;
    for part in [Part::Layers, Part::Head] {
        for (count, node) in rank.nodes(part) {
            if let Op::Gemm(gemm) = node.op {
                let (weights, format) = rank.weights(part, node, gemm);
                bytes += count * weights * format.bytes;
            }
        }
    }
    if !graph.tied_embeddings {
        // The embedding table is never quantised.
        let value_bytes = if graph.weights.dtype == Dtype::Fp32 { 4.0 } else { 2.0 };
        let values = f64::from(graph.vocab_size) * f64::from(graph.hidden_size);
        bytes += values * value_bytes / f64::from(rank.pool.tp);
    }
    bytes
}

fn activation_bytes(rank: &Rank) -> Result<f64, InputError> {
    let get = |name: &str| rank.coefficients.required(name, Quantity::Count);
    let buffers = get(&format!("activation_buffer_count_dense_{}rank", tabulated_ranks(rank)))?;
    let widths = rank.platform.graph.layer_nodes().filter_map(|(_, node)| match node.op {
        Op::Attention(heads) => Some(f64::from(heads.query_heads) * f64::from(heads.head_width)),
        _ => None,
    });
    let values = f64::from(rank.engine.max_num_batched_tokens) * widths.fold(0.0, f64::max);
    Ok((buffers * values * ACTIVATION_BYTES).max(get("activation_scratch_floor_bytes")?))
}

/// Memory coefficients are tabulated for up to eight ranks.
fn tabulated_ranks(rank: &Rank) -> u32 {
    rank.pool.tp.min(8)
}

/// vLLM starts only if the `capacity`, in tokens, holds one request of the longest kind.
fn context_limit(rank: &Rank, capacity: u32) -> Result<u32, InputError> {
    let wanted = rank.engine.max_model_len;
    if wanted <= capacity || (rank.engine.max_model_len_is_auto && capacity > 0) {
        return Ok(wanted.min(capacity));
    }
    let problem =
        format!("the KV cache holds {capacity} tokens, but one request may need {wanted}");
    let remedy =
        "lower it, set it to `auto`, or give the cache more memory with a wider `parallel.tp`";
    Err(rank.error("engine.max_model_len", problem, remedy))
}

fn context_warning(rank: &Rank, limit: u32) -> Option<String> {
    let warning = match rank.platform.graph.context_window {
        _ if limit < rank.engine.max_model_len => {
            format!("taken as {limit}, all that the KV cache holds")
        }
        Some(window) if limit > window => {
            format!("is above the model's context window of {window}")
        }
        _ => return None,
    };
    Some(rank.warning("engine.max_model_len", warning))
}

fn gib(bytes: f64) -> String {
    format!("{:.1} GiB", bytes / GIB)
}
