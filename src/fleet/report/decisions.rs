//! The summary of a decision trace, in each layout.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Map, Value};

use super::Results;
use crate::fleet::processes::DecisionSummary;

#[derive(Serialize)]
pub(super) struct TraceSummary {
    total_decisions: u64,
    admitted: u64,
    rejected: u64,
    unique_targets: usize,
    target_distribution: Map<String, Value>,
    mean_regret: f64,
    max_regret: f64,
}

impl Results {
    pub(super) fn trace_summary(&self) -> Option<TraceSummary> {
        self.decisions.as_ref().map(TraceSummary::of)
    }
}

impl TraceSummary {
    fn of(summary: &DecisionSummary) -> TraceSummary {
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

    pub fn write_blis(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "=== Trace Summary ===")?;
        writeln!(out, "Total Decisions: {}", self.total_decisions)?;
        writeln!(out, "  Admitted: {}\n  Rejected: {}", self.admitted, self.rejected)?;
        writeln!(out, "Unique Targets: {}", self.unique_targets)?;
        if !self.target_distribution.is_empty() {
            writeln!(out, "Target Distribution:")?;
        }
        for (instance, count) in &self.target_distribution {
            writeln!(out, "  {instance}: {count}")?;
        }
        writeln!(out, "Mean Regret: {:.6}\nMax Regret: {:.6}", self.mean_regret, self.max_regret)
    }

    /// A label and a value for the table.
    pub fn line(self) -> (&'static str, String) {
        let TraceSummary { admitted, rejected, unique_targets, mean_regret, max_regret, .. } = self;
        let counts = format!("{admitted} admitted, {rejected} rejected, {unique_targets} targets");
        ("Decisions", format!("{counts}; regret mean {mean_regret:.6}, max {max_regret:.6}"))
    }
}
