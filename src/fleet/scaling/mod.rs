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
mod metrics;
mod nodes;
mod plan;
mod rescheduling;
mod rules;
mod seating;
#[cfg(test)]
mod tests;

pub use change::{Census, Change, ChangeKind};
pub use interface::{Command, Observation, Orders, PoolLoad, Timer};
pub use manager::Manager;
pub use plan::{Fault, NodeRules, Plan, PoolPlan, Rule, SeatPlan};
