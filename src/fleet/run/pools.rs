//! A run's pools: each one's engines, priced and checked, and the transfers between them.

use std::path::PathBuf;
use std::sync::Arc;

use super::adapters::{self, AdapterOptions};
use super::engine_config::engine_config;
use super::offload;
use super::scheduling::Scheduling;
use crate::base::InputError;
use crate::engine::EngineConfig;
use crate::fleet::offload::OffloadSpec;
use crate::fleet::processes::{self, PoolSize, Transfers};
use crate::fleet::report::PoolFacts;
use crate::fleet::scaling::Census;
use crate::formats::lora::LoraSpec;
use crate::formats::{Balancing, Catalog, Pool, Registry, Role, Scenario};
use crate::pricing::{AdapterPricer, Handoff, HostCosts, Memory, PricedPool};
use crate::router::spec::RouterSpec;

/// The router's plugins that can send a request to two instances.
const SPLITTING_HANDLERS: [&str; 2] = ["disagg-profile-handler", "pd-profile-handler"];

/// What the command line adds to the engines. An option that is `None` is left to the scenario.
#[derive(Clone, Debug, Default)]
pub struct EngineOptions {
    pub prefill_instances: Option<u32>,
    pub decode_instances: Option<u32>,
    pub transfers_contend: bool,
    pub balancing: Option<Balancing>,
    pub offload_config: Option<PathBuf>,
    pub cpu_blocks: Option<u32>,
    pub has_offload_threshold: bool,
    pub adapters: AdapterOptions,
}

/// The scenario's pools, in its order.
pub(super) struct Pools {
    pools: Vec<ReadyPool>,
    pub transfers: Option<Transfers>,
    pub lora: Option<LoraSpec>,
    pub warnings: Vec<String>,
}

struct ReadyPool {
    spec: Pool,
    priced: PricedPool,
    engine: EngineConfig,
    offload: Option<OffloadSpec>,
    ranks_per_instance: u32,
}

impl Pools {
    pub fn build(
        options: &EngineOptions,
        scenario: &Scenario,
        catalog: &Catalog,
        registry: &Registry,
    ) -> Result<Pools, InputError> {
        let (mut pools, mut warnings) = (Vec::new(), Vec::new());
        let typed_offload = offload::from_flags(options, &mut warnings)?;
        let lora = options.adapters.read(&mut warnings)?;
        for (index, spec) in scenario.pools.iter().enumerate() {
            let priced = PricedPool::build(scenario, index, catalog, registry)?;
            let offload = offload::of_pool(spec, typed_offload.as_ref())?;
            let mut engine = EngineConfig {
                offload: offload
                    .as_ref()
                    .map(|it| offload::price(it, &priced, scenario, catalog))
                    .transpose()?,
                ..engine_config(scenario, spec, &priced)?
            };
            engine.validate().map_err(|error| {
                scenario.error(
                    &format!("{}.engine", spec.place),
                    "vLLM could not serve with these settings",
                    error,
                )
            })?;
            if let Some(lora) = &lora {
                let rank = lora.highest_rank();
                let pricer = AdapterPricer::build(scenario, index, catalog, registry, rank)?;
                adapters::install(lora, spec, &priced, pricer, &mut engine, &mut warnings)?;
            } else if spec.max_loras().is_some() {
                let place = format!("{}: {}.engine.max_loras", scenario.origin, spec.place);
                warnings.push(format!("{place}: has no effect without --lora-config"));
            }
            let ranks_per_instance =
                ranks_per_instance(options.balancing, scenario, spec, priced.lockstep)?;
            warnings.extend(priced.warnings.iter().cloned());
            pools.push(ReadyPool {
                spec: spec.clone(),
                priced,
                engine,
                offload,
                ranks_per_instance,
            });
        }
        let transfers = transfers(&pools, scenario, options.transfers_contend)?;
        if options.transfers_contend && transfers.is_none() {
            warnings
                .push("--pd-transfer-contention: has no effect without a prefill pool".to_owned());
        }
        if options.balancing.is_some() && scenario.pools.iter().all(|pool| pool.parallel.dp == 1) {
            warnings.push("--dp-load-balancing: has no effect without data parallelism".to_owned());
        }
        Ok(Pools { pools, transfers, lora, warnings })
    }

    pub fn schedule_by(&mut self, scheduling: &Scheduling) {
        self.pools.iter_mut().for_each(|it| it.engine.policy = scheduling.policy(it.engine.policy));
    }

    /// The longest request that every pool can serve.
    pub fn max_model_len(&self) -> u32 {
        self.pools.iter().map(|pool| pool.engine.max_model_len).min().unwrap_or(0)
    }

    /// Warns of a router that would hand no request from a prefiller to a decoder.
    pub fn check_router(&mut self, router: &RouterSpec) {
        let splits =
            router.plugins.iter().any(|plugin| SPLITTING_HANDLERS.contains(&plugin.kind.as_str()));
        if splits || self.transfers.is_none() {
            return;
        }
        let warning = "has no `disagg-profile-handler`, so instances serve whole requests";
        self.warnings.push(format!("{}: {warning}", router.origin));
    }

