//! One length for all the runs of a rate, since each fleet would choose its own.

use fleetwarp_fleet::run::Run;
use fleetwarp_fleet::scenario::Scenario;
use fleetwarp_warp::SimTime;

/// What was chosen for a run. The one with more requests is the greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Length {
    requests: u64,
    horizon: SimTime,
    measured_from: SimTime,
}

impl Length {
    /// `None` unless it was chosen for `run`.
    pub fn of(run: &Run) -> Option<Length> {
        let requests = run.expected_requests().filter(|_| run.has_default_length)?;
        Some(Length { requests, horizon: run.horizon(), measured_from: run.measure.start })
    }

    pub fn impose(self, scenario: &mut Scenario) {
        scenario.measure.warmup = self.measured_from - SimTime::ZERO;
        match self.horizon {
            SimTime::NEVER => scenario.service.traffic.cap(self.requests),
            horizon => scenario.horizon = Some(horizon),
        }
    }
}
