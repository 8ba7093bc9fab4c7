//! Decides where a run's requests come from. A typed flag wins over any file.

use std::path::PathBuf;

use super::{RunOptions, recorded_fleet};
use crate::spec::agentic::AgenticFlags;
use crate::spec::catalog::Lengths;
use crate::spec::workload::{FlagWorkload, LengthFlags, MAX_TOKENS, Spacing, Users, WorkloadSpec};
use crate::spec::{
    Catalog, InputError, Registry, Scenario, ScenarioWorkload, Source, WorkloadAcceptance,
};
use crate::warp::{SimDuration, SimTime};
use crate::workload::Workload;
use crate::workload::trace::v2::RecordedFleet;
use crate::workload::trace::{Replay, ReplayOptions, Settings, agents};

// BLIS's defaults.
pub(super) const SEED: u64 = 42;
const RATE: f64 = 1.0;
const REQUESTS: u64 = 100;
const LENGTHS: Lengths = Lengths { mean: 512, stdev: 256, min: 1, max: MAX_TOKENS };
/// The value of `--workload` that names no preset.
const NO_PRESET: &str = "distribution";

#[derive(Clone, Debug)]
pub enum Traffic {
    Synthetic(Box<SyntheticFlags>),
    Trace(Box<ReplayOptions>),
    Agentic(Box<AgenticFlags>),
}

/// The traffic flags that were typed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SyntheticFlags {
    pub spec: Option<PathBuf>,
    pub preset: Option<String>,
    pub rate: Option<f64>,
    pub spacing: Option<Spacing>,
    pub rate_scale: Option<f64>,
    pub users: Option<Users>,
    pub requests: Option<u64>,
    /// `Some(None)` asks for no timeout.
    pub timeout: Option<Option<SimDuration>>,
    pub prefix_tokens: Option<u32>,
    pub prompt: LengthFlags,
    pub output: LengthFlags,
}

pub(super) struct Resolved {
    pub workload: Workload,
    pub seed: u64,
    pub horizon: Option<SimTime>,
    /// Whether only the default number of requests ends it.
    pub has_default_length: bool,
    pub warnings: Vec<String>,
}

impl Traffic {
    /// Fills in what `scenario` and `options` leave to the traffic: the acceptance of drafts, and
    /// the router and the tiers that a trace was recorded with.
    pub(super) fn complete(
        &self,
        options: &mut RunOptions,
        scenario: &mut Scenario,
        catalog: &Catalog,
        registry: &Registry,
    ) -> Result<(), InputError> {
        if let Traffic::Trace(trace) = self
            && let Some(recorded) = RecordedFleet::of(trace)?
        {
            recorded_fleet::adopt(recorded, options, scenario)?;
        }
        let preset = match self {
            Traffic::Synthetic(flags) => flags.preset(scenario).cloned(),
            _ => None,
        };
        let workload = || match (self, preset) {
            (Traffic::Agentic(flags), _) => flags.acceptance(),
            (_, Some(name)) => Ok(catalog.preset(&name)?.acceptance),
            _ => Ok(WorkloadAcceptance::default()),
        };
        scenario.complete_acceptance(workload, registry)
    }

    pub(super) fn resolve(
        &self,
        options: &RunOptions,
        scenario: &Scenario,
        catalog: &Catalog,
        max_model_len: u32,
    ) -> Result<Resolved, InputError> {
        let (seed, horizon) = (options.seed, options.horizon);
        let settings = Settings { seed, default_seed: SEED, horizon, max_model_len };
        let parts = |replay: Replay| (replay.workload, replay.seed, replay.horizon);
        let (workload, seed, horizon) = match self {
            Traffic::Trace(trace) => parts(Replay::open(trace, settings)?),
            Traffic::Agentic(flags) => parts(agents::benchmark(&flags.resolve()?, settings)?),
            Traffic::Synthetic(flags) => {
                let mut spec = flags.spec(options, scenario, catalog)?;
                spec.seed = options.seed.unwrap_or(spec.seed);
                spec.horizon = options.horizon.or(spec.horizon);
                if let Some(timeout) = flags.timeout {
                    spec.set_timeout(timeout);
                }
                if let Some(factor) = flags.rate_scale {
                    spec.scale_rate(factor)?;
                }
                spec.num_requests = flags.requests.or(spec.num_requests);
                let (seed, horizon) = (spec.seed, spec.horizon);
                let origin = spec.origin.clone();
                let workload = Workload::generate(spec)?;
                if let Some(horizon) = horizon.filter(|_| workload.expected_requests() == Some(0)) {
                    check_unit(horizon, options, &origin)?;
                }
                (workload, seed, horizon)
            }
        };
        let has_default_length = matches!(self, Traffic::Synthetic(flags)
            if flags.is_one_client(scenario) && flags.requests.is_none() && horizon.is_none());
        let warnings = workload.warnings().to_vec();
        Ok(Resolved { workload, seed, horizon, has_default_length, warnings })
    }
}