    pub fn sizes(&self) -> Vec<PoolSize> {
        let size = |ReadyPool { spec, ranks_per_instance, .. }: &ReadyPool| PoolSize {
            groups: spec.replicas,
            instances_per_group: spec.parallel.dp / ranks_per_instance,
        };
        self.pools.iter().map(size).collect()
    }

    /// Of one GPU.
    pub fn memory(&self, pool: usize) -> Memory {
        self.pools[pool].priced.kv.memory
    }

    /// The front end's costs, which are those of the first pool that answers clients.
    pub fn host(&self) -> HostCosts {
        let answering = self.pools.iter().find(|pool| pool.spec.role != Role::Prefill);
        answering.map_or_else(HostCosts::default, |pool| pool.priced.host)
    }

    /// Those of a fleet that never changes.
    pub fn facts(&self) -> Vec<PoolFacts> {
        let facts =
            |ReadyPool { spec, priced, engine, offload, ranks_per_instance }: &ReadyPool| {
                // Adapters may have taken some of the blocks.
                let tokens = u128::from(priced.kv.capacity_tokens)
                    * u128::from(engine.num_gpu_blocks)
                    / u128::from(priced.kv.blocks);
                PoolFacts {
                    name: spec.name.clone(),
                    role: spec.role.name(),
                    hardware: spec.hardware.clone(),
                    at_start: Census {
                        ready: spec.replicas * (spec.parallel.dp / ranks_per_instance),
                        paid_gpus: u64::from(spec.replicas) * u64::from(spec.gpus_per_instance()),
                        ..Census::default()
                    },
                    startup: None,
                    gpu_hour_usd: spec.gpu_hour_usd,
                    kv_capacity_tokens: tokens as u64 * u64::from(*ranks_per_instance),
                    block_size: engine.block_size,
                    usable_blocks: engine.usable_blocks(),
                    tiers: offload
                        .iter()
                        .flat_map(|it| &it.tiers)
                        .map(|tier| tier.class.clone())
                        .collect(),
                }
            };
        self.pools.iter().map(facts).collect()
    }

    /// The pools as processes see them. `kv_events` is whether the routers read those.
    pub fn into_models(self, kv_events: bool) -> (Vec<processes::Pool>, Option<Transfers>) {
        let model = |pool: ReadyPool| processes::Pool {
            role: pool.spec.role,
            engine: Arc::new(EngineConfig { kv_events, ..pool.engine }),
            ranks: pool.spec.parallel.dp,
            ranks_per_instance: pool.ranks_per_instance,
            api_servers: pool.priced.engine.api_server_count,
            renderer_workers: pool.priced.engine.renderer_num_workers,
            is_lockstep: pool.priced.lockstep,
            steps: pool.priced.steps,
        };
        (self.pools.into_iter().map(model).collect(), self.transfers)
    }
}

/// How many of a group's data-parallel ranks lie behind one endpoint.
fn ranks_per_instance(
    typed: Option<Balancing>,
    scenario: &Scenario,
    pool: &Pool,
    is_lockstep: bool,
) -> Result<u32, InputError> {
    let parallel = pool.parallel;
    let error = |key: &str, problem: &str, remedy: &str| {
        Err(scenario.error(&format!("{}.parallel.{key}", pool.place), problem, remedy))
    };
    let key = "data_parallel_load_balancing";
    if is_lockstep && parallel.pp > 1 {
        return error(
            "pp",
            "pipeline stages cannot be simulated in ranks that share experts",
            "set it or `dp` to 1",
        );
    }
    match (parallel.balancing.or(typed), parallel.dp_local) {
        _ if parallel.dp == 1 => Ok(1),
        (stated, _) if typed.is_some() && stated != typed => {
            error(key, "differs from --dp-load-balancing", "make the two agree")
        }
        (None | Some(Balancing::Internal), _) => Ok(parallel.dp),
        (Some(Balancing::External), _) if is_lockstep => Ok(1),
        (Some(Balancing::External), _) => error(
            key,
            "`external` needs a model with experts",
            "set `dp` to 1 and raise `replicas`",
        ),
        (Some(Balancing::Hybrid), Some(local)) if parallel.dp.is_multiple_of(local) => Ok(local),
        (Some(Balancing::Hybrid), _) => error(
            "dp_local",
            "`hybrid` balancing needs the ranks on each node",
            "give a divisor of `dp`",
        ),
    }
}

fn transfers(
    pools: &[ReadyPool],
    scenario: &Scenario,
    contend: bool,
) -> Result<Option<Transfers>, InputError> {
    let with_role = |role| pools.iter().find(|pool| pool.spec.role == role);
    let (Some(prefill), Some(decode)) = (with_role(Role::Prefill), with_role(Role::Decode)) else {
        return Ok(None);
    };
    if prefill.priced.engine.kv_cache_dtype != decode.priced.engine.kv_cache_dtype {
        let problem =
            format!("its KV cache is in another format than that of `{}`", prefill.spec.place);
        let remedy = "give both pools the same `kv_cache_dtype`";
        return Err(scenario.error(&format!("{}.engine", decode.spec.place), problem, remedy));
    }
    Ok(Some(Transfers {
        // Each node belongs to one pool.
        handoff: Handoff::between(&prefill.priced, &decode.priced, false),
        gpus: [prefill, decode].map(|pool| pool.spec.parallel.gpus_per_rank()),
        contend,
    }))
}
