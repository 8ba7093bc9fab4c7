//! Decides where a scenario's requests come from. A setting wins over any file.

use std::path::{Path, PathBuf};

use fleetwarp_base::InputError;
use fleetwarp_fleet::scenario::{Synthetic, Traffic};
use fleetwarp_warp::SimDuration;
use fleetwarp_workload::spec::{MAX_TOKENS, Users, WorkloadSpec};

use super::{Library, ScenarioFile, ScenarioWorkload, Sources, WorkloadAcceptance};
use crate::agentic::AgenticOptions;
use crate::catalog::Lengths;
use crate::trace::{self, ReplayOptions};
use crate::workload::{LengthOptions, OneClient, Spacing, overrides, parse_in};
use crate::{Catalog, Source};

// BLIS's defaults.
const RATE: f64 = 1.0;
const LENGTHS: Lengths = Lengths { mean: 512, stdev: 256, min: 1, max: MAX_TOKENS };
/// The name that stands for no preset.
const NO_PRESET: &str = "distribution";

#[derive(Clone, Debug, PartialEq)]
pub enum TrafficSources {
    Synthetic(Box<SyntheticOptions>),
    Trace(Box<ReplayOptions>),
    Agentic(Box<AgenticOptions>),
}

/// The settings of synthetic traffic.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SyntheticOptions {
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
    pub prompt: LengthOptions,
    pub output: LengthOptions,
}

impl Default for TrafficSources {
    fn default() -> TrafficSources {
        TrafficSources::Synthetic(Box::default())
    }
}

impl TrafficSources {
    /// The same recorded traffic, with its relative paths starting from `folder`.
    pub(super) fn within(&self, folder: &Path) -> TrafficSources {
        let mut moved = self.clone();
        let paths: Vec<Option<&mut PathBuf>> = match &mut moved {
            TrafficSources::Synthetic(_) => Vec::new(),
            TrafficSources::Trace(it) => vec![Some(&mut it.path), it.header.as_mut()],
            TrafficSources::Agentic(it) => {
                vec![it.descriptor.as_mut(), it.corpus.as_mut(), it.corpus_folder.as_mut()]
            }
        };
        paths.into_iter().flatten().for_each(|path| *path = folder.join(&path));
        moved
    }
}

pub(super) fn read(
    sources: &Sources,
    file: &mut ScenarioFile,
    catalog: &Catalog,
) -> Result<Traffic, InputError> {
    Ok(match sources.traffic.within(&sources.folder) {
        TrafficSources::Trace(given) => Traffic::Trace(Box::new(trace::read(&given)?)),
        TrafficSources::Agentic(given) => Traffic::Agentic(Box::new(given.resolve()?)),
        TrafficSources::Synthetic(given) => {
            let mut spec = given.spec(sources, file, catalog)?;
            given.timeout.inspect(|timeout| spec.set_timeout(*timeout));
            let SyntheticOptions { users, rate_scale, requests, .. } = *given;
            let is_one_client = given.is_one_client(file);
            let unitless_horizon = sources.horizon.filter(|_| sources.horizon_lacks_unit);
            Traffic::Synthetic(Box::new(Synthetic {
                spec,
                unitless_horizon,
                is_one_client,
                users,
                rate_scale,
                requests,
            }))
        }
    })
}

/// Gives each drafter the acceptance that the file leaves to the traffic or to the registry.
pub(super) fn complete_acceptance(
    sources: &Sources,
    file: &mut ScenarioFile,
    library: &Library,
) -> Result<(), InputError> {
    let preset = match &sources.traffic {
        TrafficSources::Synthetic(given) => given.preset(file).cloned(),
        _ => None,
    };
    let workload = || match (sources.traffic.within(&sources.folder), preset) {
        (TrafficSources::Agentic(given), _) => given.acceptance(),
        (_, Some(name)) => Ok(library.catalog.preset(&name)?.acceptance),
        _ => Ok(WorkloadAcceptance::default()),
    };
    file.complete_acceptance(workload, &library.registry)
}

impl SyntheticOptions {
    fn spec(
        &self,
        sources: &Sources,
        scenario: &ScenarioFile,
        catalog: &Catalog,
    ) -> Result<WorkloadSpec, InputError> {
        let parse = |source: &Source| parse_in(&sources.folder, source);
        if let Some(path) = &self.spec {
            return self.over(parse(&sources.read(path)?)?);
        }
        if let Some(ScenarioWorkload::Spec(source)) = &scenario.workload
            && !self.is_one_client(scenario)
        {
            return parse(source);
        }
        let mut spec = self.one_client(self.preset(scenario), catalog)?;
        if let Some(ScenarioWorkload::Spec(source)) = &scenario.workload {
            spec.warnings.push(format!("the traffic flags replace {}", source.origin));
        }
        Ok(spec)
    }

    fn over(&self, mut spec: WorkloadSpec) -> Result<WorkloadSpec, InputError> {
        if self.preset.as_ref().is_some_and(|name| name != NO_PRESET) {
            let problem = format!("and {} both give the lengths", spec.origin);
            return Err(InputError::new("‹workload›", "", problem, "pass one of them"));
        }
        self.rate.map_or(Ok(()), |rate| overrides::set_rate(&mut spec, rate))?;
        self.spacing.map_or(Ok(()), |spacing| overrides::set_spacing(&mut spec, spacing))?;
        self.users.map_or(Ok(()), |users| spec.set_users(users))?;
        self.prefix_tokens.map_or(Ok(()), |tokens| overrides::set_prefix(&mut spec, tokens))?;
        if [self.prompt, self.output] != [LengthOptions::default(); 2] {
            overrides::set_lengths(&mut spec, [self.prompt, self.output], LENGTHS)?;
        }
        Ok(spec)
    }

    /// Whether the settings describe the traffic, and no spec does.
    fn is_one_client(&self, scenario: &ScenarioFile) -> bool {
        let has_spec = matches!(scenario.workload, Some(ScenarioWorkload::Spec(_)));
        self.spec.is_none() && (self.describe_traffic() || !has_spec)
    }

    /// The preset that gives the lengths, if one does.
    fn preset<'a>(&'a self, scenario: &'a ScenarioFile) -> Option<&'a String> {
        match (&self.preset, &scenario.workload) {
            _ if self.spec.is_some() => None,
            (Some(name), _) => Some(name).filter(|name| *name != NO_PRESET),
            (None, Some(ScenarioWorkload::Shape(name))) => Some(name),
            (None, _) => None,
        }
    }

    /// Whether any setting describes a client, and so replaces the scenario's spec.
    fn describe_traffic(&self) -> bool {
        self.preset.is_some()
            || self.rate.is_some()
            || self.spacing.is_some()
            || self.users.is_some()
            || self.prefix_tokens.is_some()
            || [self.prompt, self.output] != [LengthOptions::default(); 2]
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
        let mut spec = OneClient {
            rate: self.rate.unwrap_or(RATE),
            spacing: self.spacing.unwrap_or_default(),
            users: self.users,
            prefix_tokens: self.prefix_tokens.unwrap_or(prefix_tokens),
            prompt: (self.prompt, prompt),
            output: (self.output, output),
        }
        .spec()?;
        if let Some(name) = preset.filter(|_| shape.is_some_and(|it| it.states_routing)) {
            let warning = "`routing` is read only from the scenario";
            spec.warnings.push(format!("preset {name}: {warning}"));
        }
        Ok(spec)
    }
}
