//! How a fleet changes: autoscaling, nodes and faults. `docs/autoscaling.md` has the rules.
//!
//! The [`Manager`] is a journaled state machine, which is told the time and what routers have seen,
//! and answers with commands. Its `inventory` holds the state of every replica and node, `seating`
//! picks the replicas to add or remove, and `analyzer` and `hpa` decide how many.

mod analyzer;
mod change;
mod faults;
mod hpa;
mod interface;
mod inventory;
mod lifecycle;
mod manager;
mod nodes;
mod plan;
mod policy;
pub mod query;
mod rescheduling;
mod rules;
mod scaled_object;
mod seating;

pub use change::{Census, Change, ChangeKind};
pub use interface::{Command, Observation, Orders, PoolLoad, Timer};
pub use inventory::{NodeState, State};
pub use manager::Manager;
pub use plan::{Fault, NodeRules, Plan, PoolPlan, Rule, SeatPlan};
pub use policy::{
    Analyzer, Autoscaler, ClusterAutoscaler, Delay, DrainPolicy, Lifecycle, NodePool,
    SHORTEST_TICK, ScalingPolicy, TokenAnalyzer, check_tick,
};
pub use query::{Aggregate, Query, Series};
pub use scaled_object::{
    Behavior, Direction, Fallback, MetricType, ScaledObject, Select, Sleep, Step, Trigger,
};
