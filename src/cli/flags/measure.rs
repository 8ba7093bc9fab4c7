//! What a run's figures cover, and what they are judged by.

use fleetwarp_fleet::report::{Fitness, MeasureOptions};
use fleetwarp_warp::SimDuration;

use super::{TargetFlags, duration};

#[derive(clap::Args)]
#[command(next_help_heading = "Measurement")]
pub struct MeasureFlags {
    /// Leave this much of the run's start, and the requests that arrive in it, out of the figures
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    warmup: Option<SimDuration>,
    #[command(flatten)]
    targets: TargetFlags,
    /// Add a fitness score, such as throughput:0.5,p99_ttft:0.5
    #[arg(long, value_name = "KEY:WEIGHT,...")]
    fitness_weights: Option<Fitness>,
}

impl From<MeasureFlags> for MeasureOptions {
    fn from(flags: MeasureFlags) -> MeasureOptions {
        MeasureOptions {
            warmup: flags.warmup.unwrap_or_default(),
            targets: flags.targets.into(),
            fitness: flags.fitness_weights,
        }
    }
}
