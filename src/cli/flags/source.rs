//! Chooses a run's traffic, where some flags mean one thing for a trace and another without.

use std::path::PathBuf;

use fleetwarp_base::InputError;
use fleetwarp_formats::scenario::{SyntheticOptions, TrafficSources};

use super::TrafficFlags;
use super::agentic::BenchmarkFlags;
use super::replay::ReplayFlags;

/// The traffic of `replay`.
#[derive(clap::Args)]
pub struct RecordedTrafficFlags {
    #[command(flatten)]
    replay: ReplayFlags,
    /// A closed loop's pause between a reply and the next round [default: as recorded]
    #[arg(long, value_name = "MS", help_heading = "Trace")]
    think_time_ms: Option<u32>,
    #[command(flatten)]
    benchmark: BenchmarkFlags,
    /// The sessions to keep alive, each with its sub-agents
    #[arg(long, value_name = "N")]
    concurrency: Option<u32>,
    /// The benchmark's settings, as a spec with a `replay` block
    #[arg(long, value_name = "FILE")]
    workload_spec: Option<PathBuf>,
}

/// The traffic of a command that takes the flags of `run` or those of `replay`.
#[derive(clap::Args)]
pub struct AnyTrafficFlags {
    #[command(flatten)]
    synthetic: TrafficFlags,
    #[command(flatten)]
    replay: ReplayFlags,
    #[command(flatten)]
    benchmark: BenchmarkFlags,
}

impl RecordedTrafficFlags {
    pub fn traffic(self) -> Result<TrafficSources, InputError> {
        let has_trace = self.replay != ReplayFlags::default() || self.think_time_ms.is_some();
        let is_benchmark =
            self.benchmark != BenchmarkFlags::default() || self.workload_spec.is_some();
        match (is_benchmark, has_trace, self.concurrency) {
            (true, false, _) => {
                let flags = self.benchmark.with(self.workload_spec, self.concurrency);
                Ok(TrafficSources::Agentic(Box::new(flags)))
            }
            (true, true, _) => Err(excludes("--trace and its flags", "the agentic benchmark")),
            (false, _, Some(_)) => {
                let remedy = "for a trace, use --concurrent-sessions";
                Err(InputError::new("--concurrency", "", "is for the agentic benchmark", remedy))
            }
            (false, _, None) => {
                let no_trace =
                    || InputError::new("--trace", "", "is missing", "name the trace to replay");
                let options = self.replay.options(self.think_time_ms)?;
                Ok(TrafficSources::Trace(Box::new(options.ok_or_else(no_trace)?)))
            }
        }
    }
}

impl AnyTrafficFlags {
    pub fn traffic(self) -> Result<TrafficSources, InputError> {
        let AnyTrafficFlags { synthetic, replay, benchmark } = self;
        if replay == ReplayFlags::default() && benchmark == BenchmarkFlags::default() {
            return synthetic.traffic();
        }
        let think_time_ms = synthetic.think_time_ms;
        let mut synthetic = SyntheticOptions::from(synthetic);
        let concurrency = synthetic.users.take().map(|users| users.count);
        let workload_spec = synthetic.spec.take();
        if synthetic != SyntheticOptions::default() {
            return Err(excludes("--trace or --corpus", "the flags of synthetic traffic"));
        }
        RecordedTrafficFlags { replay, think_time_ms, benchmark, concurrency, workload_spec }
            .traffic()
    }
}

pub(super) fn excludes(flag: &str, other: &str) -> InputError {
    InputError::new(
        flag,
        "",
        format!("cannot be combined with {other}"),
        "leave out one or the other",
    )
}
