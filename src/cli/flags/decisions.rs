//! Traces of the routers' decisions.

use std::path::PathBuf;

use clap::ValueEnum;
use fleetwarp_fleet::processes::Tracing;

use crate::cli::output::OutputFile;
use crate::cli::{Failure, warn};

#[derive(clap::Args)]
#[command(next_help_heading = "Decision traces")]
pub struct DecisionFlags {
    /// `decisions` traces what the routers do with each request [default: none]
    #[arg(long, value_name = "LEVEL", value_enum)]
    trace_level: Option<Level>,
    /// Add a summary of the traced decisions to the results
    #[arg(long)]
    summarize_trace: bool,
    /// Write each decision, as JSON Lines; implies --trace-level decisions
    #[arg(long, value_name = "FILE")]
    decisions_path: Option<PathBuf>,
    /// List the best K candidates with each written decision
    #[arg(long, value_name = "K", default_value_t = 0)]
    counterfactual_k: u16,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Level {
    None,
    Decisions,
}

impl DecisionFlags {
    /// `None` unless something will show the trace.
    pub fn tracing(&self) -> Option<Tracing> {
        let lines = self.decisions_path.is_some();
        let (summary, candidates) = (self.summarize_trace, self.counterfactual_k.into());
        let is_on = lines || (summary && self.trace_level == Some(Level::Decisions));
        is_on.then_some(Tracing { summary, lines, candidates })
    }

    /// Warns of flags that have no effect, and checks the file that they name.
    pub fn check(&self) -> Result<Option<OutputFile>, Failure> {
        self.warning().into_iter().for_each(warn);
        OutputFile::check("--decisions-path", self.decisions_path.as_deref())
    }

    fn warning(&self) -> Option<&'static str> {
        match (self.trace_level, self.tracing()) {
            (Some(Level::None), Some(_)) => {
                Some("--trace-level none has no effect with --decisions-path")
            }
            (_, Some(tracing)) => (tracing.candidates > 0 && !tracing.lines)
                .then_some("--counterfactual-k lists candidates only in --decisions-path"),
            (Some(Level::Decisions), None) => Some(
                "--trace-level decisions shows nothing without --summarize-trace or --decisions-path",
            ),
            _ if self.summarize_trace || self.counterfactual_k > 0 => {
                Some("no decision is traced without --trace-level decisions")
            }
            _ => None,
        }
    }
}
