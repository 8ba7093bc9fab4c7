//! The recorded traffic of `replay`.

use std::path::PathBuf;

use clap::{ValueEnum, value_parser};
use fleetwarp_base::InputError;
use fleetwarp_formats::trace::{
    ColumnOptions, ReplayOptions, SessionMode, SessionOptions, TimeUnit,
};
use fleetwarp_warp::SimDuration;
use fleetwarp_workload::spec::MAX_USERS;
use fleetwarp_workload::trace::{ConcurrentSessions, MAX_COPIES, ThinkTime, TraceScale};

use super::duration;

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Trace")]
pub struct ReplayFlags {
    /// The trace to replay, or a folder of sessions; its format is recognised by its content
    #[arg(long, value_name = "FILE", alias = "trace-data")]
    trace: Option<PathBuf>,
    /// The header of a TraceV2 file, which --trace-data may name [default: the YAML file beside it]
    #[arg(long, value_name = "FILE")]
    trace_header: Option<PathBuf>,
    /// Replay this many times as fast [default: 1]
    #[arg(long, value_name = "FACTOR", value_parser = speed)]
    trace_speed: Option<f64>,
    /// Replay this many independent copies at once; a fraction thins the last one [default: 1]
    #[arg(long, value_name = "N", value_parser = copies)]
    trace_copies: Option<f64>,
    /// Start the copies within this much of the trace, such as 5m, which evens out shorter peaks [default: a small part of its shortest peak]
    #[arg(long, value_name = "DURATION", value_parser = duration, requires = "trace_copies")]
    trace_stagger: Option<SimDuration>,
    /// The column of a log that holds the time
    #[arg(long, value_name = "NAME")]
    time_column: Option<String>,
    /// The column that holds the prompt's tokens, or several that add up, as a+b
    #[arg(long, value_name = "NAME")]
    input_column: Option<String>,
    /// The column that holds the reply's tokens, or several that add up
    #[arg(long, value_name = "NAME")]
    output_column: Option<String>,
    /// What a time that is a bare number counts: s, ms, us or ns
    #[arg(long, value_name = "UNIT", value_parser = time_unit)]
    time_unit: Option<TimeUnit>,
    /// Replay times that look rounded, such as whole minutes, as they are written
    #[arg(long)]
    keep_rounded_times: bool,
    /// The tokens that each of a log's hash_ids stands for [default: 512, or Bailian's 16]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    hash_block_size: Option<u32>,
    /// When a session's later rounds are sent [default: at their recorded times]
    #[arg(long, value_enum)]
    session_mode: Option<ModeFlag>,
    /// Draw a closed loop's pauses: constant:value=500ms, or lognormal:mu=2,sigma=0.6,min=3s,max=30s
    #[arg(long, value_name = "DISTRIBUTION")]
    think_time_dist: Option<ThinkTime>,
    /// Keep this many closed-loop sessions alive, in place of their recorded starts
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=i64::from(MAX_USERS)))]
    concurrent_sessions: Option<u32>,
    /// The sessions to run in all, repeating the trace's as needed [default: each once]
    #[arg(long, value_name = "N", requires = "concurrent_sessions")]
    total_sessions: Option<u64>,
    /// Take the sessions in a seeded random order
    #[arg(long, requires = "concurrent_sessions")]
    shuffle_corpus: bool,
    /// Leave out the requests of sub-agents
    #[arg(long)]
    drop_subagents: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum ModeFlag {
    /// At their recorded times
    Fixed,
    /// A pause after the reply to the round before
    ClosedLoop,
    /// At their recorded times, from a trace that holds only each round's new tokens
    FixedAccumulate,
}

impl ReplayFlags {
    /// Gives `None` if no trace was named.
    pub fn options(self, think_time_ms: Option<u32>) -> Result<Option<ReplayOptions>, InputError> {
        let sessions = self.sessions(think_time_ms)?;
        let scale = TraceScale {
            speed: self.trace_speed.unwrap_or(1.0),
            copies: self.trace_copies.unwrap_or(1.0),
            stagger: self.trace_stagger,
        };
        if scale.copies != 1.0 && sessions.concurrent.is_some() {
            let remedy = "raise --concurrent-sessions and --total-sessions";
            return Err(InputError::new("--trace-copies", "", "is not for a pool", remedy));
        }
        let columns = ColumnOptions {
            time: self.time_column,
            input: self.input_column,
            output: self.output_column,
            time_unit: self.time_unit,
            hash_block_tokens: self.hash_block_size,
            keeps_rounded_times: self.keep_rounded_times,
        };
        let header = self.trace_header;
        let path = self.trace.or_else(|| Some(header.as_ref()?.with_extension("csv")));
        Ok(path.map(|path| ReplayOptions { path, header, columns, scale, sessions }))
    }

    fn sessions(&self, think_time_ms: Option<u32>) -> Result<SessionOptions, InputError> {
        let mode = self.session_mode.map(|mode| match mode {
            ModeFlag::Fixed => SessionMode::Fixed,
            ModeFlag::ClosedLoop => SessionMode::ClosedLoop,
            ModeFlag::FixedAccumulate => SessionMode::FixedAccumulate,
        });
        let concurrent = self.concurrent_sessions.filter(|&count| count > 0).map(|count| {
            let total = self.total_sessions.filter(|&total| total > 0);
            ConcurrentSessions { count, total, shuffled: self.shuffle_corpus }
        });
        let pause = |ms| ThinkTime::Constant(SimDuration::from_micros(1_000 * u64::from(ms)));
        let think = self.think_time_dist.or(think_time_ms.map(pause));
        let think_flag =
            if think_time_ms.is_some() { "--think-time-ms" } else { "--think-time-dist" };
        let sessions =
            SessionOptions { mode, think, concurrent, drop_subagents: self.drop_subagents };
        let needs_loop = |flag| {
            InputError::new(flag, "", "is for closed loops", "pass --session-mode closed-loop")
        };
        if think_time_ms.is_some() && self.think_time_dist.is_some() {
            Err(InputError::new(think_flag, "", "excludes --think-time-dist", "pass one of them"))
        } else if concurrent.is_some() && mode.is_some_and(|mode| mode != SessionMode::ClosedLoop) {
            Err(needs_loop("--concurrent-sessions"))
        } else if think.is_some() && !sessions.is_closed() {
            Err(needs_loop(think_flag))
        } else {
            Ok(sessions)
        }
    }
}

fn speed(text: &str) -> Result<f64, String> {
    let factor = text.trim_end_matches('x').parse().ok().filter(|it| (1e-9..=1e9).contains(it));
    factor.ok_or_else(|| "give a factor from 1e-9 to 1e9, such as 2 or 0.5".to_owned())
}

fn copies(text: &str) -> Result<f64, String> {
    let count = text.parse().ok().filter(|it| *it > 0.0 && *it <= MAX_COPIES.into());
    count.ok_or_else(|| format!("give a number above 0 and up to {MAX_COPIES}, such as 3 or 1.5"))
}

fn time_unit(text: &str) -> Result<TimeUnit, String> {
    TimeUnit::named(text).ok_or_else(|| "use s, ms, us or ns".to_owned())
}
