//! How much of a trace is replayed.

use fleetwarp_warp::SimDuration;

/// Each copy reads the trace through a buffer of its own.
pub const MAX_COPIES: u32 = 1 << 14;

/// How much traffic is made of a trace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TraceScale {
    /// Divides every recorded time.
    pub speed: f64,
    /// The last copy has only the fraction of its requests or sessions that is left over.
    pub copies: f64,
    /// The copies start at even steps through this much of the trace. `None` keeps its peaks.
    pub stagger: Option<SimDuration>,
}

/// Keeps some number of sessions alive, by starting the next when one ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ConcurrentSessions {
    pub count: u32,
    /// `None` is every session once.
    pub total: Option<u64>,
    pub shuffled: bool,
}

impl Default for TraceScale {
    fn default() -> TraceScale {
        TraceScale { speed: 1.0, copies: 1.0, stagger: None }
    }
}

impl TraceScale {
    /// With the one that is thinned.
    pub(super) fn whole_copies(&self) -> u32 {
        self.copies.ceil() as u32
    }

    /// How long `recorded_us` of the trace takes in the run.
    pub(super) fn duration(&self, recorded_us: u64) -> SimDuration {
        match self.speed {
            1.0 => SimDuration::from_micros(recorded_us),
            speed => SimDuration::from_micros_f64(recorded_us as f64 / speed),
        }
    }
}
