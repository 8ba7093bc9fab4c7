//! How a trace is to be read and replayed.

use std::path::PathBuf;

use fleetwarp_workload::trace::{ConcurrentSessions, ThinkTime, TraceScale};

/// A trace and the settings for it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReplayOptions {
    pub path: PathBuf,
    /// A TraceV2 header, if it is not beside the data under the same name.
    pub header: Option<PathBuf>,
    pub columns: ColumnOptions,
    pub scale: TraceScale,
    pub sessions: SessionOptions,
}

/// What a log's columns are, where their names do not show it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ColumnOptions {
    pub time: Option<String>,
    pub input: Option<String>,
    pub output: Option<String>,
    pub time_unit: Option<TimeUnit>,
    /// The tokens that one of `hash_ids` stands for.
    pub hash_block_tokens: Option<u32>,
    /// Replays times that rounding has put together, in place of refusing them.
    pub keeps_rounded_times: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    Seconds,
    Millis,
    Micros,
    Nanos,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SessionOptions {
    pub mode: Option<SessionMode>,
    /// Replaces the recorded pauses of a closed loop.
    pub think: Option<ThinkTime>,
    pub concurrent: Option<ConcurrentSessions>,
    pub drop_subagents: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionMode {
    Fixed,
    ClosedLoop,
    FixedAccumulate,
}

impl SessionOptions {
    /// Whether a session's later requests wait for replies.
    pub fn is_closed(&self) -> bool {
        self.mode == Some(SessionMode::ClosedLoop) || self.concurrent.is_some()
    }
}

impl TimeUnit {
    pub fn named(name: &str) -> Option<TimeUnit> {
        match name.to_lowercase().trim_end_matches('s') {
            "" if name.len() == 1 => Some(TimeUnit::Seconds),
            "sec" | "second" => Some(TimeUnit::Seconds),
            "m" if name.len() == 2 => Some(TimeUnit::Millis),
            "msec" | "milli" | "millisecond" => Some(TimeUnit::Millis),
            "u" | "µ" | "usec" | "micro" | "microsecond" => Some(TimeUnit::Micros),
            "n" | "nsec" | "nano" | "nanosecond" => Some(TimeUnit::Nanos),
            _ => None,
        }
    }

    /// The unit is 10 to this power of microseconds.
    pub(super) fn decimals(self) -> i32 {
        match self {
            TimeUnit::Seconds => 6,
            TimeUnit::Millis => 3,
            TimeUnit::Micros => 0,
            TimeUnit::Nanos => -3,
        }
    }
}
