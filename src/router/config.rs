//! Turns an `EndpointPickerConfig` into scorers and producers, with llm-d's injected defaults.

use super::plugins::{self, LoadScorer, Parameters, Plugin, PrefixScorer};
use super::prefix_index::PrefixSettings;
use super::ranking::{FULL_POINTS, Weight};
use crate::spec::InputError;
use crate::spec::router::RouterSpec;

/// The policy of every router of a run. It holds no state.
#[derive(Default)]
pub struct RouterConfig {
    pub(super) load_scorers: Vec<(Box<dyn LoadScorer>, Weight)>,
    /// Each with the position of the producer that it reads.
    pub(super) prefix_scorers: Vec<(Box<dyn PrefixScorer>, Weight, usize)>,
    /// Only those that a scorer reads: no other can change a decision.
    pub(super) prefix_producers: Vec<PrefixSettings>,
}

impl RouterConfig {
    pub fn build(spec: &RouterSpec) -> Result<RouterConfig, InputError> {
        let declared = declare(spec)?;
        let profile = profile(spec, &declared)?;
        let total_weight: f64 = profile.iter().map(|&(_, weight)| weight).sum();

        let mut config = RouterConfig::default();
        let mut producer_names = Vec::new();
        for (position, weight) in profile.into_iter().filter(|&(_, weight)| weight > 0.0) {
            let weight = Weight(FULL_POINTS * (weight / total_weight));
            // Built afresh, since a profile may list one scorer twice.
            match plugins::build(&Parameters::of(spec, position))? {
                Plugin::LoadScorer(scorer) => {
                    check_in_flight_producer(spec, &declared, position, scorer.producer())?;
                    config.load_scorers.push((scorer, weight));
                }
                Plugin::PrefixScorer(scorer) => {
                    let name = scorer.producer().unwrap_or(plugins::PREFIX_PRODUCER).to_owned();
                    if !producer_names.contains(&name) {
                        let settings = prefix_producer(spec, &declared, position, &name)?;
                        config.prefix_producers.push(settings);
                        producer_names.push(name.clone());
                    }
                    let producer = producer_names.iter().take_while(|it| **it != name).count();
                    config.prefix_scorers.push((scorer, weight, producer));
                }
                _ => unreachable!("a profile's weights are its scorers'"),
            }
        }
        Ok(config)
    }
}

/// Builds every declared plugin, in the order of `spec.plugins`.
fn declare(spec: &RouterSpec) -> Result<Vec<Plugin>, InputError> {
    let build = |position: usize| {
        let name = spec.plugins[position].name();
        if find(spec, name) != Some(position) {
            let problem = format!("the name `{name}` is taken");
            let place = format!("plugins[{position}]");
            return Err(InputError::new(&spec.origin, place, problem, "give it its own `name`"));
        }
        plugins::build(&Parameters::of(spec, position))
    };
    (0..spec.plugins.len()).map(build).collect()
}

fn find(spec: &RouterSpec, name: &str) -> Option<usize> {
    spec.plugins.iter().position(|plugin| plugin.name() == name)
}

/// The scorers of the one profile, as positions in `spec.plugins` with their weights.
fn profile(spec: &RouterSpec, declared: &[Plugin]) -> Result<Vec<(usize, f64)>, InputError> {
    let error = |place: &str, problem: &str, remedy: &str| {
        Err(InputError::new(&spec.origin, place, problem, remedy))
    };
    let profile = match spec.scheduling_profiles.as_slice() {
        [] => {
            let scorers = (0..declared.len()).filter(|&position| declared[position].is_scorer());
            return Ok(scorers.map(|position| (position, 1.0)).collect());
        }
        [only] => only,
        _ => return error("schedulingProfiles", "only one profile is simulated yet", "keep one"),
    };
    let (mut scorers, mut has_picker) = (Vec::new(), false);
    for (index, entry) in profile.plugins.iter().enumerate() {
        let place = format!("schedulingProfiles[0].plugins[{index}]");
        let Some(position) = find(spec, &entry.plugin_ref) else {
            let problem = format!("no plugin is named `{}`", entry.plugin_ref);
            return error(&place, &problem, "declare it under `plugins` or correct the name");
        };
        let weight = entry.weight.unwrap_or(1.0);
        if !(0.0..=1e9).contains(&weight) {
            return error(&place, &format!("the weight is {weight}"), "give one from 0 to 1e9");
        }
        if declared[position].is_scorer() {
            scorers.push((position, weight));
        } else if matches!(declared[position], Plugin::Picker)
            && std::mem::replace(&mut has_picker, true)
        {
            let problem = format!("profile `{}` has a second picker", profile.name);
            return error(&place, &problem, "keep one");
        }
    }
    Ok(scorers)
}

fn prefix_producer(
    spec: &RouterSpec,
    declared: &[Plugin],
    scorer: usize,
    name: &str,
) -> Result<PrefixSettings, InputError> {
    match find(spec, name).map(|position| &declared[position]) {
        Some(Plugin::PrefixProducer(settings)) => Ok(settings.clone()),
        None if name == plugins::PREFIX_PRODUCER => Ok(PrefixSettings::default()),
        _ => Err(missing_producer(spec, scorer, name, plugins::PREFIX_PRODUCER)),
    }
}

/// Every in-flight producer counts the same requests, so a scorer's need only exist.
fn check_in_flight_producer(
    spec: &RouterSpec,
    declared: &[Plugin],
    scorer: usize,
    name: Option<&str>,
) -> Result<(), InputError> {
    let Some(name) = name else { return Ok(()) };
    match find(spec, name).map(|position| &declared[position]) {
        Some(Plugin::InFlightProducer) => Ok(()),
        None if name == plugins::IN_FLIGHT_PRODUCER => Ok(()),
        _ => Err(missing_producer(spec, scorer, name, plugins::IN_FLIGHT_PRODUCER)),
    }
}

fn missing_producer(spec: &RouterSpec, scorer: usize, name: &str, kind: &str) -> InputError {
    let (place, problem) =
        (format!("plugins[{scorer}].parameters"), format!("no {kind} is named `{name}`"));
    InputError::new(&spec.origin, place, problem, "declare one under `plugins` or correct the name")
}
