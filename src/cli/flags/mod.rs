//! The flags that `run`, `replay` and `verify` share, one file for each heading of `--help`.

mod agentic;
mod changes;
mod decisions;
mod engine;
mod execution;
mod fleet;
mod measure;
mod replay;
mod requests;
mod results;
mod router;
mod scheduling;
mod source;
mod speculation;
mod targets;
mod traffic;

pub use execution::{ExecutionFlags, MAX_THREADS};
pub use fleet::{FleetFlags, LibraryFlags, ScenarioFlags, edit};
pub use requests::RequestFlags;
pub use results::ResultFlags;
pub use source::{AnyTrafficFlags, RecordedTrafficFlags};
pub use targets::TargetFlags;
pub use traffic::TrafficFlags;

use crate::base::duration;
use crate::warp::SimDuration;

pub fn duration(text: &str) -> Result<SimDuration, String> {
    duration::parse(text).ok_or_else(|| "write a duration such as 200ms or 1m30s".to_owned())
}
