//! Reads and checks everything that a run needs, before any of it is simulated.

use std::path::PathBuf;
use std::sync::Arc;

use super::engine_config::engine_config;
use super::routers::{RouterOptions, router_spec, topology};
use super::traffic::{Resolved, SEED};
use super::{Run, Traffic};
use crate::cluster::{Fleet, Pool, Reports, Topology};
use crate::engine::EngineConfig;
use crate::pricing::{HostCosts, PricedPool};
use crate::report::{Deployment, PoolFacts};
use crate::router::{RouterConfig, Sender};
use crate::spec::{Catalog, InputError, Registry, Scenario, ScenarioRequest};
use crate::warp::SimTime;
use crate::workload::Workload;

/// What to simulate. An option that is `None` is left to the files.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    pub scenario: String,
    pub scenario_folder: Option<PathBuf>,
    pub overrides: Vec<String>,
    pub catalog: Option<PathBuf>,
    pub registry: Option<PathBuf>,
    pub instances: Option<u32>,
    pub router: RouterOptions,
    pub seed: Option<u64>,
    pub horizon: Option<SimTime>,
    /// Times requests as the engine's own metrics do, without its front end's delays.
    pub timed_in_engine: bool,
}

impl Run {
    pub fn assemble(options: &RunOptions, traffic: &Traffic) -> Result<Run, InputError> {
        let scenario = Scenario::load(&ScenarioRequest {
            scenario: &options.scenario,
            folder: options.scenario_folder.as_deref(),
            overrides: &options.overrides,
            num_instances: options.instances,
        })?;
        let catalog = Catalog::open(options.catalog.as_deref())?;
        let registry = Registry::open(options.registry.as_deref())?;
        let traffic = || traffic.resolve(options, &scenario, &catalog);
        Run::build(traffic, options, &scenario, &catalog, &registry)
    }

    /// A run of inputs that are already read, so the options that name them are not used.
    pub fn serving(
        workload: Workload,
        options: &RunOptions,
        scenario: &Scenario,
        catalog: &Catalog,
        registry: &Registry,
    ) -> Result<Run, InputError> {
        let (seed, horizon) = (options.seed.unwrap_or(SEED), options.horizon);
        let traffic = Resolved { warnings: workload.warnings().to_vec(), workload, seed, horizon };
        Run::build(|| Ok(traffic), options, scenario, catalog, registry)
    }

    /// Reading the traffic can take long, so it comes after the checks of the fleet.
    fn build(
        traffic: impl FnOnce() -> Result<Resolved, InputError>,
        options: &RunOptions,
        scenario: &Scenario,
        catalog: &Catalog,
        registry: &Registry,
    ) -> Result<Run, InputError> {
        let pool = PricedPool::build(scenario, 0, catalog, registry)?;
        let mut engine = engine_config(scenario, &scenario.pools[0], &pool)?;
        engine.validate().map_err(|error| {
            scenario.error("pools[0].engine", "vLLM could not serve with these settings", error)
        })?;
        let topology = topology(&options.router, scenario)?;
        let router = router_spec(&options.router, scenario)?;
        let traffic = traffic()?;
        let script = traffic.workload.script().cloned();

        let senders = Sender::all(&router, traffic.workload.clients(), |_| 0);
        let config = RouterConfig::build(&router, senders)?;
        let warnings = [
            &scenario.warnings,
            &pool.warnings,
            &router.warnings,
            &config.warnings,
            &traffic.warnings,
        ];
        let warnings = warnings.into_iter().flatten().cloned().collect();
        let deployment = deployment(scenario, &topology, &engine, pool.kv.capacity_tokens);
        engine.kv_events = config.reads.kv_events;
        let only = Pool {
            engine: Arc::new(engine),
            ranks: 1,
            ranks_per_instance: 1,
            is_lockstep: false,
            steps: pool.steps,
        };
        let fleet = Fleet {
            topology,
            shortest_step: only.shortest_step(),
            pools: vec![only],
            transfers: None,
            reports: Reports::read_by(&config),
            adapters: Vec::new(),
            host: if options.timed_in_engine { HostCosts::default() } else { pool.host },
            router: Arc::new(config),
            network_latency: options.router.network_latency,
            scrape_period: router.scrape_period,
            scrape_jitter: options.router.scrape_jitter.unwrap_or(router.scrape_period),
            seed: traffic.seed,
            clients: traffic.workload.clients().to_vec(),
            script,
            horizon: traffic.horizon.unwrap_or(SimTime::NEVER),
        };
        Ok(Run { fleet: Arc::new(fleet), workload: traffic.workload, deployment, warnings })
    }
}

fn deployment(
    scenario: &Scenario,
    topology: &Topology,
    engine: &EngineConfig,
    kv_capacity_tokens: u64,
) -> Deployment {
    let routers = match topology.shards() {
        1 => "one router".to_owned(),
        shards if topology.is_replicated() => format!("{shards} router replicas"),
        shards => format!("{shards} routers, each with a cell"),
    };
    Deployment {
        scenario: scenario.name.clone(),
        model: scenario.model.clone(),
        routers,
        topology: topology.clone(),
        pools: vec![PoolFacts {
            role: "colocated",
            hardware: scenario.cluster.hardware.clone(),
            gpus: u64::from(topology.instances())
                * u64::from(scenario.pools[0].gpus_per_instance()),
            gpu_hour_usd: scenario.cluster.gpu_hour_usd,
            kv_capacity_tokens,
            block_size: engine.block_size,
            usable_blocks: engine.usable_blocks(),
            tiers: Vec::new(),
        }],
        adapters: Vec::new(),
    }
}
