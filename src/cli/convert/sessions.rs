//! `fleetwarp convert weka` and `convert otel`, which write a TraceV2 pair.

use std::path::PathBuf;

use clap::ValueEnum;
use fleetwarp_formats::trace::agents::{self, ConvertOptions, SpanOptions, convert};
use fleetwarp_warp::SimDuration;
use fleetwarp_workload::Client;

use crate::cli::flags::duration;
use crate::cli::trace_pair::TracePair;
use crate::cli::{Failure, tell, warn};

#[derive(clap::Subcommand)]
pub enum Format {
    /// Write WEKA's recordings of coding agents as a TraceV2 pair
    Weka {
        #[command(flatten)]
        common: Common,
        /// The longest pause between rounds; 0 is no limit
        #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "0")]
        max_think_time: SimDuration,
        /// Leave out the requests of sub-agents, which TraceV2 cannot hold
        #[arg(long)]
        drop_subagents: bool,
    },
    /// Write OpenTelemetry spans as a TraceV2 pair
    Otel {
        #[command(flatten)]
        common: Common,
        /// The longest gap between the arrivals of two rounds; 0 is no limit
        #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "15s")]
        max_think_time: SimDuration,
        /// Keep the spans that failed
        #[arg(long)]
        include_errors: bool,
        /// Estimate a missing token count from the length of the messages
        #[arg(long)]
        estimate_tokens: bool,
    },
}

#[derive(clap::Args)]
pub struct Common {
    /// A JSON file, a JSON Lines file, or a folder of them; each document is one session
    #[arg(long, value_name = "PATH")]
    input: PathBuf,
    /// Write PREFIX.yaml and PREFIX.csv
    #[arg(long, value_name = "PREFIX")]
    trace_output: PathBuf,
    #[arg(long, value_enum, default_value_t = Growth::Accumulate)]
    context_growth: Growth,
    /// Leave out sessions with fewer rounds
    #[arg(long, value_name = "N", default_value_t = 1)]
    min_rounds: usize,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Growth {
    /// Each prompt starts with the round before and its reply
    Accumulate,
    /// Prompts share nothing
    Independent,
}

pub fn main(source: Format) -> Result<(), Failure> {
    let (common, format, max_think, drop_subagents) = match source {
        Format::Weka { common, max_think_time, drop_subagents } => {
            (common, agents::Format::Weka, max_think_time, drop_subagents)
        }
        Format::Otel { common, max_think_time, include_errors, estimate_tokens } => {
            let format = agents::Format::Otel(SpanOptions { include_errors, estimate_tokens });
            (common, format, max_think_time, false)
        }
    };
    let pair = TracePair::check(&common.trace_output)?;
    let converted = convert(&ConvertOptions {
        input: common.input,
        format,
        accumulates: common.context_growth == Growth::Accumulate,
        min_rounds: common.min_rounds,
        max_think: Some(max_think).filter(|limit| *limit > SimDuration::ZERO),
        drop_subagents,
    })?;
    converted.warnings.iter().for_each(warn);
    pair.write(&converted.header, &converted.lines, &[Client::default()])?;
    let (requests, sessions) = (converted.requests, converted.sessions);
    tell(format_args!("Wrote {pair} (sessions: {sessions}, requests: {requests})."));
    Ok(())
}
