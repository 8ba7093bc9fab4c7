//! How a run's fleet changes: its policy file, ScaledObjects and faults become the slots of its
//! pools, and then a [`Plan`].

mod faults;
mod node_pools;
mod queries;
mod rules;
mod startup;

use std::ops::Range;
use std::sync::Arc;

use fleetwarp_base::InputError;
use fleetwarp_warp::SimDuration;

use super::pools::Pools;
use super::routers::Routers;
use crate::faults::{FaultsSpec, Unit};
use crate::nodes::NodeInventory;
use crate::processes::{PoolSize, Topology};
use crate::scaling::{Delay, DrainPolicy, Plan, PoolPlan, Rule, ScalingPolicy, Series, SlotPlan};
use crate::scenario::{MAX_INSTANCES, Pool, Scenario};
use node_pools::Lease;

/// All of a fleet's changes that is settled before its routers are laid out.
pub(super) struct Changes<'a> {
    scenario: &'a Scenario,
    /// Its pools.
    stated: &'a [Pool],
    /// The policy file's name, and its blocks.
    origin: &'a str,
    policy: &'a ScalingPolicy,
    faults: Option<FaultsSpec>,
    /// `None` if no node is down for long enough to lose its replicas.
    eviction_delay: Option<SimDuration>,
    rules: Vec<Rule>,
    /// One for each pool, or none without `node_pools`.
    leases: Vec<Lease>,
    pub nodes: NodeInventory,
    /// Each pool's slots, which are the most replicas that it can have.
    pub sizes: Vec<PoolSize>,
    pub warnings: Vec<String>,
}

