//! One GPU's share of a deployment, from which every law takes its constants.

use std::fmt::Display;

use crate::spec::catalog::{Attention, Gemm, Node, Op, Platform, WeightFormat};
use crate::spec::{
    Catalog, Coefficients, EngineSettings, InputError, KvFormat, Pool, Quantity, Registry, Scenario,
};

/// Bytes in one value of an activation.
pub(super) const ACTIVATION_BYTES: f64 = 2.0;

pub(super) struct Rank<'a> {
    pub scenario: &'a Scenario,
    pub pool: &'a Pool,
    pub platform: Platform,
    pub engine: EngineSettings,
    pub coefficients: Coefficients<'a>,
}

/// The two parts of a forward pass, which see different numbers of rows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    /// One row for each token.
    Layers,
    /// One row for each token that is sampled from.
    Head,
}

impl<'a> Rank<'a> {
    pub fn new(
        scenario: &'a Scenario,
        pool: &'a Pool,
        catalog: &Catalog,
        registry: &Registry,
    ) -> Result<Rank<'a>, InputError> {
        let platform = catalog.platform(scenario)?;
        let engine = EngineSettings::resolve(scenario, pool, &platform)?;
        let coefficients = registry.coefficients(scenario, pool)?;
        let rank = Rank { scenario, pool, platform, engine, coefficients };
        rank.check_heads()?;
        Ok(rank)
    }

    /// The nodes of `part` that exist in this layout, each with the times that a step runs it.
    pub fn nodes(&self, part: Part) -> Vec<(f64, &Node)> {
        let graph = &self.platform.graph;
        let mut nodes: Vec<_> = match part {
            Part::Layers => graph.layer_nodes().collect(),
            Part::Head => graph.head.iter().map(|node| (1.0, node)).collect(),
        };
        nodes.retain(|(_, node)| node.exists(self.pool.tp));
        nodes
    }

    /// This rank's heads of each attention node, with the times that a step runs it.
    pub fn attention(&self) -> impl Iterator<Item = (f64, Attention)> {
        self.nodes(Part::Layers).into_iter().filter_map(|(count, node)| {
            let Op::Attention(whole) = node.op else { return None };
            let query_heads = whole.query_heads / self.shards(node);
            let kv_heads = (whole.kv_heads / self.shards(node)).max(1);
            Some((count, Attention { query_heads, kv_heads, ..whole }))
        })
    }

    /// The number of ranks that divide the work of `node`.
    pub fn shards(&self, node: &Node) -> u32 {
        if node.replicated { 1 } else { self.pool.tp }
    }

    /// This rank's number of a GEMM's weights, and their format. vLLM's quantisation leaves the
    /// head as the checkpoint has it.
    pub fn weights(&self, part: Part, node: &Node, gemm: Gemm) -> (f64, WeightFormat) {
        let count = f64::from(gemm.n) * f64::from(gemm.k) / f64::from(self.shards(node));
        let format = match part {
            Part::Layers => self.served_format(),
            Part::Head => self.platform.graph.weights,
        };
        (count, gemm.weights.unwrap_or(format))
    }

    /// The format of the layers' weights, unless a node states its own.
    pub fn served_format(&self) -> WeightFormat {
        let stored = self.platform.graph.weights;
        self.engine.quantization.filter(|served| served.dtype != stored.dtype).unwrap_or(stored)
    }

    /// The bytes that one token adds to this rank's KV cache, over all layers.
    pub fn kv_bytes_per_token(&self) -> f64 {
        let value_bytes = match self.engine.kv_cache_dtype {
            KvFormat::Bf16 => 2.0,
            KvFormat::Fp8 => 1.0,
        };
        let values =
            |heads: Attention| 2.0 * f64::from(heads.kv_heads) * f64::from(heads.head_width);
        self.attention().map(|(count, heads)| count * values(heads) * value_bytes).sum()
    }

    /// The bytes a microsecond that kernels get from the GPU's memory.
    pub fn memory_rate(&self) -> Result<f64, InputError> {
        let derate = self.coefficients.required("hbm_derate", Quantity::Efficiency)?;
        Ok(self.platform.chip.memory_rate * derate)
    }

    /// An error about `key`, a path within the pool.
    pub fn error(&self, key: &str, problem: impl Display, remedy: impl Display) -> InputError {
        self.scenario.error(&format!("{}.{key}", self.pool.place), problem, remedy)
    }

    /// A warning about `key`, a path within the pool.
    pub fn warning(&self, key: &str, warning: impl Display) -> String {
        format!("{}: {}.{key}: {warning}", self.scenario.origin, self.pool.place)
    }

    /// vLLM splits heads evenly or does not start.
    fn check_heads(&self) -> Result<(), InputError> {
        for (_, node) in self.nodes(Part::Layers) {
            let Op::Attention(heads) = node.op else { continue };
            let (queries, kvs, tp) = (heads.query_heads, heads.kv_heads, self.shards(node));
            let kvs_fit =
                kvs.is_multiple_of(tp) || (heads.copies_kv_heads && tp.is_multiple_of(kvs));
            if !queries.is_multiple_of(tp) || !kvs_fit {
                let problem = format!("{tp} ranks cannot share {queries} query and {kvs} KV heads");
                return Err(self.error("parallel.tp", problem, "choose a width that divides both"));
            }
        }
        Ok(())
    }
}
