//! A run's routers: their configuration, and how they share the fleet.

use std::path::PathBuf;

use crate::cluster::{PoolSize, Topology};
use crate::spec::router::RouterSpec;
use crate::spec::{InputError, RouterLayout, Scenario, Source};
use crate::warp::SimDuration;

/// Each replica keeps a row for each instance, and each row takes a few hundred bytes.
const MAX_REPLICA_ROWS: u64 = 1 << 24;

/// An option that is `None` is left to the scenario.
#[derive(Clone, Debug, Default)]
pub struct RouterOptions {
    pub config: Option<PathBuf>,
    pub shards: Option<u32>,
    pub layout: Option<RouterLayout>,
    pub network_latency: SimDuration,
    pub scrape_jitter: Option<SimDuration>,
}

pub fn topology(options: &RouterOptions, scenario: &Scenario) -> Result<Topology, InputError> {
    let instances = scenario.pools[0].replicas;
    let pools = &[PoolSize { groups: instances, instances_per_group: 1 }];
    let shards = options.shards.or(scenario.router.shards).unwrap_or(1);
    let too_many = |problem: String, most: u64| {
        let remedy = format!("use 1 to {most} shards");
        router_error(options.shards.is_some(), scenario, "shards", &problem, &remedy)
    };
    match options.layout.or(scenario.router.layout).unwrap_or(RouterLayout::Cells) {
        RouterLayout::Cells if (1..=instances).contains(&shards) => {
            Ok(Topology::cells(pools, shards))
        }
        RouterLayout::Cells => {
            let problem = format!("{instances} instances cannot be cut into {shards} cells");
            Err(too_many(problem, instances.into()))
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

pub fn router_spec(options: &RouterOptions, scenario: &Scenario) -> Result<RouterSpec, InputError> {
    let typed = options.config.as_deref().map(Source::read).transpose()?;
    match typed.as_ref().or(scenario.router.config.as_ref()) {
        Some(source) => RouterSpec::parse(&source.origin, &source.text),
        None => RouterSpec::built_in(),
    }
}
