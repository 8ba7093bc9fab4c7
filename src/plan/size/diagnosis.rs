//! Tells the router's part in an answer from the instances', by giving the smallest fleet a share
//! of the traffic.

use super::prober::Prober;
use super::rate::IDLE_REQUESTS;
use crate::trial::{Judgement, TrialError};

/// A smaller fleet's size says too little about its router.
const LEAST_INSTANCES_IN_A_CELL: u32 = 4;

/// How the requests of `probe` fare when nearly all of them run alone.
pub fn unloaded(prober: &Prober, probe: &Judgement) -> Result<Option<Judgement>, TrialError> {
    let idle = IDLE_REQUESTS * f64::from(prober.fleet.least_instances());
    let share = idle / probe.mean(|seen| seen.in_flight.mean).max(idle);
    with_share(prober, probe, share)
}

/// Whether an instance would meet the targets with twice its even share of the traffic of `probe`.
pub fn half_would_do(
    prober: &Prober,
    instances: &[u32],
    probe: &Judgement,
) -> Result<bool, TrialError> {
    let least = prober.fleet.least_instances();
    match *instances {
        [count] if count >= LEAST_INSTANCES_IN_A_CELL * least => {
            let share = 2.0 * f64::from(least) / f64::from(count);
            Ok(with_share(prober, probe, share)?.is_some_and(|it| it.meets()))
        }
        _ => Ok(false),
    }
}

/// `None` for traffic that is not steady, or a spec whose rates would be too low.
fn with_share(
    prober: &Prober,
    probe: &Judgement,
    share: f64,
) -> Result<Option<Judgement>, TrialError> {
    if probe.window.is_none() {
        return Ok(None);
    }
    match prober.probe_smallest(share) {
        Err(TrialError::Input(_)) => Ok(None),
        judged => judged.map(Some),
    }
}
