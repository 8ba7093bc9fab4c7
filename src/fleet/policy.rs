//! How engines order their requests, and how the fleet scales, as BLIS's policy file states them.

use std::collections::BTreeMap;

use fleetwarp_engine::{Preemption, Scheduler};

use super::scaling::ScalingPolicy;

#[derive(Clone, Debug, Default)]
pub struct PolicySpec {
    pub origin: String,
    pub scaling: ScalingPolicy,
    pub scheduler: Option<Scheduler>,
    pub preemption: Option<Preemption>,
    /// By SLO class. Higher is more urgent.
    pub priorities: BTreeMap<String, i16>,
    pub warnings: Vec<String>,
}
