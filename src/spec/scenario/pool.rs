//! The `pools` list: identical instances, and how each is laid out over GPUs.

use serde::Deserialize;

use super::cluster::{Cluster, MAX_NODES};
use super::engine_keys::{EngineKeys, StatedEngine};
use super::parallel::Parallel;
use super::reader::Reader;
use super::unmodelled::refusal;
use crate::spec::InputError;
use crate::spec::bounded::Int;

/// Every instance holds memory for the whole run, so their number needs a bound.
pub(super) const MAX_INSTANCES: u32 = 1 << 18;

/// Identical instances that each prefill and decode.
#[derive(Clone, Debug, PartialEq)]
pub struct Pool {
    /// The pool's key path, for messages.
    pub place: String,
    /// The number of instances. They fit on the pool's GPUs.
    pub replicas: u32,
    pub parallel: Parallel,
    pub(super) engine: StatedEngine,
}

impl Pool {
    /// The GPUs that one instance occupies.
    pub fn gpus_per_instance(&self) -> u32 {
        self.parallel.gpus()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PoolKeys {
    role: Role,
    nodes: Int<1, MAX_NODES>,
    replicas: Option<Int<1, MAX_INSTANCES>>,
    parallel: Parallel,
    engine: Option<EngineKeys>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    Colocated,
    Prefill,
    Decode,
}

pub(super) fn read(
    reader: &mut Reader,
    pools: Vec<PoolKeys>,
    cluster: &Cluster,
    num_instances: Option<u32>,
) -> Result<Vec<Pool>, InputError> {
    let one_pool = "give one pool, with `role: colocated`";
    if let Some(index) = pools.iter().position(|pool| pool.role != Role::Colocated) {
        let place = format!("pools[{index}].role");
        return Err(refusal(reader, &place, "prefill/decode disaggregation", one_pool));
    }
    match <[PoolKeys; 1]>::try_from(pools) {
        Ok([pool]) => Ok(vec![pool.read(reader, "pools[0]", cluster, num_instances)?]),
        Err(pools) if pools.is_empty() => Err(reader.error("pools", "is empty", one_pool)),
        Err(_) => Err(refusal(reader, "pools", "more than one pool", one_pool)),
    }
}

impl PoolKeys {
    fn read(
        self,
        reader: &mut Reader,
        place: &str,
        cluster: &Cluster,
        num_instances: Option<u32>,
    ) -> Result<Pool, InputError> {
        self.parallel.check(reader, place, cluster.gpus_per_node)?;
        if self.nodes.0 != cluster.nodes {
            let problem = format!("is {}, but `cluster.nodes` is {}", self.nodes.0, cluster.nodes);
            return Err(reader.error(&format!("{place}.nodes"), problem, "make the two equal"));
        }
        Ok(Pool {
            place: place.to_owned(),
            replicas: self.replicas(reader, place, cluster, num_instances)?,
            parallel: self.parallel,
            engine: self.engine.unwrap_or_default().read(reader, &format!("{place}.engine."))?,
        })
    }

    fn replicas(
        &self,
        reader: &Reader,
        place: &str,
        cluster: &Cluster,
        num_instances: Option<u32>,
    ) -> Result<u32, InputError> {
        let (nodes, size, per_node) = (self.nodes.0, self.parallel.gpus(), cluster.gpus_per_node);
        // An instance that fits on a node is never split across two.
        let room = match self.parallel.nodes_spanned(per_node) {
            1 => nodes * (per_node / size),
            spanned => nodes / spanned,
        };
        let more_nodes = format!("raise `cluster.nodes` and `{place}.nodes`");
        if room == 0 {
            let problem =
                format!("one instance needs {size} GPUs, but the pool has {}", nodes * per_node);
            let remedy = format!("lower it, or {more_nodes}");
            return Err(reader.error(&format!("{place}.parallel.tp"), problem, remedy));
        }
        let wanted = num_instances.or(self.replicas.map(|replicas| replicas.0)).unwrap_or(1);
        let (problem, remedy) = if !(1..=MAX_INSTANCES).contains(&wanted) {
            (format!("{wanted} is out of range"), format!("give 1 to {MAX_INSTANCES} instances"))
        } else if wanted > room {
            let gpus = format!("{} GPUs ({nodes} x {per_node})", nodes * per_node);
            let problem =
                format!("{wanted} instances of {size} GPUs do not fit on the pool's {gpus}");
            (problem, format!("ask for at most {room}, or {more_nodes} in {}", reader.origin))
        } else {
            return Ok(wanted);
        };
        Err(match num_instances {
            Some(_) => InputError::new("--num-instances", "", problem, remedy),
            None => reader.error(&format!("{place}.replicas"), problem, remedy),
        })
    }
}
