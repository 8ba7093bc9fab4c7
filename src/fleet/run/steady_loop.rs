//! Gives `--concurrency` a length when none was typed: long enough for steady figures.
//!
//! All users start together, so their first requests queue as no later ones do. How long that takes
//! to pass depends on the fleet, and a short trial run measures it.

use super::{Execution, ExecutorChoice, Run};
use crate::base::InputError;
use crate::fleet::report::Detail;
use crate::fleet::scenario::Scenario;
use crate::warp::{SimDuration, SimTime};

/// The warm-up lasts as long as this many requests of each user take.
const WARMUP_REQUESTS_A_USER: u64 = 2;
const LEAST_WARMUP_REQUESTS: u64 = 200;
/// The measured time, in warm-ups.
const MEASURED_WARMUPS: u64 = 5;
const SECOND_US: u64 = 1_000_000;

/// The run that `assemble` makes, with a warm-up and a horizon if it is a closed loop without an end.
pub(super) fn assemble(
    scenario: &Scenario,
    assemble: impl Fn(&Scenario) -> Result<Run, InputError>,
) -> Result<Run, InputError> {
    let Some(traffic) = scenario.service.traffic.synthetic() else { return assemble(scenario) };
    let is_endless =
        traffic.is_one_client && traffic.requests.is_none() && scenario.horizon.is_none();
    let Some(users) = traffic.users.filter(|_| is_endless) else { return assemble(scenario) };

    let users = (f64::from(users.count) * traffic.rate_scale.unwrap_or(1.0)).round() as u64;
    let mut short = scenario.clone();
    short.service.traffic.cap((WARMUP_REQUESTS_A_USER * users).max(LEAST_WARMUP_REQUESTS));
    let trial = assemble(&short)?;
    // A trial that fails is the run, which then reports why.
    let Some(took) = length_of(&trial) else { return Ok(trial) };

    // Whole seconds, so that a user can type the same run.
    let warmup_us = took.micros().div_ceil(SECOND_US).max(1).saturating_mul(SECOND_US);
    let mut scenario = scenario.clone();
    if scenario.measure.warmup == SimDuration::ZERO {
        let faults = trial.deployment.timed_faults.iter().map(|(at, _)| at.micros());
        scenario.measure.warmup = SimDuration::from_micros(faults.fold(warmup_us, u64::min));
    }
    let measured = SimDuration::from_micros(warmup_us.saturating_mul(MEASURED_WARMUPS));
    let horizon = SimTime::ZERO + scenario.measure.warmup + measured;
    scenario.horizon = Some(horizon.max(trial.time_to_settle()));
    assemble(&scenario)
}

fn length_of(run: &Run) -> Option<SimTime> {
    let execution = Execution { choice: ExecutorChoice::Sequential, threads: 1, optimism: None };
    let mut end = SimTime::ZERO;
    let mut visitor = |request: &crate::fleet::processes::RequestRecord| {
        end = end.max(request.end);
        Ok(())
    };
    let (executor, detail) = (run.executor(&execution), Detail::default());
    run.execute(&executor, detail, Some(&mut visitor)).ok()?;
    Some(end)
}
