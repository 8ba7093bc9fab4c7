//! The inputs of one run, and the changes that a planning command makes to them.

use super::window::Window;
use super::{Listener, Target};
use crate::run::{Run, RunOptions, Traffic};
use crate::spec::{InputError, Scenario, ScenarioDocuments, ScenarioRequest};
use crate::warp::SimTime;

/// The least time over which the targets are judged when a rack fails. The shorter it is, the more
/// the moment of the failure weighs.
const LEAST_OUTAGE_S: f64 = 300.0;

/// What `run` or `replay` would be told to simulate.
#[derive(Clone, Debug)]
pub struct Setup {
    pub options: RunOptions,
    pub traffic: Traffic,
}

impl Setup {
    /// The subcommand that simulates it.
    pub fn command(&self) -> &'static str {
        if self.is_synthetic() { "run" } else { "replay" }
    }

    pub fn is_synthetic(&self) -> bool {
        matches!(self.traffic, Traffic::Synthetic(_))
    }

    pub fn scenario(&self) -> Result<Scenario, InputError> {
        self.options.load_scenario()
    }

    pub fn documents(&self) -> Result<ScenarioDocuments, InputError> {
        let RunOptions { scenario, scenario_folder, overrides, .. } = &self.options;
        let folder = scenario_folder.as_deref();
        ScenarioDocuments::load(&ScenarioRequest {
            scenario,
            folder,
            overrides,
            ..Default::default()
        })
    }

    pub fn assemble(&self, listener: &dyn Listener) -> Result<Run, InputError> {
        Run::assemble(&self.options, &self.traffic).inspect(|run| pass_on_warnings(run, listener))
    }

    /// Its fleet, under the traffic that the scenario of `other` brings.
    pub fn assemble_beside(
        &self,
        other: &Setup,
        listener: &dyn Listener,
    ) -> Result<Run, InputError> {
        let run = Run::with_traffic_of(&other.scenario()?, &self.options, &self.traffic);
        run.inspect(|run| pass_on_warnings(run, listener))
    }

    pub fn with_seed(&self, seed: u64) -> Setup {
        let mut setup = self.clone();
        setup.options.seed = Some(seed);
        setup
    }

    /// Whether the flags ask for the same requests and measure the same ones.
    pub fn has_the_traffic_of(&self, other: &Setup) -> bool {
        let traffic = |Setup { options, traffic }: &Setup| {
            format!("{:?}", (traffic, options.seed, options.horizon, options.measure.warmup))
        };
        traffic(self) == traffic(other)
    }

    /// Refuses a spec whose own end comes before its peak. A typed end chooses the stretch to judge.
    pub(super) fn check_reaches_its_peak(&self, run: &Run) -> Result<(), InputError> {
        let Traffic::Synthetic(flags) = &self.traffic else { return Ok(()) };
        let cap = flags.requests.filter(|cap| *cap > 0);
        let Some((spec, end)) = run.missed_peak(cap, self.options.horizon) else { return Ok(()) };
        let problem = "its `num_requests` or `horizon` ends the traffic before its peak, so the \
                       fleet would be judged on a lighter load";
        let remedy = format!(
            "pass --horizon {}m --num-requests 0 to run through the peak, or type the end of the \
             stretch to judge",
            end.micros().div_ceil(60_000_000)
        );
        Err(InputError::new(spec, "", problem, remedy))
    }

    /// For steady traffic, `--warmup`, `--horizon` and `--num-requests` are the least to use.
    pub(super) fn least_window(&self) -> Window {
        let requests = match &self.traffic {
            Traffic::Synthetic(flags) => flags.requests,
            Traffic::Trace(_) | Traffic::Agentic(_) => None,
        };
        let warmup = SimTime::ZERO + self.options.measure.warmup;
        let measured = self.options.horizon.unwrap_or(SimTime::ZERO);
        let outage_s = if self.loses_racks() { LEAST_OUTAGE_S } else { 0.0 };
        let measured_s = measured.as_secs_f64().max(outage_s);
        Window::at_least(warmup.as_secs_f64(), measured_s, requests.unwrap_or(0))
    }

    /// The run through `window`, if the traffic is steady. It need not have an end of its own.
    pub(super) fn steady_within(&self, window: &Window, targets: &[Target]) -> Option<Run> {
        let Traffic::Synthetic(_) = self.traffic else { return None };
        let Setup { options, traffic } = self.within(window, targets);
        Run::assemble(&options, &traffic).ok().filter(|run| self.is_steady(run))
    }

    /// Steady traffic that goes on through `window`, whatever ended it before.
    pub(super) fn within(&self, window: &Window, targets: &[Target]) -> Setup {
        let mut setup = self.clone();
        setup.options.horizon = Some(window.horizon(targets));
        setup.options.horizon_lacks_unit = false;
        setup.options.measure.warmup = window.span().start - SimTime::ZERO;
        setup.move_rack_failure(window.failure());
        if let Traffic::Synthetic(flags) = &mut setup.traffic {
            // A cap of 0 is no cap.
            flags.requests = Some(0);
        }
        setup
    }
}

pub(super) fn pass_on_warnings(run: &Run, listener: &dyn Listener) {
    run.warnings.iter().for_each(|warning| listener.warn(warning));
}
