//! How a fleet changes during a run.

use std::path::PathBuf;

use fleetwarp_formats::scenario::Sources;
use fleetwarp_warp::SimDuration;

#[derive(clap::Args)]
#[command(next_help_heading = "Autoscaling and faults")]
pub struct ChangeFlags {
    /// KEDA ScaledObjects or HPAs that scale the pools; may be repeated [default: the scenario's]
    #[arg(long, value_name = "FILE")]
    scaled_object: Vec<PathBuf>,
    /// The period of BLIS's autoscaler; 0 turns it off [default: that of --policy-config]
    #[arg(long, value_name = "US")]
    model_autoscaler_interval_us: Option<u64>,
    /// Instances, nodes, racks and router shards that fail or run slow [default: the scenario's]
    #[arg(long, value_name = "FILE")]
    faults: Option<PathBuf>,
}

impl ChangeFlags {
    pub fn apply(self, Sources { changes, .. }: &mut Sources) {
        changes.scaled_objects = self.scaled_object;
        changes.autoscaler_interval =
            self.model_autoscaler_interval_us.map(SimDuration::from_micros);
        changes.faults = self.faults;
    }
}
