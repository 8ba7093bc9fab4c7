//! What `explain` shows, in the shape of its JSON.

use fleetwarp_pricing::{
    BatchShape, Cost, Deployment, KvGroup, Memory, Method, Parallel, PrefillChunk, PricedPool,
    Setting,
};
use serde::Serialize;

#[derive(Serialize)]
pub struct Explanation {
    pub schema_version: u32,
    pub scenario: String,
    pub model: String,
    pub pools: Vec<PoolFacts>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct PoolFacts {
    pub pool: String,
    pub role: &'static str,
    pub hardware: String,
    pub gpus_per_instance: u32,
    pub parallel: Parallel,
    pub memory: MemoryFacts,
    pub memory_parts: Vec<MemoryPart>,
    pub kv_cache: CacheFacts,
    pub steps: Vec<StepFacts>,
    pub settings: Vec<Setting>,
    pub coefficients: Vec<Coefficient>,
}

/// One GPU's. The parts add up to the total.
#[derive(Serialize)]
pub struct MemoryFacts {
    pub weights_bytes: u64,
    pub activations_bytes: u64,
    pub cuda_graphs_bytes: u64,
    pub kv_cache_bytes: u64,
    pub unclaimed_bytes: u64,
    pub total_bytes: u64,
}

/// One GPU's memory in finer parts, which add up to the same total.
#[derive(Serialize)]
pub struct MemoryPart {
    pub part: &'static str,
    #[serde(skip)]
    pub label: &'static str,
    pub bytes: u64,
}

/// One data-parallel rank's. Bytes are one GPU's.
#[derive(Serialize)]
pub struct CacheFacts {
    pub capacity_tokens: u64,
    pub blocks: u32,
    pub block_size: u32,
    pub block_bytes: u64,
    /// How many requests of `max_model_len` fit at once.
    pub longest_requests: f64,
    pub layers: Vec<LayerFacts>,
}

#[derive(Serialize)]
pub struct LayerFacts {
    #[serde(flatten)]
    pub keeps: Keeps,
    pub layers: u32,
}

/// What some layers keep between them.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Keeps {
    Full { bytes_per_token: f64 },
    Window { window_tokens: u32, bytes_per_token: f64 },
    Chunk { chunk_tokens: u32, bytes_per_token: f64 },
    Recurrent { bytes_per_request: f64 },
}

/// Decodes of one context, and at most one chunk of a prompt.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Batch {
    pub decodes: u32,
    pub context_tokens: u32,
    pub prefill_tokens: u32,
    pub cached_tokens: u32,
}

#[derive(Serialize)]
pub struct StepFacts {
    #[serde(flatten)]
    pub batch: Batch,
    #[serde(flatten)]
    pub time: Times,
    /// The resource with the most time.
    pub bottleneck: &'static str,
    pub operations: Vec<Operation>,
}

#[derive(Serialize)]
pub struct Operation {
    pub operation: &'static str,
    #[serde(flatten)]
    pub time: Times,
}

#[derive(Clone, Copy, Serialize)]
pub struct Times {
    pub total_ms: f64,
    sm_ms: f64,
    hbm_ms: f64,
    nvlink_ms: f64,
    nic_ms: f64,
    host_ms: f64,
}

#[derive(Serialize)]
pub struct Coefficient {
    pub name: String,
    pub value: f64,
    pub method: Method,
}

impl PoolFacts {
    pub fn new(deployment: &Deployment, priced: &PricedPool, batches: &[Batch]) -> PoolFacts {
        let coefficient = |(name, value, method)| Coefficient { name, value, method };
        let memory_parts = MemoryPart::all(&priced.kv.memory);
        PoolFacts {
            pool: deployment.place.clone(),
            role: deployment.role.name(),
            hardware: deployment.hardware.clone(),
            gpus_per_instance: deployment.gpus(),
            parallel: deployment.parallel,
            memory: MemoryFacts::new(&memory_parts),
            memory_parts: memory_parts.into(),
            kv_cache: CacheFacts::new(priced),
            steps: batches.iter().map(|batch| StepFacts::new(priced, *batch)).collect(),
            settings: priced.engine.list(deployment),
            coefficients: priced.coefficients.iter().cloned().map(coefficient).collect(),
        }
    }
}

