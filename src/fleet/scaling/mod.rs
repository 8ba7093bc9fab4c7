//! How a fleet changes: autoscaling, nodes and faults. `docs/reference/autoscaling.md` has the
//! rules.
//!
//! The [`Manager`] is a journaled state machine, which is told the time and what routers have seen,
//! and answers with commands. Its `fleet_state` holds the state of every replica and node,
//! `selection` picks the replicas to add or remove, and `analyzer` and `hpa` decide how many.

mod analyzer;
mod change;
mod faults;
mod fleet_state;
mod hpa;
mod interface;
mod lifecycle;
mod manager;
mod nodes;
mod plan;
mod policy;
pub mod query;
mod rescheduling;
mod rules;
mod scaled_object;
mod selection;

pub use change::{Census, Change, ChangeKind};
pub use fleet_state::{NodeState, State};
pub use interface::{Command, Observation, Orders, PoolLoad};
pub use manager::Manager;
pub use plan::{Fault, NodeRules, Plan, PoolPlan, Rule, SlotPlan};
pub use policy::{
    Analyzer, Autoscaler, ClusterAutoscaler, Delay, DrainPolicy, Lifecycle, NodePool,
    SHORTEST_TICK, ScalingPolicy, TokenAnalyzer, check_tick,
};
pub use query::{Aggregate, Query, Series};
pub use scaled_object::{
    Behavior, Direction, Fallback, MetricType, ScaledObject, Select, Sleep, Step, Trigger,
};
