//! Chooses a run's traffic, where some flags mean one thing for a trace and another without.

use clap::builder::Resettable;

use super::TrafficFlags;
use super::replay::ReplayFlags;
use crate::run::{SyntheticFlags, Traffic};
use crate::spec::InputError;

/// The traffic of `replay`.
#[derive(clap::Args)]
pub struct RecordedTrafficFlags {
    #[command(flatten)]
    replay: ReplayFlags,
    /// A closed loop's pause between a reply and the next round [default: as recorded]
    #[arg(long, value_name = "MS", help_heading = "Trace")]
    think_time_ms: Option<u32>,
}

/// The traffic of a command that takes the flags of `run` or those of `replay`.
#[derive(clap::Args)]
#[command(mut_arg("think_time_ms", |flag| flag.requires(Resettable::Reset)))]
pub struct AnyTrafficFlags {
    #[command(flatten)]
    synthetic: TrafficFlags,
    #[command(flatten)]
    replay: ReplayFlags,
}

impl RecordedTrafficFlags {
    pub fn traffic(self) -> Result<Traffic, InputError> {
        let options = self.replay.options(self.think_time_ms)?;
        Ok(Traffic::Trace(Box::new(options.ok_or_else(no_trace)?)))
    }
}

impl AnyTrafficFlags {
    pub fn traffic(self) -> Result<Traffic, InputError> {
        let think_time_ms = self.synthetic.think_time_ms;
        let synthetic = SyntheticFlags::from(self.synthetic);
        if self.replay == ReplayFlags::default() {
            if think_time_ms.is_some() && synthetic.users.is_none() {
                let remedy = "pass --concurrency or --trace";
                return Err(InputError::new("--think-time-ms", "", "is for closed loops", remedy));
            }
            return Ok(Traffic::Synthetic(synthetic));
        }
        if synthetic != SyntheticFlags::default() {
            let problem = "cannot be combined with the flags of synthetic traffic";
            return Err(InputError::new("--trace", "", problem, "leave out one or the other"));
        }
        RecordedTrafficFlags { replay: self.replay, think_time_ms }.traffic()
    }
}

fn no_trace() -> InputError {
    InputError::new("--trace", "", "is missing", "name the trace to replay")
}
