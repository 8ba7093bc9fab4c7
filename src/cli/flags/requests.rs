//! What is made of a run's requests once it has ended.

use std::path::PathBuf;

use fleetwarp_warp::SimDuration;

use super::duration;

#[derive(clap::Args)]
pub struct RequestFlags {
    /// Write a row for each request, whatever became of it, as CSV
    #[arg(long, value_name = "FILE")]
    pub requests_csv: Option<PathBuf>,
    /// Write the latencies of each completed request, for `calibrate`
    #[arg(long, value_name = "FILE")]
    pub results_path: Option<PathBuf>,
    /// Export the requests as a TraceV2 pair, PREFIX.yaml and PREFIX.csv
    #[arg(long, value_name = "PREFIX")]
    pub trace_output: Option<PathBuf>,
    /// Judge saturation: all, or any of composite, threshold, backlog-drift and peak-rate
    #[arg(long, value_name = "NAME,...")]
    pub detectors: Option<String>,
    /// The detectors' settings
    #[arg(long, value_name = "FILE", requires = "detectors")]
    pub saturation_config: Option<PathBuf>,
    /// Write every verdict of the detectors, as JSON
    #[arg(long, value_name = "FILE", requires = "detectors")]
    pub saturation_report: Option<PathBuf>,
    /// The end of the run whose verdicts decide each label [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = duration, requires = "detectors")]
    pub saturation_final_window: Option<SimDuration>,
}

impl RequestFlags {
    pub fn need_rows(&self) -> bool {
        let files = [&self.requests_csv, &self.results_path, &self.trace_output];
        self.detectors.is_some() || files.iter().any(|file| file.is_some())
    }
}
