//! Reads and checks everything that a run needs, before any of it is simulated.

use std::path::PathBuf;
use std::sync::Arc;

use super::changes::{ChangeOptions, Changes};
use super::model_labels::Labelled;
use super::pools::{EngineOptions, Pools};
use super::routers::{RouterOptions, Routers, rewrite_models};
use super::traffic::{Resolved, SEED};
use super::{Run, SchedulingOptions, Traffic, adapters, steady_loop};
use crate::cluster::{Fleet, Pool, Reports};
use crate::pricing::HostCosts;
use crate::report::{Deployment, Measure, MeasureOptions, ModelLabels, Provenance};
use crate::scaling::Plan;
use crate::spec::{Catalog, InputError, InstanceCounts, Registry, Scenario, ScenarioRequest};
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
    /// The `model` labels that the fleet serves whatever they name.
    pub served_model_names: Vec<String>,
    pub engines: EngineOptions,
    pub scheduling: SchedulingOptions,
    pub changes: ChangeOptions,
    pub router: RouterOptions,
    pub seed: Option<u64>,
    pub horizon: Option<SimTime>,
    /// Whether the horizon was given as a bare number.
    pub horizon_lacks_unit: bool,
    pub measure: MeasureOptions,
    /// Times requests as the engine's own metrics do, without its front end's delays.
    pub timed_in_engine: bool,
}

impl RunOptions {
    pub fn load_scenario(&self) -> Result<Scenario, InputError> {
        let EngineOptions { prefill_instances: prefill, decode_instances: decode, .. } =
            self.engines;
        Scenario::load(&ScenarioRequest {
            scenario: &self.scenario,
            folder: self.scenario_folder.as_deref(),
            overrides: &self.overrides,
            instances: InstanceCounts { total: self.instances, prefill, decode },
        })
    }
}

impl Run {
    pub fn assemble(options: &RunOptions, traffic: &Traffic) -> Result<Run, InputError> {
        steady_loop::assemble(options, traffic, Run::as_given)
    }

    fn as_given(options: &RunOptions, traffic: &Traffic) -> Result<Run, InputError> {
        let (mut scenario, options) = (options.load_scenario()?, &mut options.clone());
        let catalog = Catalog::open(options.catalog.as_deref())?;
        let registry = Registry::open(options.registry.as_deref())?;
        traffic.complete(options, &mut scenario, &catalog, &registry)?;
        let traffic = |max_model_len| traffic.resolve(options, &scenario, &catalog, max_model_len);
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
        let warnings = workload.warnings().to_vec();
        let traffic = Resolved { workload, seed, horizon, has_default_length: false, warnings };
        Run::build(|_| Ok(traffic), options, scenario, catalog, registry)
    }

