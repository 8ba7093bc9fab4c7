//! A trace that has been read, whatever its format.

use fleetwarp_base::spill::Tape;
use fleetwarp_warp::SimTime;

use super::Entry;
use crate::Client;
use crate::spec::Targets;

/// A trace whose every row is valid, in the order of replay. Any number of runs can share it.
#[derive(Debug)]
pub struct Recording {
    pub origin: String,
    pub tape: Tape<Entry>,
    pub extent: Extent,
    pub clients: Vec<Client>,
    /// Those of the recorded run, where the trace states them.
    pub seed: Option<u64>,
    pub horizon: Option<SimTime>,
    pub targets: Targets,
    pub warnings: Vec<String>,
}

/// How much a trace holds.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub entries: u64,
    pub requests: u64,
    pub has_sessions: bool,
    /// The recorded time that becomes time 0, and that of the last entry.
    pub start_us: i64,
    pub end_us: i64,
}

impl Extent {
    pub fn span_us(&self) -> u64 {
        self.end_us.abs_diff(self.start_us)
    }

    /// The span and a mean gap, after which the trace starts again.
    pub fn period_us(&self) -> u64 {
        self.span_us() + (self.span_us() / self.entries.saturating_sub(1).max(1)).max(1)
    }
}
