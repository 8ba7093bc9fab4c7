//! The converters that print a workload spec.

use std::path::PathBuf;

use fleetwarp_formats::workload::{Document, Period, ServeGen, Spacing};
use fleetwarp_formats::{Catalog, Source};

use crate::cli::flags::{LibraryFlags, one_of};
use crate::cli::{Failure, output, warn};

#[derive(clap::Subcommand)]
pub enum Format {
    /// Print the workload spec of a preset
    Preset {
        /// A preset of token lengths, such as chatbot
        #[arg(long)]
        name: String,
        /// Requests a second
        #[arg(long, value_name = "PER_S", default_value_t = 1.0, allow_negative_numbers = true)]
        rate: f64,
        /// How they are spaced
        #[arg(long, value_name = "PROCESS", default_value = "poisson", value_parser = one_of::<Spacing>(&["poisson", "constant"]))]
        arrival: Spacing,
        /// Requests to send
        #[arg(long, value_name = "N", default_value_t = 100)]
        num_requests: u64,
        #[command(flatten)]
        library: LibraryFlags,
    },
    /// Print a workload spec that sums up ServeGen's measured clients
    Servegen {
        /// A folder of chunk-N-trace.csv and chunk-N-dataset.json
        #[arg(long, value_name = "DIR")]
        path: PathBuf,
        /// How long each period of the day sends
        #[arg(long, value_name = "S", default_value_t = ServeGen::WINDOW_S)]
        #[arg(value_parser = clap::value_parser!(u32).range(1..))]
        window_duration_seconds: u32,
        /// The silence between two periods
        #[arg(long, value_name = "S", default_value_t = ServeGen::DRAIN_S)]
        drain_timeout_seconds: u32,
        /// Only this period [default: all three]
        #[arg(long, value_parser = one_of::<Period>(&["midnight", "morning", "afternoon"]))]
        time: Option<Period>,
    },
    /// Print the workload spec of an inference-perf benchmark
    InferencePerf {
        /// A configuration of inference-perf, or a spec with an `inference_perf` block
        #[arg(long, value_name = "FILE")]
        spec: PathBuf,
    },
}

pub fn main(format: Format) -> Result<(), Failure> {
    let document = match format {
        Format::Preset { name, rate, arrival, num_requests, library } => {
            let preset = Catalog::open(library.catalog().as_deref())?.preset(&name)?;
            Document::of_preset(&name, &preset, (rate, arrival), num_requests)?
        }
        Format::Servegen { path, window_duration_seconds, drain_timeout_seconds, time } => {
            let (window_s, drain_s) = (window_duration_seconds, drain_timeout_seconds);
            ServeGen { folder: path, window_s, drain_s, period: time }.document()?
        }
        Format::InferencePerf { spec } => {
            let source = Source::read(&spec)?;
            Document::of_inference_perf(&source.origin, &source.text)?
        }
    };
    print(&document)
}

/// Prints a spec only if it can be run.
pub fn print(document: &Document) -> Result<(), Failure> {
    document.clone().validate()?.warnings.iter().for_each(warn);
    output::print(|out| out.write_all(document.to_yaml().as_bytes()))
}
