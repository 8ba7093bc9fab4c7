//! All that is settled before the run about how its fleet changes.

use std::ops::Range;

use fleetwarp_warp::{SimDuration, SimTime};

use super::fleet_state::FleetState;
use super::{Autoscaler, Census, Delay, DrainPolicy, ScaledObject};
use crate::faults::{Onset, Retries};

pub struct Plan {
    pub seed: u64,
    pub pools: Vec<PoolPlan>,
    /// One for each replica that there can ever be, numbered as the topology numbers its groups.
    pub slots: Vec<SlotPlan>,
    /// For each of those, whether it serves at time 0, with no command to start it.
    pub starts_ready: Vec<bool>,
    /// The nodes of each place that has room for a replica. Each slot starts in the place of its
    /// number, and the others are spare.
    pub places: Vec<Range<u32>>,
    /// For each node, whether it is up at time 0.
    pub starts_up: Vec<bool>,
    pub cells: u32,
    pub shards: u32,
    pub rules: Vec<Rule>,
    pub drain: DrainPolicy,
    pub faults: Vec<Fault>,
    pub detection_delay: SimDuration,
    /// From the failure of a node until its replicas move, or `None` if none ever does.
    pub eviction_delay: Option<SimDuration>,
    pub retries: Retries,
    /// How long a request that finds no replica is held. Zero holds none.
    pub hold: SimDuration,
    /// A request that finds no replica is retried, not rejected.
    pub has_faults: bool,
    /// Work can be lost or sent back: there are faults, or drains do not wait for it.
    pub may_lose_work: bool,
    /// Some cell may come to have no replica that answers, or a router may fail.
    pub may_lose_a_cell: bool,
    /// A rule reads the engines' running requests.
    pub reads_running: bool,
    /// A rule reads the tokens in flight.
    pub reads_tokens: bool,
}

pub struct PoolPlan {
    pub name: String,
    /// Its slots, in ascending order.
    pub replicas: Vec<u32>,
    /// Its places, in the order of their nodes.
    pub places: Vec<u32>,
    /// These describe one replica.
    pub instances: u32,
    pub engines: u32,
    pub gpus: u32,
    /// Of one engine.
    pub kv_tokens: u64,
    /// From having a node to serving, for a new replica and for one that had failed.
    pub loading: Delay,
    pub reloading: Delay,
    pub nodes: Range<u32>,
    pub gpus_per_node: u32,
    /// `None` if its nodes are always there, and only the GPUs of its replicas are paid for.
    pub node_rules: Option<NodeRules>,
    pub gpu_hour_usd: Option<f64>,
}

/// When nodes that are paid for whole come and go.
#[derive(Clone, Copy, Debug)]
pub struct NodeRules {
    /// How long a replica waits for its node before that is ordered.
    pub patience: SimDuration,
    pub provisioning: Delay,
    pub min_nodes: u32,
    /// Empty nodes go while less than this share of the pool's GPUs is in use.
    pub low_water_mark: f64,
}

/// What a replica is whenever it exists.
#[derive(Clone, Debug)]
pub struct SlotPlan {
    pub pool: u32,
    pub cell: u32,
    /// Where it runs, unless it has been evicted from there.
    pub nodes: Range<u32>,
    /// Whether it has a replica at time 0, serving or not.
    pub starts_taken: bool,
}

/// An autoscaler, and what it scales.
pub enum Rule {
    /// The pools, from the cheapest replica to the dearest.
    Analyzer { settings: Autoscaler, pools: Vec<u32> },
    /// `sources` has the pools whose instances each trigger reads.
    Hpa { object: ScaledObject, pool: u32, sources: Vec<Vec<u32>> },
}

/// Parts of the fleet that fail together, and apart from all others.
#[derive(Clone, Debug)]
pub struct Fault {
    /// Such as `rack 3`.
    pub name: String,
    /// The address of its random times.
    pub entity: u64,
    pub onset: Onset,
    pub duration: Option<SimDuration>,
    pub slowdown: Option<f64>,
    /// One of these has what it reaches. A fault of nodes reaches whichever replicas are there.
    pub replicas: Vec<u32>,
    pub places: Vec<u32>,
    pub shards: Vec<u32>,
}

impl Plan {
    /// Each pool at time 0.
    pub fn pool_censuses(&self) -> Vec<Census> {
        FleetState::new(self).censuses(self)
    }

    /// The faults that are not random, each with its time and its name.
    pub fn timed_faults(&self) -> Vec<(SimTime, String)> {
        let timed = |fault: &Fault| match fault.onset {
            Onset::At(time) => Some((time, fault.name.clone())),
            Onset::Mtbf(_) => None,
        };
        self.faults.iter().filter_map(timed).collect()
    }

    pub(super) fn pool_of(&self, replica: u32) -> &PoolPlan {
        &self.pools[self.slots[replica as usize].pool as usize]
    }
}
