//! What KEDA's ScaledObject, or a plain HPA, asks for.

use fleetwarp_warp::SimDuration;
use serde::Deserialize;

use super::Query;

#[derive(Clone, Debug)]
pub struct ScaledObject {
    /// Its file and its name, for messages.
    pub origin: String,
    /// The name of the workload that it scales.
    pub target: String,
    /// The bounds of its HPA, which never goes below one replica.
    pub min_replicas: u32,
    pub max_replicas: u32,
    /// Present if KEDA removes every replica while no trigger is active.
    pub sleep: Option<Sleep>,
    pub fallback: Option<Fallback>,
    pub behavior: Option<Behavior>,
    pub triggers: Vec<Trigger>,
}

#[derive(Clone, Copy, Debug)]
pub struct Sleep {
    pub polling_interval: SimDuration,
    /// From the last poll that found a trigger active, or from the start if none has.
    pub cooldown: SimDuration,
    pub initial_cooldown: SimDuration,
}

/// What a trigger asks for once its query has failed more than `failure_threshold` times in a row.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Fallback {
    pub failure_threshold: u32,
    replicas: u32,
    #[serde(default)]
    behavior: FallbackBehavior,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
enum FallbackBehavior {
    #[default]
    Static,
    CurrentReplicas,
    CurrentReplicasIfHigher,
    CurrentReplicasIfLower,
}

impl Fallback {
    pub fn replicas(&self, current: u32) -> u32 {
        match self.behavior {
            FallbackBehavior::Static => self.replicas,
            FallbackBehavior::CurrentReplicas => current,
            FallbackBehavior::CurrentReplicasIfHigher => self.replicas.max(current),
            FallbackBehavior::CurrentReplicasIfLower => self.replicas.min(current),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Trigger {
    pub query: Query,
    pub metric_type: MetricType,
    pub threshold: f64,
    pub activation_threshold: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum MetricType {
    /// The threshold is for one replica's share of the value.
    #[default]
    AverageValue,
    Value,
    /// An HPA's `Pods` metric: the threshold is for the mean over the replicas that report it.
    #[serde(skip)]
    Pods,
}

#[derive(Clone, Debug)]
pub struct Behavior {
    pub up: Direction,
    pub down: Direction,
}

/// The rules for growing, or those for shrinking.
#[derive(Clone, Debug)]
pub struct Direction {
    pub window: SimDuration,
    pub select: Select,
    /// The most that the count may change in each period. There is at least one.
    pub limits: Vec<(Step, SimDuration)>,
    /// A ratio this near 1 asks for no change.
    pub tolerance: f64,
}

/// Which limit holds, by the change that it allows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Select {
    #[default]
    Max,
    Min,
    Disabled,
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    Pods(u32),
    Percent(u32),
}

impl Direction {
    pub const TOLERANCE: f64 = 0.1;
}
