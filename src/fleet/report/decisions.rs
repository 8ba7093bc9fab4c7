//! The summary of a decision trace.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::processes::DecisionSummary;

#[derive(Serialize)]
pub struct TraceSummary {
    pub total_decisions: u64,
    pub admitted: u64,
    pub rejected: u64,
    pub unique_targets: usize,
    pub target_distribution: Map<String, Value>,
    pub mean_regret: f64,
    pub max_regret: f64,
}

impl TraceSummary {
    pub(super) fn of(summary: &DecisionSummary) -> TraceSummary {
        let DecisionSummary { counts, targets } = summary;
        let target =
            |(instance, &count): (&u32, &u64)| (format!("instance_{instance}"), count.into());
        TraceSummary {
            total_decisions: counts.routed + counts.unplaced + counts.rejected,
            admitted: counts.routed + counts.unplaced,
            rejected: counts.rejected,
            unique_targets: targets.len(),
            target_distribution: targets.iter().map(target).collect(),
            mean_regret: counts.total_regret / counts.routed.max(1) as f64,
            max_regret: counts.max_regret,
        }
    }
}