impl MemoryFacts {
    fn new(parts: &[MemoryPart; 10]) -> MemoryFacts {
        let all = parts.each_ref().map(|part| part.bytes);
        let [weights, tables, activations, workspaces, graphs, kv_cache, rest @ ..] = all;
        MemoryFacts {
            weights_bytes: weights + tables,
            activations_bytes: activations + workspaces,
            cuda_graphs_bytes: graphs,
            kv_cache_bytes: kv_cache,
            unclaimed_bytes: rest.iter().sum(),
            total_bytes: all.iter().sum(),
        }
    }
}

impl MemoryPart {
    fn all(memory: &Memory) -> [MemoryPart; 10] {
        // Graphs that vLLM does not count may be larger than the room that is left for them.
        let graphs = memory.graphs + memory.free().min(0.0);
        let parts = [
            ("weights", "weights", memory.weights),
            ("tables", "rotary table, unpacked weights", memory.tables),
            ("activations", "activations", memory.activations),
            ("workspaces", "kernels' workspaces", memory.workspaces),
            ("cuda_graphs", "CUDA graphs", graphs),
            ("kv_cache", "KV cache", memory.kv_budget),
            ("runtime", "CUDA context and kernels", memory.runtime),
            ("communicators", "communicators", memory.communicators),
            ("kv_connector", "KV connector", memory.kv_connector),
            ("free", "free", memory.total),
        ];
        let mut left = memory.total as u64;
        parts.map(|(part, label, bytes)| {
            let bytes = left.min(bytes as u64);
            left -= bytes;
            MemoryPart { part, label, bytes }
        })
    }
}

impl CacheFacts {
    fn new(priced: &PricedPool) -> CacheFacts {
        let kv = &priced.kv;
        let layers = kv.stores.iter().map(|store| {
            let keeps = match store.kind {
                KvGroup::Full => Keeps::Full { bytes_per_token: store.bytes },
                KvGroup::Window { tokens } => {
                    Keeps::Window { window_tokens: tokens, bytes_per_token: store.bytes }
                }
                KvGroup::Chunk { tokens } => {
                    Keeps::Chunk { chunk_tokens: tokens, bytes_per_token: store.bytes }
                }
                KvGroup::Recurrent => Keeps::Recurrent { bytes_per_request: store.bytes },
            };
            LayerFacts { keeps, layers: store.layers as u32 }
        });
        CacheFacts {
            capacity_tokens: kv.capacity_tokens,
            blocks: kv.blocks,
            block_size: priced.engine.block_size,
            block_bytes: kv.block_bytes.ceil() as u64,
            longest_requests: (kv.longest_requests * 100.0).floor() / 100.0,
            layers: layers.collect(),
        }
    }
}

impl StepFacts {
    fn new(priced: &PricedPool, batch: Batch) -> StepFacts {
        let chunk =
            [PrefillChunk { scheduled: batch.prefill_tokens, computed: batch.cached_tokens }];
        let prefills = u32::from(batch.prefill_tokens > 0);
        let breakdown = priced.steps.breakdown(&BatchShape {
            prefills: &chunk[..prefills as usize],
            sampling_prefills: prefills,
            sampling_prefill_context: (batch.prefill_tokens + batch.cached_tokens).into(),
            ..priced.steps.decodes(batch.decodes, batch.context_tokens)
        });
        let time = Times::from(breakdown.sum());
        let busiest = time.by_resource().into_iter().max_by(|a, b| a.1.total_cmp(&b.1));
        let operation = |(operation, cost): (_, Cost)| Operation { operation, time: cost.into() };
        StepFacts {
            batch,
            time,
            bottleneck: busiest.map_or("", |(resource, _)| resource),
            operations: breakdown.0.into_iter().map(operation).collect(),
        }
    }
}

impl Times {
    pub fn by_resource(&self) -> [(&'static str, f64); 5] {
        let Times { sm_ms, hbm_ms, nvlink_ms, nic_ms, host_ms, .. } = *self;
        [("sm", sm_ms), ("hbm", hbm_ms), ("nvlink", nvlink_ms), ("nic", nic_ms), ("host", host_ms)]
    }
}

impl From<Cost> for Times {
    fn from(cost: Cost) -> Times {
        let millis = |micros: f64| micros.round() / 1e3;
        Times {
            total_ms: millis(cost.total()),
            sm_ms: millis(cost.sm),
            hbm_ms: millis(cost.hbm),
            nvlink_ms: millis(cost.nvlink),
            nic_ms: millis(cost.nic),
            host_ms: millis(cost.host),
        }
    }
}
