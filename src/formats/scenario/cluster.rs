//! The `cluster` block: the machines on hand.

use serde::Deserialize;

use super::reader::Reader;
use crate::base::InputError;
use crate::base::bounded::{Amount, Int, OrUnset};

/// With `MAX_GPUS_PER_NODE`, this keeps a count of GPUs inside a `u32`.
pub(super) const MAX_NODES: u32 = 1 << 20;
const MAX_GPUS_PER_NODE: u32 = 1 << 10;

/// Identical nodes, with one kind of GPU unless a pool names its own.
#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    /// The chip's name in the catalog.
    pub hardware: String,
    /// The network's name in the catalog. Only a single node may lack one.
    pub fabric: Option<String>,
    pub nodes: u32,
    pub gpus_per_node: u32,
    pub gpus_per_rack: Option<u32>,
    pub gpu_hour_usd: Option<f64>,
    /// The storage classes on hand, if the scenario lists them.
    pub storage: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ClusterKeys {
    hardware: String,
    fabric: Option<String>,
    nodes: Int<1, MAX_NODES>,
    gpus_per_node: Int<1, MAX_GPUS_PER_NODE>,
    #[serde(default)]
    gpus_per_rack: OrUnset<MAX_NODES>,
    gpu_hour_usd: Option<Amount>,
    storage: Option<Vec<String>>,
}

impl ClusterKeys {
    pub fn read(self, reader: &Reader) -> Result<Cluster, InputError> {
        if self.nodes.0 > 1 && self.fabric.is_none() {
            let problem = "a cluster of several nodes needs a network";
            return Err(reader.error("cluster.fabric", problem, "name one, such as `ib-400g`"));
        }
        if !self.gpus_per_rack.0.is_multiple_of(self.gpus_per_node.0) {
            let problem = "is not a whole number of nodes";
            let remedy = "give a multiple of `cluster.gpus_per_node`";
            return Err(reader.error("cluster.gpus_per_rack", problem, remedy));
        }
        Ok(Cluster {
            hardware: self.hardware,
            fabric: self.fabric,
            nodes: self.nodes.0,
            gpus_per_node: self.gpus_per_node.0,
            gpus_per_rack: self.gpus_per_rack.stated(),
            gpu_hour_usd: self.gpu_hour_usd.map(|price| price.0),
            storage: self.storage.unwrap_or_default(),
        })
    }
}
