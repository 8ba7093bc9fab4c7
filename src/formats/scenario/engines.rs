//! What settings add to every engine: offload tiers and adapters.

use std::path::PathBuf;

use fleetwarp_base::InputError;
use fleetwarp_fleet::lora::{LoraSettings, LoraSpec};
use fleetwarp_fleet::offload::{Capacity, OffloadSpec, TierSpec};
use fleetwarp_fleet::processes::FrontEnd;
use fleetwarp_fleet::scenario::Pool;
use fleetwarp_pricing::Balancing;

use super::{ScenarioFile, Sources};
use crate::{Catalog, lora, offload};

/// A setting that is `None` is left to the scenario.
#[derive(Clone, Debug, Default)]
pub struct EngineSources {
    pub transfers_contend: bool,
    pub balancing: Option<Balancing>,
    pub front_end: FrontEnd,
    pub offload_config: Option<PathBuf>,
    pub cpu_blocks: Option<u32>,
    pub has_offload_threshold: bool,
    pub lora_config: Option<PathBuf>,
    /// A file with the costs that `lora_config` leaves out.
    pub lora_defaults: Option<PathBuf>,
    pub lora: LoraSettings,
}

/// Gives every pool the tiers of the settings, and the cluster the devices of all tiers.
pub(super) fn add_offload(
    sources: &Sources,
    file: &mut ScenarioFile,
    catalog: &Catalog,
) -> Result<(), InputError> {
    let given = given_tiers(sources, &mut file.warnings)?;
    for pool in &mut file.pools {
        given.as_ref().map_or(Ok(()), |given| add_tiers(pool, given))?;
        let Some(OffloadSpec { origin, tiers, .. }) = &pool.offload else { continue };
        let is_stated = *origin == file.origin.to_string();
        for tier in tiers {
            let device = catalog.storage(&file.origin, &tier.place, &tier.class);
            let device = device.map_err(|it| if is_stated { it } else { it.with_origin(origin) });
            file.cluster.storage.push(device?);
        }
    }
    Ok(())
}

fn given_tiers(
    sources: &Sources,
    warnings: &mut Vec<String>,
) -> Result<Option<OffloadSpec>, InputError> {
    let given = &sources.engines;
    if given.has_offload_threshold {
        warnings
            .push("‹kv_offload_threshold›: has no effect: blocks are written through".to_owned());
    }
    match (&given.offload_config, given.cpu_blocks.filter(|blocks| *blocks > 0)) {
        (Some(_), Some(_)) => {
            let problem = "excludes ‹kv_offload_config›";
            Err(InputError::new("‹kv_cpu_blocks›", "", problem, "give one of the two"))
        }
        (Some(path), None) => offload::read(&sources.read(path)?, warnings).map(Some),
        (None, blocks) => Ok(blocks.map(OffloadSpec::cpu_blocks)),
    }
}

/// As in BLIS, tiers from elsewhere may only repeat those of the scenario.
pub(super) fn add_tiers(pool: &mut Pool, given: &OffloadSpec) -> Result<(), InputError> {
    let mut merged = given.clone();
    if let Some(stated) = &pool.offload {
        let gpus = f64::from(pool.deployment.parallel.gpus_per_rank());
        let repeats = |(stated, given): (&TierSpec, &TierSpec)| {
            let is_same_size = match (stated.capacity, given.capacity) {
                (Capacity::EngineBytes(all), Capacity::GpuBytes(each)) => all == each * gpus,
                (_, given) => given == Capacity::Unlimited,
            };
            stated.class == given.class && is_same_size
        };
        if stated.tiers.len() != given.tiers.len()
            || !stated.tiers.iter().zip(&given.tiers).all(repeats)
        {
            let place = &pool.deployment.place;
            let problem = format!("differs from the tiers of `{place}` in {}", stated.origin);
            let remedy =
                "keep one of the two; a scenario's `bytes` are for all the GPUs of an engine";
            return Err(InputError::new(&given.origin, "", problem, remedy));
        }
        for (tier, stated) in merged.tiers.iter_mut().zip(&stated.tiers) {
            tier.capacity = stated.capacity;
        }
    }
    (pool.offload, pool.deployment.has_offload) = (Some(merged), true);
    Ok(())
}

pub(super) fn read_lora(
    sources: &Sources,
    warnings: &mut Vec<String>,
) -> Result<Option<LoraSpec>, InputError> {
    let given = &sources.engines;
    let Some(config) = &given.lora_config else {
        let unused = "‹defaults_filepath›: has no effect without ‹lora_config›";
        warnings.extend(given.lora_defaults.as_ref().map(|_| unused.to_owned()));
        return Ok(None);
    };
    let defaults = sources.read_some(&given.lora_defaults)?;
    lora::read(&sources.read(config)?, defaults.as_ref(), given.lora).map(Some)
}
