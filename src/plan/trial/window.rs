//! How long steady traffic is run for: a warm-up, a measured span, and time for that to finish.

use std::ops::Range;

use fleetwarp_fleet::report::Latency;
use fleetwarp_warp::SimTime;

use super::observe::Observation;
use super::target::{LEAST_REQUESTS, Target};

const LEAST_WARMUP_S: f64 = 20.0;
const LEAST_MEASURED_S: f64 = 60.0;
const MOST_MEASURED_S: f64 = 30.0 * 86_400.0;
/// A rare class would otherwise lengthen a run without bound.
const MOST_MEASURED_REQUESTS: f64 = 3e6;
/// A backlog may only be settling. It gets this many doublings of the run to show that.
const DOUBLINGS_FOR_A_BACKLOG: u32 = 2;
/// A backlog that gains this share of the arrivals is not settling.
const PLAIN_OVERLOAD: f64 = 0.05;
/// Ends the lengthening of a run whose requests or sessions never stop getting longer.
const MOST_LENGTHENINGS: u32 = 8;
/// Sessions of countless rounds swamp a fleet long before they end, and a shorter run shows that.
const MOST_WARMUP_GROWTH: f64 = 32.0;

/// Whole seconds, so that a user can type the same run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub warmup_s: f64,
    pub measured_s: f64,
    least_requests: f64,
    lengthenings: u32,
    backlog_doublings: u32,
}

impl Window {
    /// The shortest window, raised to what the user asked for.
    pub fn at_least(warmup_s: f64, measured_s: f64, requests: u64) -> Window {
        Window {
            warmup_s: warmup_s.max(LEAST_WARMUP_S).ceil(),
            measured_s: measured_s.max(LEAST_MEASURED_S).ceil(),
            least_requests: requests as f64,
            lengthenings: 0,
            backlog_doublings: 0,
        }
    }

    /// The arrival times that are measured.
    pub fn span(&self) -> Range<SimTime> {
        time(self.warmup_s)..time(self.warmup_s + self.measured_s)
    }

    /// When a rack fails, if one is to: late enough that the requests it takes are measured ones.
    pub fn failure(&self) -> SimTime {
        time((1.5 * self.warmup_s).ceil())
    }

    /// Traffic goes on until then. A measured request that is still open has missed every limit.
    pub fn horizon(&self, targets: &[Target]) -> SimTime {
        let waits = |it: &&Target| matches!(it.latency(), Some(Latency::Ttft | Latency::EndToEnd));
        let limits_s = targets.iter().filter(waits).map(|target| target.limit / 1e3 + 1.0);
        time(self.warmup_s + self.measured_s + limits_s.fold(self.warmup_s / 2.0, f64::max).ceil())
    }

    /// A longer window, if `seen` in this one settles nothing.
    pub fn after(&self, seen: &Observation, targets: &[Target]) -> Option<Window> {
        let next = Window { lengthenings: self.lengthenings + 1, ..*self };
        let [request_s, session_s] =
            [seen.lifetime, seen.session_duration].map(|it| 2.0 * it.micros() as f64 / 1e6);
        let settling_s = request_s.max(session_s.min(MOST_WARMUP_GROWTH * self.warmup_s));
        let requests = seen.counts.requests as f64;
        let is_overloaded = seen.in_flight.rise > PLAIN_OVERLOAD * requests;
        let is_plain_miss = seen.backlog_grows
            && is_overloaded
            && requests >= LEAST_REQUESTS
            && !seen.meets(targets);

        if self.lengthenings == MOST_LENGTHENINGS || is_plain_miss {
            None
        } else if let Some(measured_s) = self.time_for_enough_requests(seen, targets) {
            Some(Window { measured_s, ..next })
        } else if !seen.meets(targets) || self.measured_s >= MOST_MEASURED_S {
            None
        } else if settling_s > self.warmup_s || seen.is_ramping {
            Some(next.with_warmup(settling_s.max(2.0 * self.warmup_s)))
        } else if seen.backlog_grows && !is_overloaded {
            let backlog_doublings = self.backlog_doublings + 1;
            let doubled = Window { measured_s: 2.0 * self.measured_s, backlog_doublings, ..next };
            let doubled = doubled.with_warmup(2.0 * self.warmup_s);
            (backlog_doublings <= DOUBLINGS_FOR_A_BACKLOG).then_some(doubled)
        } else {
            None
        }
    }

    /// `None` if `seen` had enough requests, or nearly as many as a run may have.
    fn time_for_enough_requests(&self, seen: &Observation, targets: &[Target]) -> Option<f64> {
        let times = |need: f64, have: u64| need / have.max(1) as f64;
        let each =
            targets.iter().zip(&seen.samples).map(|(it, &have)| times(it.requests_needed(), have));
        let allowed = times(MOST_MEASURED_REQUESTS, seen.counts.requests);
        let for_targets = each.fold(0.0, f64::max).min(allowed);
        let shortfall = for_targets.max(times(self.least_requests, seen.counts.requests));
        let measured_s = (1.1 * shortfall.min(100.0) * self.measured_s).min(MOST_MEASURED_S).ceil();
        (shortfall > 1.0 && measured_s > self.measured_s).then_some(measured_s)
    }

    fn with_warmup(self, seconds: f64) -> Window {
        let warmup_s = seconds.ceil();
        Window { warmup_s, measured_s: self.measured_s.max(2.0 * warmup_s), ..self }
    }
}

fn time(seconds: f64) -> SimTime {
    SimTime::from_micros((seconds * 1e6) as u64)
}