impl<'a> Changes<'a> {
    pub fn new(scenario: &'a Scenario, pools: &Pools) -> Result<Changes<'a>, InputError> {
        let (policy, mut faults) = (&scenario.service.policy, scenario.faults.clone());
        if let Some(outage) = &scenario.outage {
            let none = || FaultsSpec::none(&scenario.origin.to_string());
            faults.get_or_insert_with(none).faults.push(outage.clone());
        }
        let mut changes = Changes {
            scenario,
            stated: &scenario.service.pools,
            origin: &policy.origin,
            policy: &policy.scaling,
            eviction_delay: (faults.as_ref())
                .filter(|spec| scenario.outage.is_none() && evicts(spec))
                .map(|spec| spec.eviction_delay),
            faults,
            rules: Vec::new(),
            leases: Vec::new(),
            nodes: NodeInventory::of(scenario),
            sizes: pools.sizes(),
            warnings: policy.warnings.clone(),
        };
        changes.lease_nodes(pools)?;
        changes.add_rules()?;
        changes.count_slots()?;
        Ok(changes)
    }

    fn count_slots(&mut self) -> Result<(), InputError> {
        for rule in &self.rules {
            let (pools, least, most) = match rule {
                Rule::Analyzer { settings, pools } => (&pools[..], settings.min_replicas, None),
                Rule::Hpa { object, pool, .. } => {
                    (std::slice::from_ref(pool), object.min_replicas, Some(object.max_replicas))
                }
            };
            for &pool in pools {
                let room = self.nodes.pools[pool as usize].room();
                let groups = &mut self.sizes[pool as usize].groups;
                *groups = most.unwrap_or(room).min(room).max(*groups);
            }
            let slots =
                pools.iter().map(|it| u64::from(self.sizes[*it as usize].groups)).sum::<u64>();
            let first = &self.stated[pools[0] as usize];
            let (origin, key) = match self.leases.is_empty() {
                true => {
                    (self.scenario.origin.to_string(), format!("{}.nodes", first.deployment.place))
                }
                false => (self.origin.to_owned(), "node_pools[].max_nodes".to_owned()),
            };
            let problem = format!("there is room for {slots} replicas of `{}`", first.name);
            if slots < least.into() {
                let problem = format!("{problem}, and the autoscaler's minimum is {least}");
                return Err(InputError::new(origin, key, problem, "raise it"));
            }
            if slots * u64::from(first.deployment.parallel.dp) > MAX_INSTANCES.into() {
                let remedy = format!("lower it: at most {MAX_INSTANCES} engines are simulated");
                return Err(InputError::new(origin, key, problem, remedy));
            }
            let initial = pools.iter().map(|it| self.stated[*it as usize].replicas);
            if most.map_or(slots == initial.map(u64::from).sum::<u64>(), |most| {
                slots < u64::from(most)
            }) {
                let warning = format!("{origin}: {key}: {problem}, so it cannot grow past that");
                self.warnings.push(warning);
            }
        }
        Ok(())
    }

    /// `None` if the fleet never changes.
    pub fn plan(
        &mut self,
        pools: &Pools,
        routers: &Routers,
        seed: u64,
    ) -> Result<Option<Arc<Plan>>, InputError> {
        let lifecycle = &self.policy.lifecycle;
        let has_faults = self.faults.as_ref().is_some_and(|it| !it.faults.is_empty());
        let starts_cold = !lifecycle.warm_start_initial_instances
            && (lifecycle.loading_delay.is_some_and(|delay| delay != Delay::default())
                || lifecycle.weight_source.is_some());
        if !has_faults && !starts_cold && self.rules.is_empty() && self.leases.is_empty() {
            return Ok(None);
        }
        self.check_signals(routers);
        let topology = &routers.topology;
        let cells = if topology.is_replicated() { 1 } else { topology.shards() };
        let (slots, starts_up) = self.slots(topology);
        let is_ready = |slot: &SlotPlan| {
            slot.starts_taken && !starts_cold && slot.nodes.clone().all(|it| starts_up[it as usize])
        };
        let starts_ready: Vec<bool> = slots.iter().map(is_ready).collect();
        let starts_whole =
            slots.iter().zip(&starts_ready).all(|(it, ready)| it.starts_taken == *ready);
        let places = self.places(&slots);
        let faults = self.faults.as_ref().map(|spec| {
            let (slots, places, nodes) = (&slots[..], &places[..], &self.nodes);
            let fleet = faults::Targets { topology, slots, places, nodes, seed };
            fleet.resolve(spec, &mut self.warnings)
        });
        let faults = faults.transpose()?.unwrap_or_default();
        let drains_lose = lifecycle.drain_policy != DrainPolicy::Wait && !self.rules.is_empty();
        let plans = (0..self.sizes.len()).map(|it| self.pool_plan(it, pools, &slots, &places));
        Ok(Some(Arc::new(Plan {
            seed,
            pools: plans.collect(),
            starts_ready,
            starts_up,
            cells,
            shards: topology.shards(),
            drain: lifecycle.drain_policy,
            detection_delay: self.faults.as_ref().map(|it| it.detection_delay).unwrap_or_default(),
            eviction_delay: self.eviction_delay,
            retries: self.faults.as_ref().map(|it| it.retries).unwrap_or_default(),
            hold: self.policy.autoscaler.as_ref().map(|it| it.hold).unwrap_or_default(),
            has_faults: self.faults.is_some(),
            may_lose_work: has_faults || drains_lose,
            may_lose_a_cell: has_faults || !starts_whole || self.fewest_replicas() < cells,
            reads_running: self.rules.iter().any(|it| rules::reads(it, Series::EngineRunning)),
            reads_tokens: self.rules.iter().any(|it| rules::reads(it, Series::InFlightTokens)),
            faults,
            slots,
            places,
            rules: std::mem::take(&mut self.rules),
        })))
    }

    /// That any pool has at the start, or that any autoscaler may leave.
    fn fewest_replicas(&self) -> u32 {
        let floors = self.rules.iter().map(|rule| match rule {
            Rule::Analyzer { settings, pools } if settings.idle.is_some() || pools.len() > 1 => 0,
            Rule::Analyzer { settings, .. } => settings.min_replicas,
            Rule::Hpa { object, .. } if object.sleep.is_some() => 0,
            Rule::Hpa { object, .. } => object.min_replicas,
        });
        floors.chain(self.stated.iter().map(|pool| pool.replicas)).min().unwrap_or(0)
    }

    /// Every slot, and which nodes are up at the start. The initial replicas are dealt to the cells.
    fn slots(&mut self, topology: &Topology) -> (Vec<SlotPlan>, Vec<bool>) {
        let groups = topology.groups().zip(self.nodes.of_groups(topology));
        let mut slots: Vec<SlotPlan> = groups
            .map(|(it, nodes)| SlotPlan {
                pool: it.pool,
                cell: it.cell,
                nodes,
                starts_taken: false,
            })
            .collect();
        let mut starts_up = vec![self.leases.is_empty(); self.nodes.count() as usize];
        for (index, pool) in self.stated.iter().enumerate() {
            let mut members: Vec<_> =
                slots.iter_mut().filter(|it| it.pool as usize == index).collect();
            let cells = members.chunk_by_mut(|one, other| one.cell == other.cell);
            let mut dealt: Vec<_> = cells.flat_map(|cell| cell.iter_mut().enumerate()).collect();
            dealt.sort_by_key(|(round, _)| *round);
            dealt.iter_mut().take(pool.replicas as usize).for_each(|it| it.1.starts_taken = true);
            let dealt: Vec<&SlotPlan> = dealt.iter().map(|it| &**it.1).collect();
            self.raise_initial_nodes(index, &dealt, &mut starts_up);
        }
        (slots, starts_up)
    }

    /// The nodes of each slot, and then of the room that evicted replicas can move to.
    fn places(&self, slots: &[SlotPlan]) -> Vec<Range<u32>> {
        let pools = (0..self.sizes.len()).filter(|_| self.eviction_delay.is_some());
        let spare = pools.flat_map(|pool| {
            let unused = self.sizes[pool].groups..self.nodes.pools[pool].room();
            unused.take(MAX_INSTANCES as usize).map(move |place| self.nodes.of_place(pool, place))
        });
        slots.iter().map(|slot| slot.nodes.clone()).chain(spare).collect()
    }

    fn pool_plan(
        &self,
        index: usize,
        pools: &Pools,
        slots: &[SlotPlan],
        places: &[Range<u32>],
    ) -> PoolPlan {
        let pool = &self.stated[index];
        let (loading, reloading) = self.loading_delays(index, pools);
        let members = (0..).zip(slots).filter(|(_, slot)| slot.pool as usize == index);
        let (nodes, instances) = (self.nodes.of_pool(index), self.sizes[index].instances_per_group);
        let places = (0..).zip(places).filter(|(_, place)| nodes.contains(&place.start));
        let engines = pool.deployment.parallel.dp;
        PoolPlan {
            name: pool.name.clone(),
            replicas: members.map(|(replica, _)| replica).collect(),
            places: places.map(|(place, _)| place).collect(),
            instances,
            engines,
            gpus: pool.deployment.gpus(),
            kv_tokens: pools.facts()[index].kv_capacity_tokens / u64::from(engines / instances),
            loading,
            reloading,
            nodes,
            gpus_per_node: self.nodes.pools[index].gpus_per_node,
            node_rules: self.leases.get(index).map(|lease| lease.rules),
            gpu_hour_usd: self.gpu_hour_usd(index),
        }
    }

    fn gpu_hour_usd(&self, pool: usize) -> Option<f64> {
        let leased = self.leases.get(pool).and_then(|lease| lease.gpu_hour_usd);
        leased.or(self.stated[pool].gpu_hour_usd)
    }
}

fn evicts(spec: &FaultsSpec) -> bool {
    spec.faults.iter().any(|fault| {
        matches!(fault.unit, Unit::Node | Unit::Rack)
            && fault.slowdown.is_none()
            && fault.duration.is_none_or(|duration| duration > spec.eviction_delay)
    })
}
