//! The highest rate, or the most users, at which a given fleet meets the targets.

use fleetwarp_fleet::scenario::Scenario;
use fleetwarp_workload::trace::MAX_COPIES;

use super::prober::{Point, Prober, RATE_STEPS_IN_A_DOUBLING, Seeds};
use super::{Found, Obstacle};
use crate::trial::{Judgement, Target, TrialError};

const STRIDE: i64 = 2 * RATE_STEPS_IN_A_DOUBLING;
/// A million times the traffic's own rate, or a millionth of it.
const MOST_STEPS: i64 = 20 * RATE_STEPS_IN_A_DOUBLING;
/// With fewer requests than this on an instance, nearly all of them run alone.
pub const IDLE_REQUESTS: f64 = 0.02;
/// A stride less of traffic that has a set length might then be no request at all.
const FEWEST_REQUESTS: f64 = 32.0;
/// A fleet is full if a stride's more users raise its throughput by less than this factor.
const LEAST_GAIN: f64 = 1.05;

pub fn highest(prober: &Prober, instances: &[u32]) -> Result<Found, TrialError> {
    // A line gets easier as its index grows, so the index counts steps down.
    let slowed = |steps: i64| point(prober.scenario, instances, -steps);
    let idle = IDLE_REQUESTS * f64::from(instances.iter().sum::<u32>());
    let mut passes = 0;
    let mut passed = loop {
        let is_thinned = passes > 0 && prober.scenario.service.traffic.copies().is_some();
        let probe = match prober.probe(&slowed(passes), Seeds::First) {
            // The trace has no request left for some target.
            Err(TrialError::Input(_)) if is_thinned => return Ok(Err(Obstacle::Floor)),
            probe => probe?,
        };
        let is_lightest = probe.mean(|seen| seen.in_flight.mean) < idle
            || ((probe.traffic().synthetic().is_some() || is_thinned)
                && probe.mean(|it| it.counts.requests as f64) < FEWEST_REQUESTS)
            || probe.traffic().concurrency() == Some(1)
            || passes >= MOST_STEPS;
        if probe.meets() {
            break probe;
        } else if is_lightest {
            return Ok(Err(Obstacle::Floor));
        }
        passes += STRIDE;
    };
    loop {
        let heavier = prober.probe(&slowed(passes - STRIDE), Seeds::First)?;
        passes -= if heavier.meets() { STRIDE } else { break };
        if only_waits_grow(prober, &passed, &heavier) {
            return Ok(Err(Obstacle::UnlimitedWait));
        } else if passes <= -MOST_STEPS
            || heavier.traffic().copies() == Some(MAX_COPIES.into())
            || has_sent_everything(&passed, &heavier)
        {
            return Ok(Err(Obstacle::TooLittleTraffic));
        }
        passed = heavier;
    }
    let screened = prober.narrow(&slowed, (passes - STRIDE, passes), Seeds::First)?;
    let confirmed = prober.confirm(&slowed, screened, screened + 2 * STRIDE)?;
    Ok(confirmed.map(slowed).ok_or(Obstacle::Floor))
}

/// Steps that round to the same number of users become the same point.
pub fn point(scenario: &Scenario, instances: &[u32], steps: i64) -> Point {
    let mut point = Point { rate_steps: steps, ..Point::of(instances.to_vec()) };
    let traffic = &scenario.service.traffic;
    let users = traffic.concurrency().zip(traffic.scaled_concurrency(point.rate_scale()));
    if let Some((given, scaled)) = users {
        let doublings = libm::log2(f64::from(scaled) / f64::from(given));
        point.rate_steps = (doublings * RATE_STEPS_IN_A_DOUBLING as f64).round() as i64;
    }
    point
}

/// A closed loop has no backlog to grow, so only a target can limit its users' wait.
fn only_waits_grow(prober: &Prober, before: &Judgement, after: &Judgement) -> bool {
    prober.judge.targets.iter().all(Target::is_between_tokens)
        && after.requests_per_s() < LEAST_GAIN * before.requests_per_s()
}

/// Whether a trace has too few sessions for more of them to be alive at once.
fn has_sent_everything(before: &Judgement, after: &Judgement) -> bool {
    let [was, is] = [before, after].map(|probe| probe.mean(|seen| seen.in_flight.mean));
    after.window.is_none()
        && after.traffic().concurrency() > before.traffic().concurrency()
        && was == is
}
