//! Committed records become totals, totals become metrics, and metrics become text.

mod blis;
mod breakdown;
mod engines;
mod fitness;
mod gateway;
mod json;
mod latency;
mod measure;
mod metrics;
mod provenance;
mod rows;
mod table;
#[cfg(test)]
mod tests;
mod totals;
mod window;

use std::io::{self, Write};
use std::sync::Arc;

pub use engines::PoolFacts;
pub use fitness::Fitness;
pub use json::write_pretty;
pub use measure::{Measure, MeasureOptions};
pub use provenance::Provenance;
pub use rows::{Rows, write_metrics_file};
pub use table::{printable, table};
pub use totals::{Detail, Tally, Totals};

use crate::cluster::{InstanceSummary, Topology};
use crate::warp::SimTime;

/// The version of the JSON that fleetwarp defines: `--format json` and `--run-stats`.
pub const SCHEMA_VERSION: u32 = 1;

/// Everything that a run has to say. None of it depends on how the run was executed.
pub struct Results {
    pub deployment: Deployment,
    pub provenance: Provenance,
    pub measure: Arc<Measure>,
    pub totals: Totals,
    /// What each instance's engines had counted when the run ended.
    pub summaries: Vec<InstanceSummary>,
    pub horizon: SimTime,
    pub event_digest: u64,
}

/// What was simulated, as far as the results tell of it.
#[derive(Clone)]
pub struct Deployment {
    pub scenario: String,
    pub model: String,
    /// How the routers are laid out, in words.
    pub routers: String,
    pub topology: Topology,
    pub pools: Vec<PoolFacts>,
    /// The ids of the LoRA adapters, in the order that engines number them.
    pub adapters: Vec<String>,
}

/// How results are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Table { per_instance: bool },
    Blis,
    Json { per_instance: bool },
}

impl Layout {
    /// Whether it shows each instance's latencies.
    pub fn shows_instances(self) -> bool {
        match self {
            Layout::Table { per_instance } | Layout::Json { per_instance } => per_instance,
            Layout::Blis => true,
        }
    }

    pub fn write(self, results: &Results, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Layout::Table { per_instance } => table::write(results, per_instance, out),
            Layout::Blis => blis::write(results, out),
            Layout::Json { per_instance } => json::write(results, per_instance, out),
        }
    }
}
