//! Steady traffic, for which a run of any length will do, and how a window gives it one.

use fleetwarp_base::InputError;
use fleetwarp_fleet::faults::Onset;
use fleetwarp_fleet::run::Run;
use fleetwarp_fleet::scenario::Scenario;
use fleetwarp_warp::SimTime;

use super::Target;
use super::window::Window;

/// The least time over which the targets are judged when a rack fails. The shorter it is, the more
/// the moment of the failure weighs.
const LEAST_OUTAGE_S: f64 = 300.0;

/// An autoscaler and the user's faults have times of their own, as a trace does.
pub(super) fn is_steady(scenario: &Scenario, run: &Run) -> bool {
    let has_faults = scenario.faults.as_ref().is_some_and(|spec| !spec.faults.is_empty());
    run.workload.is_steady() && !run.is_elastic() && !has_faults
}

/// Refuses a spec whose own end comes before its peak. An end that is set chooses the stretch to judge.
pub(super) fn check_reaches_its_peak(scenario: &Scenario, run: &Run) -> Result<(), InputError> {
    let Some(traffic) = scenario.service.traffic.synthetic() else { return Ok(()) };
    let cap = traffic.requests.filter(|cap| *cap > 0);
    let Some((spec, end)) = run.workload.missed_peak(cap, scenario.horizon) else { return Ok(()) };
    let problem = "its `num_requests` or `horizon` ends the traffic before its peak, so the \
                   fleet would be judged on a lighter load";
    let remedy = format!(
        "pass ‹horizon› {}m ‹num_requests› 0 to run through the peak, or type the end of the \
         stretch to judge",
        end.micros().div_ceil(60_000_000)
    );
    Err(InputError::new(spec, "", problem, remedy))
}

impl Window {
    /// For steady traffic, a stated warm-up, horizon and number of requests are the least to use.
    pub(super) fn least_for(scenario: &Scenario) -> Window {
        let requests = scenario.service.traffic.synthetic().and_then(|it| it.requests);
        let warmup = SimTime::ZERO + scenario.measure.warmup;
        let measured = scenario.horizon.unwrap_or(SimTime::ZERO);
        let outage_s = if scenario.outage.is_some() { LEAST_OUTAGE_S } else { 0.0 };
        let measured_s = measured.as_secs_f64().max(outage_s);
        Window::at_least(warmup.as_secs_f64(), measured_s, requests.unwrap_or(0))
    }

    /// The run through it, if the traffic is steady. That need not have an end of its own.
    pub(super) fn steady_run(&self, scenario: &Scenario, targets: &[Target]) -> Option<Run> {
        scenario.service.traffic.synthetic()?;
        Run::new(&self.impose(scenario, targets)).ok().filter(|run| is_steady(scenario, run))
    }

    /// Steady traffic that goes on through it, whatever ended that before.
    pub(super) fn impose(&self, scenario: &Scenario, targets: &[Target]) -> Scenario {
        let mut scenario = scenario.clone();
        scenario.horizon = Some(self.horizon(targets));
        scenario.measure.warmup = self.span().start - SimTime::ZERO;
        if let Some(outage) = &mut scenario.outage {
            outage.onset = Onset::At(self.failure());
        }
        scenario.service.traffic.cap(0);
        scenario
    }
}
