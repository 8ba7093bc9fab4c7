//! The size of a fleet, and the cluster that it takes.

use std::fmt;

use fleetwarp_base::InputError;
use fleetwarp_fleet::nodes::NodeInventory;
use fleetwarp_fleet::scenario::{Cluster, Pool, RouterLayout, Routing, Scenario};
use fleetwarp_formats::page::{counted, grouped};
use fleetwarp_pricing::Role;

#[derive(Clone, Debug)]
pub struct FleetSize {
    pub scenario: String,
    /// Their `nodes` are the scenario's, which their instances may not fit on.
    pub pools: Vec<Pool>,
    cluster: Cluster,
    cells: u32,
}

/// What a cluster has to become to hold a fleet.
pub struct Growth {
    pub pool_nodes: Vec<u32>,
    pub nodes: u32,
    /// The network that a single node lacked.
    pub fabric: Option<String>,
}

impl FleetSize {
    /// The fleet that `scenario` asks for, whether or not its cluster holds it.
    pub fn of(scenario: &Scenario) -> FleetSize {
        let Routing { shards, layout, .. } = scenario.service.routing;
        FleetSize {
            scenario: scenario.name.clone(),
            pools: scenario.service.pools.clone(),
            cluster: scenario.cluster.clone(),
            cells: shards.filter(|_| layout != Some(RouterLayout::Replicas)).unwrap_or(1),
        }
    }

    /// The same pools with these numbers of instances.
    pub fn resized(&self, instances: &[u32]) -> FleetSize {
        let mut fleet = self.clone();
        fleet.pools.iter_mut().zip(instances).for_each(|(pool, &count)| pool.replicas = count);
        fleet
    }

    /// `None` if the cluster holds it already.
    pub fn growth(&self) -> Option<Growth> {
        let inventory = self.nodes();
        let (pool_nodes, nodes) =
            (Vec::from_iter(inventory.pools.iter().map(|it| it.count)), inventory.count());
        let is_unchanged = self.pools.iter().map(|pool| &pool.nodes).eq(&pool_nodes);
        let fabric =
            self.cluster.fabric.clone().filter(|_| self.cluster.is_fabric_assumed && nodes > 1);
        (!is_unchanged || nodes != self.cluster.nodes).then_some(Growth {
            pool_nodes,
            nodes,
            fabric,
        })
    }

    pub fn instances(&self) -> u32 {
        self.pools.iter().map(|pool| pool.replicas).sum()
    }

    /// The instances of each pool.
    pub fn counts(&self) -> Vec<u32> {
        self.pools.iter().map(|pool| pool.replicas).collect()
    }

    pub fn is_disaggregated(&self) -> bool {
        self.pools.iter().any(|pool| pool.deployment.role != Role::Colocated)
    }

    pub fn gpus(&self) -> u64 {
        self.pools.iter().map(Pool::gpus).sum()
    }

    /// Only the GPUs that instances occupy are paid for.
    pub fn cost_usd_per_hour(&self) -> Option<f64> {
        let cost = self.pools.iter().map(|pool| Some(pool.gpu_hour_usd? * pool.gpus() as f64));
        // Rounded, so that fleets of one price tie whatever the order of the sum.
        cost.sum::<Option<f64>>().map(|dollars| (dollars * 1e6).round() / 1e6)
    }

    /// What is to be least: dollars an hour, or GPUs if there is no price.
    pub fn expense(&self) -> f64 {
        self.cost_usd_per_hour().unwrap_or(self.gpus() as f64)
    }

    /// Each router's cell needs an instance of every pool.
    pub fn least_instances(&self) -> u32 {
        self.cells.max(1)
    }

    /// For each pool, the most of its instances that the loss of one rack can take.
    pub fn instances_in_a_rack(&self) -> Result<Vec<u32>, InputError> {
        let nodes = self.nodes();
        let most = (0..self.pools.len()).map(|pool| nodes.most_in_a_rack(pool));
        most.collect::<Option<_>>().ok_or_else(|| {
            let remedy = "set `cluster.gpus_per_rack`, in the scenario or with ‹set›";
            InputError::new("‹rack_down›", "", "the scenario has no racks", remedy)
        })
    }

    /// For each pool, the rack that has most of its instances' nodes.
    pub fn fullest_racks(&self) -> Vec<u32> {
        let nodes = self.nodes();
        let fullest = |(index, pool): (usize, &Pool)| nodes.fullest_rack(index, pool.replicas);
        let mut racks: Vec<u32> = self.pools.iter().enumerate().map(fullest).collect();
        racks.dedup();
        racks
    }

    fn nodes(&self) -> NodeInventory {
        let pools = self.pools.iter().map(|pool| pool.own_nodes().grown_for(pool.replicas));
        NodeInventory { pools: pools.collect(), gpus_per_rack: self.cluster.gpus_per_rack }
    }
}

/// Such as `3 instances on 12 x h100`.
impl fmt::Display for FleetSize {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, pool) in self.pools.iter().enumerate() {
            let noun = match pool.deployment.role {
                Role::Colocated => "instance".to_owned(),
                role => format!("{} instance", role.name()),
            };
            let (instances, gpus) = (counted(pool.replicas.into(), &noun), grouped(pool.gpus()));
            let joint = if index > 0 { " and " } else { "" };
            write!(out, "{joint}{instances} on {gpus} x {}", pool.deployment.hardware)?;
        }
        Ok(())
    }
}
