//! The `cluster` block: the machines on hand.

use fleetwarp_base::InputError;
use fleetwarp_base::bounded::{Amount, Int, OrUnset};
use fleetwarp_fleet::scenario::{Cluster, Pool};
use serde::Deserialize;
use serde_yaml::Value;

use super::reader::Reader;
use crate::Catalog;

/// With `MAX_GPUS_PER_NODE`, this keeps a count of GPUs inside a `u32`.
pub(super) const MAX_NODES: u32 = 1 << 20;
const MAX_GPUS_PER_NODE: u32 = 1 << 10;
/// Joins a cluster of one node, which names no network, when it has to grow.
const USUAL_FABRIC: &str = "ib-400g";

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClusterKeys {
    pub hardware: String,
    pub fabric: Option<String>,
    pub nodes: Int<1, MAX_NODES>,
    pub gpus_per_node: Int<1, MAX_GPUS_PER_NODE>,
    #[serde(default)]
    pub gpus_per_rack: OrUnset<MAX_NODES>,
    pub gpu_hour_usd: Option<Amount>,
    pub storage: Option<Vec<String>>,
}

impl ClusterKeys {
    pub(super) fn read(&self, reader: &Reader) -> Result<Cluster, InputError> {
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
            nodes: self.nodes.0,
            gpus_per_node: self.gpus_per_node.0,
            gpus_per_rack: self.gpus_per_rack.stated(),
            fabric: self.fabric.clone(),
            is_fabric_assumed: false,
            storage: Vec::new(),
        })
    }
}

/// The nodes that a file states, each 0 where that is no count.
pub(super) struct StatedSize {
    nodes: u32,
    pool_nodes: Vec<u32>,
    lacks_fabric: bool,
}

/// Gives the documents as many nodes as a cluster may have, so that any fleet passes the checks.
pub(super) fn make_ample(
    scenario: &mut Value,
    deployment: &mut Value,
    catalog: &Catalog,
) -> StatedSize {
    let replace = |block: &mut Value, key: &str, value: Value| {
        block.as_mapping_mut().and_then(|keys| keys.insert(key.into(), value)).unwrap_or_default()
    };
    let count = |value: Value| value.as_u64().and_then(|it| it.try_into().ok()).unwrap_or(0);
    let pools = deployment.get_mut("pools").and_then(Value::as_sequence_mut);
    let pools = pools.map_or(&mut [][..], |pools| pools);
    let (lacks_fabric, shares) =
        (scenario["cluster"]["fabric"].is_null(), pools.len().max(1) as u32);
    let can_grow = !lacks_fabric || catalog.has_fabric(USUAL_FABRIC);
    let each = if can_grow { MAX_NODES / shares } else { 1 };
    let pool_nodes = pools.iter_mut().map(|pool| count(replace(pool, "nodes", each.into())));
    let mut size = StatedSize { nodes: 0, pool_nodes: pool_nodes.collect(), lacks_fabric };
    if let Some(cluster) = scenario.get_mut("cluster") {
        size.nodes = count(replace(cluster, "nodes", (each * shares).into()));
        if lacks_fabric && can_grow {
            replace(cluster, "fabric", USUAL_FABRIC.into());
        }
    }
    size
}

impl StatedSize {
    pub fn restore(&self, cluster: &mut Cluster, pools: &mut [Pool]) {
        (cluster.nodes, cluster.is_fabric_assumed) = (self.nodes, self.lacks_fabric);
        pools.iter_mut().zip(&self.pool_nodes).for_each(|(pool, nodes)| pool.nodes = *nodes);
    }
}
