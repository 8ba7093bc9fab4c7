//! The log of scaling and fault events.

use std::fmt;
use std::iter::Sum;

use fleetwarp_warp::SimTime;
use serde::{Deserialize, Serialize};

/// One entry. `Display` gives what happened and why in a few words, without the time.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Change {
    pub time: SimTime,
    pub kind: ChangeKind,
    /// The name of its pool, unless it is a fault or a recovery, which may reach several.
    pub pool: Option<String>,
    /// How many it befell: of nodes or of router shards if it is about those, or else of instances.
    pub count: u32,
    /// The replicas that those instances make up.
    pub replicas: Vec<u32>,
    pub cause: String,
    /// The whole fleet just after it, and each pool.
    pub fleet: Census,
    pub pools: Vec<Census>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    ScaleUp,
    ScaleDown,
    Ready,
    Drained,
    NodesOrdered,
    NodesAdded,
    NodesRemoved,
    Fault,
    Recovery,
    Slowdown,
    SlowdownEnd,
    RouterFault,
    RouterRecovery,
}

/// Counts are of instances, as routers see them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Census {
    pub ready: u32,
    /// Those that wait for a node are among them.
    pub loading: u32,
    pub draining: u32,
    pub failed: u32,
    pub paid_gpus: u64,
}

impl Sum for Census {
    fn sum<I: Iterator<Item = Census>>(parts: I) -> Census {
        parts.fold(Census::default(), |sum, part| Census {
            ready: sum.ready + part.ready,
            loading: sum.loading + part.loading,
            draining: sum.draining + part.draining,
            failed: sum.failed + part.failed,
            paid_gpus: sum.paid_gpus + part.paid_gpus,
        })
    }
}

impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (noun, verb) = match self.kind {
            ChangeKind::ScaleUp => ("instance", "added"),
            ChangeKind::ScaleDown => ("instance", "removed"),
            ChangeKind::Ready => ("instance", "ready"),
            ChangeKind::Drained => ("instance", "drained"),
            ChangeKind::NodesOrdered => ("node", "ordered"),
            ChangeKind::NodesAdded => ("node", "up"),
            ChangeKind::NodesRemoved => ("node", "released"),
            ChangeKind::Fault => ("instance", "failed"),
            ChangeKind::Recovery => ("instance", "restarting"),
            ChangeKind::Slowdown => ("instance", "slowed"),
            ChangeKind::SlowdownEnd => ("instance", "no longer slowed"),
            ChangeKind::RouterFault => ("router shard", "failed"),
            ChangeKind::RouterRecovery => ("router shard", "restarting"),
        };
        write!(formatter, "{} ", self.count)?;
        if let Some(pool) = self.pool.as_ref().filter(|_| self.pools.len() > 1) {
            write!(formatter, "{pool} ")?;
        }
        let plural = if self.count == 1 { "" } else { "s" };
        write!(formatter, "{noun}{plural} {verb}: {}", self.cause)
    }
}