    /// Reading the traffic can take long, so it comes after the checks of the fleet.
    fn build(
        traffic: impl FnOnce(u32) -> Result<Resolved, InputError>,
        options: &RunOptions,
        scenario: &Scenario,
        catalog: &Catalog,
        registry: &Registry,
    ) -> Result<Run, InputError> {
        let mut pools = Pools::build(&options.engines, scenario, catalog, registry)?;
        let scheduling = options.scheduling.resolve(scenario)?;
        let mut changes = Changes::read(&options.changes, &scheduling.0, scenario, &pools)?;
        changes.check_queries(&options.served_model_names)?;
        let mut routers = Routers::read(&options.router, scenario, &changes.sizes, &changes.nodes)?;
        pools.check_router(&routers.spec);
        pools.schedule_by(&scheduling);
        let traffic = traffic(pools.max_model_len())?;
        let script = traffic.workload.script().cloned();
        let mut clients = scheduling.ranked(traffic.workload.clients());
        let (rewrites, rewritten) =
            rewrite_models(&mut routers.spec, &scenario.model, pools.lora.as_ref(), &mut clients);
        let adapters = pools.lora.iter().flat_map(|it| &it.adapters).map(|it| it.id.clone());
        let labelled = Labelled {
            scenario,
            known: &catalog.model_names(),
            accepted: &Vec::from_iter(adapters.chain(options.served_model_names.iter().cloned())),
            is_recorded: traffic.workload.is_recorded(),
        };
        let (labels, unserved_clients) =
            labelled.sort(&clients, &rewritten, &mut pools.warnings)?;

        let adapters = adapters::of_clients(pools.lora.as_ref(), &clients, &mut pools.warnings)?;
        let (config, hub) = routers.wire(&clients, &adapters)?;
        let plan = changes.plan(&pools, &routers, catalog, traffic.seed)?;
        let warnings = [
            &scenario.warnings,
            &pools.warnings,
            &changes.warnings,
            &config.warnings,
            &traffic.warnings,
            &scheduling.warnings(&clients),
        ];
        let mut warnings = warnings.into_iter().flatten().cloned().collect();
        let deployment = deployment(scenario, &routers, labels, &pools, plan.as_deref());
        let host = if options.timed_in_engine { HostCosts::default() } else { pools.host() };
        let (pools, transfers) = pools.into_models(config.reads.kv_events);
        let open_requests = options.router.max_open_requests;
        let mut reports =
            Reports::read_by(&config, options.router.kv_event_delay.unwrap_or_default());
        reports.running |= plan.as_ref().is_some_and(|plan| plan.reads_running);
        let fleet = Fleet {
            max_open_requests: Fleet::open_request_limit(open_requests, &routers.topology, &pools),
            topology: routers.topology,
            shortest_step: pools.iter().map(Pool::shortest_step).min().unwrap_or_default(),
            pools,
            transfers,
            changes: plan,
            reports,
            adapters,
            host,
            front_end: options.scheduling.front_end,
            router: Arc::new(config),
            hub,
            labels: routers.labels,
            rewrites,
            unserved_clients,
            approach: routers.approach,
            network_latency: options.router.network_latency,
            scrape_period: routers.spec.scrape_period,
            scrape_jitter: options.router.scrape_jitter.unwrap_or(routers.spec.scrape_period),
            seed: traffic.seed,
            clients,
            script,
            horizon: traffic.horizon.unwrap_or(SimTime::NEVER),
        };
        let measure =
            Arc::new(Measure::new(&options.measure, &fleet, &traffic.workload, &mut warnings)?);
        warnings.extend(fleet.router_misfits());
        let provenance =
            Provenance::new(scenario, options.catalog.as_deref(), options.registry.as_deref());
        Ok(Run {
            fleet: Arc::new(fleet),
            workload: traffic.workload,
            has_default_length: traffic.has_default_length,
            deployment,
            provenance,
            measure,
            warnings,
        })
    }
}

fn deployment(
    scenario: &Scenario,
    routers: &Routers,
    model_labels: ModelLabels,
    pools: &Pools,
    plan: Option<&Plan>,
) -> Deployment {
    let (mut facts, mut starts_ready) =
        (pools.facts(), vec![true; routers.topology.groups().count()]);
    if let Some(plan) = plan {
        starts_ready.clone_from(&plan.starts_ready);
        for ((facts, pool), census) in facts.iter_mut().zip(&plan.pools).zip(plan.pool_censuses()) {
            (facts.at_start, facts.gpu_hour_usd) = (census, pool.gpu_hour_usd);
            let delay = if plan.rules.is_empty() && plan.has_faults {
                pool.reloading
            } else {
                pool.loading
            };
            facts.startup = Some(delay.mean);
        }
    }
    Deployment {
        scenario: scenario.name.clone(),
        model: scenario.model.clone(),
        routers: routers.describe(),
        router_config: routers.spec.name().to_owned(),
        is_default_router: routers.spec.is_default,
        model_labels,
        topology: routers.topology.clone(),
        starts_ready,
        timed_faults: plan.map(Plan::timed_faults).unwrap_or_default(),
        pools: facts,
        adapters: pools.lora.iter().flat_map(|it| &it.adapters).map(|it| it.id.clone()).collect(),
    }
}
