//! The agentic benchmark of `replay`.

use std::path::PathBuf;

use fleetwarp_base::duration;
use fleetwarp_formats::agentic::{AgenticOptions, SCENARIO};
use fleetwarp_warp::SimDuration;
use fleetwarp_workload::agentic::ContextLimit;

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Agentic benchmark")]
pub struct BenchmarkFlags {
    /// Replay a corpus of Weka sessions by the rules of this benchmark
    #[arg(long, value_name = "NAME", value_parser = [SCENARIO])]
    agentic_scenario: Option<String>,
    /// The sessions: a JSON Lines file, or a folder
    #[arg(long, value_name = "PATH")]
    corpus: Option<PathBuf>,
    /// Refuse a corpus that does not have this sum
    #[arg(long, value_name = "HEX")]
    corpus_sha256: Option<String>,
    /// A folder that holds the corpus under its published name, in place of --corpus
    #[arg(long, value_name = "DIR")]
    corpus_cache: Option<PathBuf>,
    /// How long requests are sent after the warm-up [default: 15m]
    #[arg(long, value_name = "DURATION", value_parser = seconds_or_duration)]
    benchmark_duration: Option<SimDuration>,
    /// How much longer their replies are waited for [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = seconds_or_duration)]
    grace_period: Option<SimDuration>,
    /// Leave out the sessions that grow past this many tokens [default: max_model_len]
    #[arg(long, value_name = "TOKENS")]
    max_context_length: Option<ContextLimit>,
}

impl BenchmarkFlags {
    pub fn with(self, descriptor: Option<PathBuf>, concurrency: Option<u32>) -> AgenticOptions {
        AgenticOptions {
            descriptor,
            corpus: self.corpus,
            corpus_folder: self.corpus_cache,
            sha256: self.corpus_sha256,
            concurrency,
            duration: self.benchmark_duration,
            grace: self.grace_period,
            max_context: self.max_context_length,
        }
    }
}

fn seconds_or_duration(text: &str) -> Result<SimDuration, String> {
    duration::parse_or_count(text, "s").map_or_else(|| super::duration(text), Ok)
}
