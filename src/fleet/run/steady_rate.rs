//! Gives a rate a length when none was set: the default number of requests if they give steady
//! figures, and otherwise as long as the fleet takes to show its steady state or its overload.

use fleetwarp_base::InputError;
use fleetwarp_warp::{SimDuration, SimTime};

use super::Run;
use super::steady_loop::{LEAST_WARMUP_REQUESTS, measured_after, sending, visit_requests};
use crate::processes::RequestRecord;
use crate::scenario::Scenario;

/// A run is steady if it lasts this many times as long as a request does.
const STEADY_LIFETIMES: f64 = 10.0;
/// A fleet has filled once requests have come for this many times their mean time in an engine.
const FILLING_TIMES: f64 = 2.0;
/// Near saturation it fills slowly: it has not if that time grew by this factor from the last trial.
const STILL_SLOWING: f64 = 1.25;
/// A warm-up lasts at least this many times the mean time in an engine.
const WARMUP_TIMES: f64 = 3.0;
/// A fleet is swamped if requests wait this many times as long as they run.
const SWAMPING_WAIT: f64 = 2.0;
const TRIAL_GROWTH: u64 = 4;
/// No trial is made longer once it has this many requests.
const MOST_TRIAL_REQUESTS: u64 = 1_000_000;
const LEAST_SWAMPED_REQUESTS: u64 = 2_000;

/// The run of `scenario`, lengthened if only the default cap ends it and does so too soon.
pub(super) fn assemble(scenario: &Scenario) -> Result<Run, InputError> {
    let mut run = Run::as_given(scenario)?;
    if !run.has_default_length {
        return Ok(run);
    }
    let chosen = |run| Run { has_default_length: true, ..run };
    if run.time_to_settle() > SimTime::ZERO {
        // Scaling and failing are what such a run is to show, so they are no warm-up.
        let last = run.workload.requests()?.last().transpose()?;
        if last.is_some_and(|request| request.arrival > run.time_to_settle()) {
            return Ok(run);
        }
        let longer = Scenario { horizon: Some(run.time_to_settle()), ..scenario.clone() };
        return Run::as_given(&longer).map(chosen);
    }

    let mut shorter = Trial::default();
    // A trial that fails is the run, which then reports why.
    while let Some(trial) = Trial::of(&run) {
        if run.has_default_length && trial.is_steady(run.measure.start) {
            break;
        } else if trial.is_swamped() || trial.requests >= MOST_TRIAL_REQUESTS {
            // A count bounds the work at any rate, and no horizon cuts off the longest waits.
            let warmup = trial.rate() * run.measure.start.as_secs_f64();
            let requests = trial.requests.max(LEAST_SWAMPED_REQUESTS).saturating_add(warmup as u64);
            return sending(scenario, requests).map(chosen);
        } else if trial.has_filled(&shorter) {
            return Run::as_given(&measured_after(trial.warmup(), scenario, &run)).map(chosen);
        }
        run = sending(scenario, TRIAL_GROWTH * trial.requests)?;
        shorter = trial;
    }
    Ok(run)
}

/// What a short run showed. The times are sums over the requests that completed.
#[derive(Default)]
struct Trial {
    requests: u64,
    completed: u64,
    last_arrival_s: f64,
    waited_s: f64,
    ran_s: f64,
    longest_run_s: f64,
}

impl Trial {
    fn of(run: &Run) -> Option<Trial> {
        let mut trial = Trial::default();
        visit_requests(run, |request| trial.add(request))?;
        Some(trial)
    }

    fn add(&mut self, request: &RequestRecord) {
        self.requests += 1;
        self.last_arrival_s = self.last_arrival_s.max(request.arrival.as_secs_f64());
        if request.outcome.is_completed() {
            let ran_s = request.end.as_secs_f64() - request.scheduled.as_secs_f64();
            self.completed += 1;
            self.waited_s += request.scheduled.as_secs_f64() - request.arrival.as_secs_f64();
            self.ran_s += ran_s;
            self.longest_run_s = self.longest_run_s.max(ran_s);
        }
    }

    fn mean(&self, sum_s: f64) -> f64 {
        sum_s / self.completed.max(1) as f64
    }

    /// Requests a second. They may all have come in one microsecond.
    fn rate(&self) -> f64 {
        self.requests as f64 / self.last_arrival_s.max(1e-6)
    }

    /// Whether its figures from `start` on are steady ones.
    fn is_steady(&self, start: SimTime) -> bool {
        let lifetime_s = self.mean(self.waited_s + self.ran_s);
        self.last_arrival_s - start.as_secs_f64() >= STEADY_LIFETIMES * lifetime_s
            && self.waited_s <= SWAMPING_WAIT * self.ran_s
    }

    fn is_swamped(&self) -> bool {
        self.waited_s > SWAMPING_WAIT * self.ran_s || 2 * self.completed < self.requests
    }

    fn has_filled(&self, shorter: &Trial) -> bool {
        let ran_s = self.mean(self.ran_s);
        let is_slowing = ran_s > STILL_SLOWING * shorter.mean(shorter.ran_s);
        self.last_arrival_s >= ran_s * if is_slowing { STEADY_LIFETIMES } else { FILLING_TIMES }
    }

    fn warmup(&self) -> SimDuration {
        let to_fill_s = self.longest_run_s.max(WARMUP_TIMES * self.mean(self.ran_s));
        let for_requests_s = LEAST_WARMUP_REQUESTS as f64 / self.rate();
        SimDuration::from_micros_f64(1e6 * to_fill_s.max(for_requests_s))
    }
}
