//! A pool's `parallel` block: how one instance is laid out over GPUs.

use fleetwarp_base::bounded::{Int, OrUnset};
use serde::{Deserialize, Serialize};

pub const MAX_RANKS: u32 = 1 << 12;

/// The width of each kind of parallelism, which is 1 when it is off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(from = "ParallelKeys")]
pub struct Parallel {
    pub tp: u32,
    pub pp: u32,
    pub dp: u32,
    /// Prefill context parallelism, which adds GPUs.
    pub pcp: u32,
    /// Decode context parallelism, which spreads the KV cache over GPUs that are there already.
    pub dcp: u32,
    pub expert_parallel: bool,
    /// The data-parallel ranks on one node, if not as many as fit.
    #[serde(skip_serializing)]
    pub dp_local: Option<u32>,
    #[serde(skip_serializing)]
    pub balancing: Option<Balancing>,
}

/// Who spreads requests over the data-parallel ranks, and so what a router sees as one endpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Balancing {
    /// vLLM does, and a router sees the whole group.
    Internal,
    /// A router picks the node, and vLLM one of its ranks.
    Hybrid,
    /// A router picks the rank.
    External,
}

impl Balancing {
    pub fn parse(name: &str) -> Result<Balancing, serde::de::value::Error> {
        Balancing::deserialize(serde::de::value::StrDeserializer::new(name))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ParallelKeys {
    tp: Int<1, MAX_RANKS>,
    #[serde(default)]
    pp: Int<1, MAX_RANKS>,
    #[serde(default)]
    dp: Int<1, MAX_RANKS>,
    #[serde(default)]
    dp_local: OrUnset<MAX_RANKS>,
    #[serde(default)]
    pcp: OrUnset<MAX_RANKS>,
    #[serde(default)]
    dcp: OrUnset<MAX_RANKS>,
    enable_expert_parallel: Option<bool>,
    data_parallel_load_balancing: Option<Balancing>,
}

impl From<ParallelKeys> for Parallel {
    fn from(keys: ParallelKeys) -> Parallel {
        Parallel {
            tp: keys.tp.0,
            pp: keys.pp.0,
            dp: keys.dp.0,
            pcp: keys.pcp.0.max(1),
            dcp: keys.dcp.0.max(1),
            expert_parallel: keys.enable_expert_parallel == Some(true),
            dp_local: keys.dp_local.stated(),
            balancing: keys.data_parallel_load_balancing,
        }
    }
}

impl Parallel {
    /// One GPU.
    pub const SINGLE: Parallel = Parallel {
        tp: 1,
        pp: 1,
        dp: 1,
        pcp: 1,
        dcp: 1,
        expert_parallel: false,
        dp_local: None,
        balancing: None,
    };

    /// The GPUs behind one scheduler, which is one data-parallel rank.
    pub fn gpus_per_rank(&self) -> u32 {
        self.tp * self.pp * self.pcp
    }

    pub fn gpus(&self) -> u32 {
        self.gpus_per_rank() * self.dp
    }

    /// The GPUs that share one layer's experts, whole or in slices.
    pub fn expert_gpus(&self) -> u32 {
        self.tp * self.pcp * self.dp
    }

    /// The GPUs among which whole experts are dealt out.
    pub fn ep(&self) -> u32 {
        if self.expert_parallel { self.expert_gpus() } else { 1 }
    }

    /// The nodes that one instance reaches into.
    pub fn nodes_spanned(&self, gpus_per_node: u32) -> u32 {
        let spread = self.dp_local.map_or(1, |local| self.dp.div_ceil(local));
        self.gpus().div_ceil(gpus_per_node).max(spread)
    }
}
