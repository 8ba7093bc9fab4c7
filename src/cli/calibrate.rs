//! `fleetwarp calibrate`.

use std::path::PathBuf;

use super::flags::TargetFlags;
use super::output::OutputFile;
use super::{Failure, tell};
use crate::plan::calibrate::{CalibrateOptions, Calibration};
use crate::report::write_pretty;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// The header of the TraceV2 recording
    #[arg(long, value_name = "FILE")]
    trace_header: PathBuf,
    /// Its CSV file, with the times of each request's first and last chunk
    #[arg(long, value_name = "FILE")]
    trace_data: PathBuf,
    /// What `replay --results-path` wrote for that trace
    #[arg(long, value_name = "FILE")]
    sim_results: PathBuf,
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
    /// What `replay --metrics-path` wrote, to compare the cache hit rate
    #[arg(long, value_name = "FILE")]
    sim_metrics: Option<PathBuf>,
    /// How far the hit rates may differ, in percentage points
    #[arg(long, value_name = "POINTS", default_value_t = 5.0, value_parser = not_negative)]
    hit_rate_tolerance_pp: f64,
    /// The mean error of the time to first token that counts as within tolerance
    #[arg(long, value_name = "SHARE", default_value_t = 0.15, value_parser = not_negative)]
    ttft_mape_threshold: f64,
    #[command(flatten)]
    targets: TargetFlags,
}

pub fn main(args: Args) -> Result<(), Failure> {
    let report = OutputFile::check("--report", Some(&args.report))?;
    let calibration = Calibration::of(&CalibrateOptions {
        header: args.trace_header,
        data: args.trace_data,
        results: args.sim_results,
        itl_data: args.itl_data,
        metrics: args.sim_metrics,
        warm_up_requests: args.warmup_requests.try_into().ok(),
        rtt_us: args.network_rtt_us.try_into().ok(),
        bandwidth_mbps: args.network_bandwidth_mbps,
        targets: args.targets.into(),
        hit_rate_tolerance_pp: args.hit_rate_tolerance_pp,
        ttft_mape_threshold: args.ttft_mape_threshold,
    })?;
    calibration.warnings.iter().for_each(|warning| tell(format_args!("warning: {warning}")));
    tell(format_args!("{calibration}"));
    report.map_or(Ok(()), |file| file.write(|out| write_pretty(&calibration, out)))
}

fn not_negative(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or_else(|| "give a number of 0 or more".to_owned())
}
