//! A run's routers: their configuration, and how they share the fleet.

use std::path::{Path, PathBuf};

use crate::cluster::{PoolSize, Topology};
use crate::spec::router::{ConfigFlag, EppFlags, Fallback, RouterSpec, Rules};
use crate::spec::{InputError, RouterLayout, Scenario, Source};
use crate::warp::SimDuration;

/// Each replica keeps a row for each instance, and each row takes a few hundred bytes.
const MAX_REPLICA_ROWS: u64 = 1 << 24;

/// An option that is `None` is left to the scenario.
#[derive(Clone, Debug, Default)]
pub struct RouterOptions {
    pub configs: Vec<PathBuf>,
    pub manifests: Vec<PathBuf>,
    pub epp_flags: Vec<String>,
    pub rules: Option<Rules>,
    pub shards: Option<u32>,
    pub layout: Option<RouterLayout>,
    pub network_latency: SimDuration,
    pub scrape_jitter: Option<SimDuration>,
}

pub fn topology(
    options: &RouterOptions,
    scenario: &Scenario,
    pools: &[PoolSize],
) -> Result<Topology, InputError> {
    let instances: u32 = pools.iter().map(|pool| pool.groups * pool.instances_per_group).sum();
    // A cell has whole groups of every pool.
    let fewest = pools.iter().map(|pool| pool.groups).min().unwrap_or(0);
    let shards = options.shards.or(scenario.router.shards).unwrap_or(1);
    let too_many = |problem: String, most: u64| {
        let remedy = format!("use 1 to {most} shards");
        router_error(options.shards.is_some(), scenario, "shards", &problem, &remedy)
    };
    match options.layout.or(scenario.router.layout).unwrap_or(RouterLayout::Cells) {
        RouterLayout::Cells if (1..=fewest).contains(&shards) => Ok(Topology::cells(pools, shards)),
        RouterLayout::Cells => {
            let problem = format!("{fewest} instances cannot be cut into {shards} cells");
            Err(too_many(problem, fewest.into()))
        }
        RouterLayout::Replicas => {
            let most = (MAX_REPLICA_ROWS / u64::from(instances)).min(1 << 12);
            if !(1..=most).contains(&shards.into()) {
                let problem = format!("{shards} replicas cannot each track {instances} instances");
                return Err(too_many(problem, most));
            }
            Ok(Topology::replicas(pools, shards))
        }
        RouterLayout::Hub => {
            let (problem, remedy) = ("`hub` is not simulated yet", "use `cells` or `replicas`");
            Err(router_error(options.layout.is_some(), scenario, "layout", problem, remedy))
        }
    }
}

/// An error about a router setting, charged to its flag if that was `typed`.
pub fn router_error(
    typed: bool,
    scenario: &Scenario,
    key: &str,
    problem: &str,
    remedy: &str,
) -> InputError {
    match typed {
        true => InputError::new(format!("--router-{key}"), "", problem, remedy),
        false => scenario.error(&format!("router.{key}"), problem, remedy),
    }
}

/// The scenario's router, with the command line's files and flags over its own.
pub fn router_spec(options: &RouterOptions, scenario: &Scenario) -> Result<RouterSpec, InputError> {
    let mut inputs = scenario.router.inputs.clone();
    let mut flags = EppFlags::typed("--epp-flag", "", &options.epp_flags)?;
    let mut configs = read_all(&options.configs)?;
    if let Some(ConfigFlag::File { path, .. }) = &flags.config
        && configs.is_empty()
        && Path::new(path).is_file()
    {
        configs.push(Source::read(Path::new(path))?);
        flags.config = None;
    }
    if !configs.is_empty() || matches!(flags.config, Some(ConfigFlag::Text(_))) {
        (inputs.configs, inputs.flags.config) = (configs, None);
    }
    inputs.manifests.extend(read_all(&options.manifests)?);
    inputs.flags = inputs.flags.then(flags);
    inputs.rules = options.rules.or(inputs.rules);
    if scenario.is_disaggregated() {
        inputs.fallback = Fallback::Disaggregated;
    }
    inputs.read()
}

fn read_all(paths: &[PathBuf]) -> Result<Vec<Source>, InputError> {
    paths.iter().map(|path| Source::read(path)).collect()
}
