//! How a trace is to be read and replayed.

use std::path::PathBuf;

use super::ThinkTime;
use crate::warp::SimDuration;

/// Each copy reads the trace through a buffer of its own.
pub const MAX_COPIES: u32 = 1 << 14;

/// A trace and the flags that were typed for it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReplayOptions {
    pub path: PathBuf,
    /// A TraceV2 header, if it is not beside the data under the same name.
    pub header: Option<PathBuf>,
    pub columns: ColumnOptions,
    pub pace: Pace,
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

/// How much traffic is made of a trace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pace {
    /// Divides every recorded time.
    pub speed: f64,
    /// The last copy has only the fraction of its requests or sessions that is left over.
    pub copies: f64,
    /// The copies start at even steps through this much of the trace. `None` keeps its peaks.
    pub stagger: Option<SimDuration>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SessionOptions {
    pub mode: Option<SessionMode>,
    /// Replaces the recorded pauses of a closed loop.
    pub think: Option<ThinkTime>,
    pub pool: Option<PoolOptions>,
    pub drop_subagents: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionMode {
    Fixed,
    ClosedLoop,
    FixedAccumulate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PoolOptions {
    pub concurrent: u32,
    /// `None` is every session once.
    pub total: Option<u64>,
    pub shuffled: bool,
}

impl Default for Pace {
    fn default() -> Pace {
        Pace { speed: 1.0, copies: 1.0, stagger: None }
    }
}

impl Pace {
    /// With the one that is thinned.
    pub(super) fn whole_copies(&self) -> u32 {
        self.copies.ceil() as u32
    }

    /// How long `recorded_us` of the trace takes in the run.
    pub(super) fn scaled(&self, recorded_us: u64) -> SimDuration {
        match self.speed {
            1.0 => SimDuration::from_micros(recorded_us),
            speed => SimDuration::from_micros_f64(recorded_us as f64 / speed),
        }
    }
}

impl SessionOptions {
    /// Whether a session's later requests wait for replies.
    pub fn is_closed(&self) -> bool {
        self.mode == Some(SessionMode::ClosedLoop) || self.pool.is_some()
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
