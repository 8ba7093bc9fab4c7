//! The highest rate at which a given fleet meets the targets.

use super::prober::{Point, Prober, RATE_STEPS_IN_A_DOUBLING, Seeds};
use super::{Found, Obstacle};
use crate::plan::trial::TrialError;

const STRIDE: i64 = 2 * RATE_STEPS_IN_A_DOUBLING;
/// A million times the traffic's own rate, or a millionth of it.
const MOST_STEPS: i64 = 20 * RATE_STEPS_IN_A_DOUBLING;
/// With fewer requests than this on an instance, nearly all of them run alone.
const IDLE_REQUESTS: f64 = 0.02;

pub fn highest(prober: &Prober, instances: &[u32]) -> Result<Found, TrialError> {
    // A line gets easier as its index grows, so the index counts steps down.
    let slowed = |steps: i64| Point { instances: instances.to_vec(), rate_steps: -steps };
    let idle = IDLE_REQUESTS * f64::from(instances.iter().sum::<u32>());
    let mut passes = 0;
    loop {
        let probe = prober.probe(&slowed(passes), Seeds::First)?;
        if probe.meets() {
            break;
        } else if probe.mean(|seen| seen.in_flight.mean) < idle || passes >= MOST_STEPS {
            return Ok(Err(Obstacle::Floor));
        }
        passes += STRIDE;
    }
    while prober.probe(&slowed(passes - STRIDE), Seeds::First)?.meets() {
        passes -= STRIDE;
        if passes <= -MOST_STEPS {
            return Ok(Err(Obstacle::TooLittleTraffic));
        }
    }
    let screened = prober.narrow(&slowed, (passes - STRIDE, passes), Seeds::First)?;
    let confirmed = prober.confirm(&slowed, screened, screened + 2 * STRIDE)?;
    Ok(confirmed.map(slowed).ok_or(Obstacle::Floor))
}
