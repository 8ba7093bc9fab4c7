//! The files by which a fleet changes: its policy, its autoscalers and its faults.

use std::path::PathBuf;

use fleetwarp_base::InputError;
use fleetwarp_engine::{Preemption, Scheduler};
use fleetwarp_fleet::faults::FaultsSpec;
use fleetwarp_fleet::policy::PolicySpec;
use fleetwarp_fleet::scaling::check_tick;
use fleetwarp_fleet::scenario::Autoscaling;
use fleetwarp_warp::SimDuration;
use serde::Deserialize;

use super::reader::Reader;
use super::router_block::{Paths, files};
use super::{ScenarioFile, Sources};
use crate::{Catalog, Source, faults, keda, policy};

/// A setting that is given wins over the policy file, and that over the scenario.
#[derive(Clone, Debug, Default)]
pub struct ChangeSources {
    pub policy_config: Option<PathBuf>,
    pub scheduler: Option<Scheduler>,
    pub preemption: Option<Preemption>,
    pub scaled_objects: Vec<PathBuf>,
    pub autoscaler_interval: Option<SimDuration>,
    pub faults: Option<PathBuf>,
}

/// Those that the scenario names.
#[derive(Clone, Debug, Default)]
pub struct ChangeFiles {
    pub policy_config: Option<Source>,
    pub scaled_objects: Vec<Source>,
    pub faults: Option<Source>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AutoscalingKeys {
    policy_config: Option<String>,
    scaled_objects: Option<Paths>,
}

impl ChangeFiles {
    pub(super) fn read(
        reader: &Reader,
        autoscaling: Option<AutoscalingKeys>,
        faults: Option<String>,
    ) -> Result<ChangeFiles, InputError> {
        let keys = autoscaling.unwrap_or_default();
        let file = |place, path: Option<String>| path.map(|it| reader.file(place, &it)).transpose();
        Ok(ChangeFiles {
            policy_config: file("autoscaling.policy_config", keys.policy_config)?,
            scaled_objects: files(reader, "autoscaling.scaled_objects", keys.scaled_objects)?,
            faults: file("faults", faults)?,
        })
    }
}

pub(super) fn read_policy(
    sources: &Sources,
    file: &mut ScenarioFile,
    catalog: &Catalog,
) -> Result<PolicySpec, InputError> {
    let given = &sources.changes;
    let source = sources.read_some(&given.policy_config)?;
    let source = source.as_ref().or(file.change_files.policy_config.as_ref());
    let mut policy = source.map(policy::read).transpose()?.unwrap_or_default();
    policy.scheduler = given.scheduler.or(policy.scheduler);
    policy.preemption = given.preemption.or(policy.preemption);
    if let Some(class) = &policy.scaling.lifecycle.weight_source {
        let device = catalog.storage(&file.origin, "instance_lifecycle.weight_source", class);
        file.cluster.storage.push(device.map_err(|error| error.with_origin(&policy.origin))?);
    }
    Ok(policy)
}

pub(super) fn read_faults(
    sources: &Sources,
    file: &ScenarioFile,
) -> Result<Option<FaultsSpec>, InputError> {
    let source = sources.read_some(&sources.changes.faults)?;
    source.as_ref().or(file.change_files.faults.as_ref()).map(faults::read).transpose()
}

pub(super) fn read_autoscaling(
    sources: &Sources,
    file: &ScenarioFile,
) -> Result<Autoscaling, InputError> {
    let given = sources.read_all(&sources.changes.scaled_objects)?;
    let interval = sources.changes.autoscaler_interval;
    let mut autoscaling = Autoscaling { interval, ..Autoscaling::default() };
    for source in if given.is_empty() { &file.change_files.scaled_objects } else { &given } {
        autoscaling.scaled_objects.extend(keda::read(source, &mut autoscaling.warnings)?);
    }
    interval.map_or(Ok(()), |it| check_tick("‹model_autoscaler_interval_us›", "", it))?;
    Ok(autoscaling)
}