/// Refuses a `horizon` that comes before any request, if it may have been meant in another unit.
fn check_unit(horizon: SimTime, options: &RunOptions, spec: &str) -> Result<(), InputError> {
    let count = horizon.micros();
    let problem = format!("is {count} microseconds, in which no request is expected");
    match options.horizon {
        Some(_) if !options.horizon_lacks_unit => Ok(()),
        Some(_) => {
            Err(InputError::new("--horizon", "", problem, format!("give a unit, as in {count}s")))
        }
        None => {
            let remedy = format!("write {count}000000 for {count} s, or raise the rates");
            Err(InputError::new(spec, "horizon", problem, remedy))
        }
    }
}

impl SyntheticFlags {
    fn spec(
        &self,
        options: &RunOptions,
        scenario: &Scenario,
        catalog: &Catalog,
    ) -> Result<WorkloadSpec, InputError> {
        if let Some(path) = &self.spec {
            let source = Source::read(path)?;
            return self.over(WorkloadSpec::parse(&source.origin, &source.text)?);
        }
        if let Some(ScenarioWorkload::Spec(source)) = &scenario.workload
            && !self.is_one_client(scenario)
        {
            return WorkloadSpec::parse(&source.origin, &source.text);
        }
        let mut spec = self.one_client(self.preset(scenario), catalog)?;
        if let Some(ScenarioWorkload::Spec(source)) = &scenario.workload {
            spec.warnings.push(format!("the traffic flags replace {}", source.origin));
        }
        // A typed horizon is enough to end the traffic, so it lifts the default cap.
        spec.num_requests = options.horizon.is_none().then_some(REQUESTS);
        Ok(spec)
    }

    fn over(&self, mut spec: WorkloadSpec) -> Result<WorkloadSpec, InputError> {
        if self.preset.as_ref().is_some_and(|name| name != NO_PRESET) {
            let problem = format!("and {} both give the lengths", spec.origin);
            return Err(InputError::new("--workload", "", problem, "pass one of them"));
        }
        self.rate.map_or(Ok(()), |rate| spec.set_rate(rate))?;
        self.spacing.map_or(Ok(()), |spacing| spec.set_spacing(spacing))?;
        self.users.map_or(Ok(()), |users| spec.set_users(users))?;
        self.prefix_tokens.map_or(Ok(()), |tokens| spec.set_prefix(tokens))?;
        if [self.prompt, self.output] != [LengthFlags::default(); 2] {
            spec.set_lengths([self.prompt, self.output], LENGTHS)?;
        }
        Ok(spec)
    }

    /// Whether the flags describe the traffic, and no spec does.
    fn is_one_client(&self, scenario: &Scenario) -> bool {
        let has_spec = matches!(scenario.workload, Some(ScenarioWorkload::Spec(_)));
        self.spec.is_none() && (self.describe_traffic() || !has_spec)
    }

    /// The preset that gives the lengths, if one does.
    fn preset<'a>(&'a self, scenario: &'a Scenario) -> Option<&'a String> {
        match (&self.preset, &scenario.workload) {
            _ if self.spec.is_some() => None,
            (Some(name), _) => Some(name).filter(|name| *name != NO_PRESET),
            (None, Some(ScenarioWorkload::Shape(name))) => Some(name),
            (None, _) => None,
        }
    }

    /// Whether any flag was typed that describes a client, and so replaces the scenario's spec.
    fn describe_traffic(&self) -> bool {
        self.preset.is_some()
            || self.rate.is_some()
            || self.spacing.is_some()
            || self.users.is_some()
            || self.prefix_tokens.is_some()
            || [self.prompt, self.output] != [LengthFlags::default(); 2]
    }

    fn one_client(
        &self,
        preset: Option<&String>,
        catalog: &Catalog,
    ) -> Result<WorkloadSpec, InputError> {
        let shape = preset.map(|name| catalog.preset(name)).transpose()?;
        let (prefix_tokens, prompt, output) = match &shape {
            Some(it) => (it.prefix_tokens, it.prompt, it.output),
            None => (0, LENGTHS, LENGTHS),
        };
        let mut spec = WorkloadSpec::from_flags(&FlagWorkload {
            rate: self.rate.unwrap_or(RATE),
            spacing: self.spacing.unwrap_or_default(),
            users: self.users,
            prefix_tokens: self.prefix_tokens.unwrap_or(prefix_tokens),
            prompt: (self.prompt, prompt),
            output: (self.output, output),
        })?;
        if let Some(name) = preset.filter(|_| shape.is_some_and(|it| it.states_routing)) {
            let warning = "`routing` is read only from the scenario";
            spec.warnings.push(format!("preset {name}: {warning}"));
        }
        spec.seed = SEED;
        Ok(spec)
    }
}
