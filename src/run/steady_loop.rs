//! Gives `--concurrency` a length when none was typed: long enough for steady figures.
//!
//! All users start together, so their first requests queue as no later ones do. How long that takes
//! to pass depends on the fleet, and a short trial run measures it.

use super::{Execution, ExecutorChoice, Run, RunOptions, Traffic, steady_rate};
use crate::cluster::RequestRecord;
use crate::report::Detail;
use crate::spec::{InputError, inputs};
use crate::warp::{SimDuration, SimTime};

/// The warm-up lasts as long as this many requests of each user take.
const WARMUP_REQUESTS_A_USER: u64 = 2;
pub(super) const LEAST_WARMUP_REQUESTS: u64 = 200;
/// The measured time, in warm-ups.
const MEASURED_WARMUPS: u64 = 5;
const SECOND_US: u64 = 1_000_000;

/// The run that `assemble` makes, with a length of its own if the traffic flags give it no end.
pub(super) fn assemble(
    options: &RunOptions,
    traffic: &Traffic,
    assemble: impl Fn(&RunOptions, &Traffic) -> Result<Run, InputError>,
) -> Result<Run, InputError> {
    inputs::keeping_streams(|| match traffic {
        Traffic::Synthetic(flags) if flags.users.is_none() => {
            steady_rate::assemble(options, flags, assemble)
        }
        _ => closed_loop(options, traffic, assemble),
    })
}

fn closed_loop(
    options: &RunOptions,
    traffic: &Traffic,
    assemble: impl Fn(&RunOptions, &Traffic) -> Result<Run, InputError>,
) -> Result<Run, InputError> {
    let Traffic::Synthetic(flags) = traffic else { return assemble(options, traffic) };
    let is_endless = flags.spec.is_none() && flags.requests.is_none() && options.horizon.is_none();
    let Some(users) = flags.users.filter(|_| is_endless) else { return assemble(options, traffic) };

    let users = (f64::from(users.count) * flags.rate_scale.unwrap_or(1.0)).round() as u64;
    let mut short = flags.clone();
    short.requests = Some((WARMUP_REQUESTS_A_USER * users).max(LEAST_WARMUP_REQUESTS));
    let trial = assemble(options, &Traffic::Synthetic(short))?;
    let mut end = SimTime::ZERO;
    match visit_requests(&trial, |request| end = end.max(request.end)) {
        Some(()) => assemble(&measured_after(end - SimTime::ZERO, options, &trial), traffic),
        // A trial that fails is the run, which then reports why.
        None => Ok(trial),
    }
}

/// `options` with a horizon that suits `warmup`, and with that warm-up unless they have their own.
pub(super) fn measured_after(warmup: SimDuration, options: &RunOptions, trial: &Run) -> RunOptions {
    // Whole seconds, so that a user can type the same run.
    let warmup_us = warmup.micros().div_ceil(SECOND_US).max(1).saturating_mul(SECOND_US);
    let mut options = options.clone();
    if options.measure.warmup == SimDuration::ZERO {
        let faults = trial.deployment.timed_faults.iter().map(|(at, _)| at.micros());
        options.measure.warmup = SimDuration::from_micros(faults.fold(warmup_us, u64::min));
    }
    let measured = SimDuration::from_micros(warmup_us.saturating_mul(MEASURED_WARMUPS));
    let horizon = SimTime::ZERO + options.measure.warmup + measured;
    options.horizon = Some(horizon.max(trial.time_to_settle()));
    options
}

/// Simulates `run`. Gives `None` if it fails.
pub(super) fn visit_requests(
    run: &Run,
    mut visit: impl FnMut(&RequestRecord) + Send,
) -> Option<()> {
    let execution = Execution { choice: ExecutorChoice::Sequential, threads: 1, optimism: None };
    let mut visitor = |request: &RequestRecord| {
        visit(request);
        Ok(())
    };
    let (executor, detail) = (run.executor(&execution), Detail::default());
    run.execute_logging(&executor, detail, &|_| (), Some(&mut visitor), &mut |_| ()).ok().map(drop)
}
