//! Identical instances, and the nodes that they may have.

use fleetwarp_base::{InputError, Origin};
use fleetwarp_pricing::Deployment;
use fleetwarp_router::spec::Labels;

use crate::nodes::PoolNodes;
use crate::offload::OffloadSpec;

/// Every engine holds memory for the whole run, so their number needs a bound.
pub const MAX_INSTANCES: u32 = 1 << 18;

#[derive(Clone, Debug)]
pub struct Pool {
    /// As stated, or else its role, with its index if others have that role too.
    pub name: String,
    pub nodes: u32,
    /// The number of instances, each a whole data-parallel group.
    pub replicas: u32,
    /// That of each instance.
    pub deployment: Deployment,
    pub gpu_hour_usd: Option<f64>,
    pub offload: Option<OffloadSpec>,
    /// Its pods' labels, as stated.
    pub labels: Labels,
}

impl Pool {
    /// The GPUs that its instances occupy.
    pub fn gpus(&self) -> u64 {
        u64::from(self.replicas) * u64::from(self.deployment.gpus())
    }

    pub fn own_nodes(&self) -> PoolNodes {
        let Deployment { gpus_per_node, parallel, .. } = self.deployment;
        PoolNodes { count: self.nodes, gpus_per_node, parallel }
    }

    /// Fails unless its instances fit on its nodes.
    pub fn check_room(&self, origin: &Origin) -> Result<(), InputError> {
        let Pool { nodes, replicas, ref deployment, .. } = *self;
        let Deployment { ref place, gpus_per_node, parallel, .. } = *deployment;
        let (room, size, gpus) = (self.own_nodes().room(), parallel.gpus(), nodes * gpus_per_node);
        let most = MAX_INSTANCES / parallel.dp;
        let more_nodes = format!("raise `cluster.nodes` and `{place}.nodes`");
        let (key, problem, remedy) = if room == 0 {
            let problem = format!("one instance needs {size} GPUs, but the pool has {gpus}");
            ("parallel.tp", problem, format!("lower it, or {more_nodes}"))
        } else if !(1..=most).contains(&replicas) {
            (
                "replicas",
                format!("{replicas} is out of range"),
                format!("give 1 to {most} instances"),
            )
        } else if replicas > room {
            let gpus = format!("{gpus} GPUs ({nodes} x {gpus_per_node})");
            let problem =
                format!("{replicas} instances of {size} GPUs do not fit on the pool's {gpus}");
            ("replicas", problem, format!("ask for at most {room}, or {more_nodes} in {origin}"))
        } else {
            return Ok(());
        };
        Err(origin.error(&format!("{place}.{key}"), problem, remedy))
    }
}
