//! `fleetwarp calibrate`.

use std::fmt::Display;
use std::path::PathBuf;

use fleetwarp_base::json::write_pretty;
use fleetwarp_plan::calibrate::{AdapterCalibration, CalibrateOptions, Calibration};
use serde::Serialize;

use super::flags::TargetFlags;
use super::output::OutputFile;
use super::{Failure, tell, warn};

const OF_A_TRACE: [&str; 4] = ["trace_header", "trace_data", "sim_results", "itl_data"];

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// The header of the TraceV2 recording
    #[arg(long, value_name = "FILE", required_unless_present = "adapter_reference")]
    trace_header: Option<PathBuf>,
    /// Its CSV file, with the times of each request's first and last chunk
    #[arg(long, value_name = "FILE", required_unless_present = "adapter_reference")]
    trace_data: Option<PathBuf>,
    /// What `replay --results-path` wrote for that trace
    #[arg(long, value_name = "FILE", required_unless_present = "adapter_reference")]
    sim_results: Option<PathBuf>,
    /// Where to write the comparison, as JSON
    #[arg(long, value_name = "FILE")]
    report: PathBuf,
    /// Leave out the requests with an id below this; -1 is the header's number
    #[arg(long, value_name = "N", default_value_t = -1)]
    warmup_requests: i64,
    /// The round trip between the recording's client and server; -1 is the header's
    #[arg(long, value_name = "US", default_value_t = -1)]
    network_rtt_us: i64,
    /// The bandwidth between them; 0 adds no time for transfers
    #[arg(long, value_name = "MBPS", default_value_t = 0.0, value_parser = not_negative)]
    network_bandwidth_mbps: f64,
    /// A table of request_id, chunk_index and timestamp_us, to compare the time between tokens
    #[arg(long, value_name = "FILE")]
    itl_data: Option<PathBuf>,
    /// What `replay --metrics-path` wrote, to compare the cache hit rate or the adapters' costs
    #[arg(long, value_name = "FILE")]
    sim_metrics: Option<PathBuf>,
    /// How far the hit rates may differ, in percentage points
    #[arg(long, value_name = "POINTS", default_value_t = 5.0, value_parser = not_negative)]
    hit_rate_tolerance_pp: f64,
    /// The mean error of the time to first token that counts as within tolerance
    #[arg(long, value_name = "SHARE", default_value_t = 0.15, value_parser = not_negative)]
    ttft_mape_threshold: f64,
    /// In place of a trace: the figures of a server with LoRA adapters, under a metrics file's keys
    /// or as BLIS's Digital Twin reference
    #[arg(long, value_name = "FILE", requires = "sim_metrics", conflicts_with_all = OF_A_TRACE)]
    adapter_reference: Option<PathBuf>,
    /// The metrics file of the same run without the adapters' costs
    #[arg(long, value_name = "FILE", requires = "adapter_reference", conflicts_with_all = OF_A_TRACE)]
    sim_metrics_blind: Option<PathBuf>,
    /// The mean error of those figures that counts as within tolerance
    #[arg(long, value_name = "SHARE", default_value_t = 0.2, value_parser = not_negative)]
    adapter_mape_threshold: f64,
    #[command(flatten)]
    targets: TargetFlags,
}

pub fn main(args: Args) -> Result<(), Failure> {
    let report = OutputFile::at("--report", &args.report)?;
    if let (Some(reference), Some(simulated)) = (&args.adapter_reference, &args.sim_metrics) {
        let (blind, threshold) = (args.sim_metrics_blind.as_deref(), args.adapter_mape_threshold);
        return deliver(&AdapterCalibration::of(reference, simulated, blind, threshold)?, report);
    }
    let required = |path: Option<PathBuf>| path.expect("it is required without a reference");
    let calibration = Calibration::of(&CalibrateOptions {
        header: required(args.trace_header),
        data: required(args.trace_data),
        results: required(args.sim_results),
        itl_data: args.itl_data,
        metrics: args.sim_metrics,
        warm_up_requests: args.warmup_requests.try_into().ok(),
        rtt_us: args.network_rtt_us.try_into().ok(),
        bandwidth_mbps: args.network_bandwidth_mbps,
        targets: args.targets.into(),
        hit_rate_tolerance_pp: args.hit_rate_tolerance_pp,
        ttft_mape_threshold: args.ttft_mape_threshold,
    })?;
    calibration.warnings.iter().for_each(warn);
    deliver(&calibration, report)
}

fn deliver(found: &(impl Display + Serialize), report: OutputFile) -> Result<(), Failure> {
    tell(format_args!("{found}"));
    report.write(|out| write_pretty(found, out))
}

fn not_negative(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or_else(|| "give a number of 0 or more".to_owned())
}
