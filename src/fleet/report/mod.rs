//! Committed records become totals, totals become metrics, and metrics become text.

mod blis;
mod breakdown;
mod cost;
#[cfg(test)]
mod cost_tests;
mod decisions;
mod engines;
mod export;
mod fitness;
mod gateway;
mod history;
mod intervals;
mod json;
mod latency;
mod measure;
mod metrics;
mod metrics_file;
pub mod page;
mod provenance;
mod replay_results;
mod requests_csv;
mod rows;
mod saturation;
mod table;
#[cfg(test)]
mod tests;
mod throughput;
mod timeline;
mod totals;
mod window;

use std::io::{self, Write};
use std::sync::Arc;

pub use cost::Rental;
pub use engines::PoolFacts;
pub use export::Arrivals;
pub use fitness::Fitness;
pub use intervals::{Fate, Intervals};
pub use json::write_pretty;
pub use latency::{Buckets, Coarse, Fine, Latencies, Medium};
pub use measure::{Measure, MeasureOptions};
pub use metrics_file::write_metrics_file;
pub use provenance::Provenance;
pub use replay_results::{ReplayResult, write_replay_results};
pub use requests_csv::write_requests_csv;
pub use rows::{RowSorter, Rows};
pub use saturation::Saturation;
pub use table::{counted, printable, table};
#[cfg(test)]
pub use timeline::TimelineRow;
pub use timeline::{Timeline, TimelineWriter};
pub use totals::{Detail, Tally, Totals};

use super::processes::{InstanceSummary, Topology};
use super::scaling::Change;
use crate::warp::SimTime;

/// The version of what fleetwarp defines: `--format json`, `--run-stats` and `--requests-csv`.
pub const SCHEMA_VERSION: u32 = 1;

/// Everything that a run has to say. None of it depends on how the run was executed.
pub struct Results {
    pub deployment: Deployment,
    pub provenance: Provenance,
    pub measure: Arc<Measure>,
    pub totals: Totals,
    /// What each instance's engines had counted when the run ended.
    pub summaries: Vec<InstanceSummary>,
    /// The log of scaling and faults, which may go past the run's end.
    pub changes: Vec<Change>,
    /// Empty until the detectors have gone over the rows.
    pub saturation: saturation::Labels,
    /// Present if it was asked for.
    pub decisions: Option<crate::fleet::processes::DecisionSummary>,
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
    /// Their configuration: the name of a built-in one, or where it stands.
    pub router_config: String,
    /// Whether that was taken because the fleet names none.
    pub is_default_router: bool,
    pub model_labels: ModelLabels,
    /// It has a seat for every replica that there could ever be.
    pub topology: Topology,
    /// For each of those, whether it served at time 0.
    pub starts_ready: Vec<bool>,
    /// The times of the faults that have one, each with its target, such as `rack 3`.
    pub timed_faults: Vec<(SimTime, String)>,
    pub pools: Vec<PoolFacts>,
    /// The ids of the LoRA adapters, in the order that engines number them.
    pub adapters: Vec<String>,
}

/// What the fleet does with the traffic's `model` labels.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct ModelLabels {
    /// Those that the model serves, though they are not its own name.
    pub served: Vec<String>,
    pub unserved: Vec<String>,
}

impl Deployment {
    /// The routers, with their configuration if the fleet did not name it.
    pub fn routers_in_words(&self) -> String {
        match self.is_default_router {
            true => format!("{}, running the default {}", self.routers, self.router_config),
            false => self.routers.clone(),
        }
    }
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
