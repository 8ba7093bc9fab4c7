//! The size of a fleet, and the cluster that it takes.

use std::fmt;

use super::Setup;
use crate::base::InputError;
use crate::formats::page::counted;
use crate::formats::{Pool, Role, RouterLayout};

/// The most nodes that a scenario may have.
const MOST_NODES: u32 = 1 << 20;
/// Joins a cluster of one node, which names no network, when it has to grow.
const USUAL_FABRIC: &str = "ib-400g";

#[derive(Clone, Debug)]
pub struct Fleet {
    pub scenario: String,
    /// Their `nodes` are the scenario's, which their instances may not fit on.
    pub pools: Vec<Pool>,
    cluster_nodes: u32,
    has_fabric: bool,
    gpus_per_node: u32,
    gpus_per_rack: Option<u32>,
    cells: u32,
}

impl Fleet {
    /// The fleet that `setup` asks for, whether or not its cluster holds it.
    pub fn of(setup: &Setup) -> Result<Fleet, InputError> {
        let documents = setup.documents()?;
        let (stated, has_fabric) = (documents.pool_nodes(), documents.has_fabric());
        let ample = vec![MOST_NODES / stated.len().max(1) as u32; stated.len()];
        let mut roomy = setup.clone();
        roomy.options.overrides.extend(cluster_settings(&ample, has_fabric));
        let scenario = roomy.scenario()?;
        let router = &setup.options.router;
        let is_replicated =
            router.layout.or(scenario.router.layout) == Some(RouterLayout::Replicas);
        let pools = scenario.pools.into_iter().zip(stated);
        Ok(Fleet {
            scenario: scenario.name,
            pools: pools
                .map(|(mut pool, nodes)| {
                    pool.nodes = nodes;
                    pool
                })
                .collect(),
            cluster_nodes: documents.cluster_nodes(),
            has_fabric,
            gpus_per_node: scenario.cluster.gpus_per_node,
            gpus_per_rack: scenario.cluster.gpus_per_rack,
            cells: router.shards.or(scenario.router.shards).filter(|_| !is_replicated).unwrap_or(1),
        })
    }

    /// The same pools with these numbers of instances.
    pub fn resized(&self, instances: &[u32]) -> Fleet {
        let mut fleet = self.clone();
        fleet.pools.iter_mut().zip(instances).for_each(|(pool, &count)| pool.replicas = count);
        fleet
    }

    /// `setup` with this fleet, on a cluster that has grown if it had to.
    pub fn deploy(&self, setup: &Setup) -> Setup {
        let mut setup = setup.clone();
        let options = &mut setup.options;
        options.instances = None;
        (options.engines.prefill_instances, options.engines.decode_instances) = (None, None);
        let counts =
            self.pools.iter().enumerate().map(|(index, pool)| replicas_setting(index, pool));
        options.overrides.extend(self.growth().into_iter().chain(counts));
        setup
    }

    /// The flags that do what [`Fleet::deploy`] does.
    pub fn flags(&self) -> Vec<String> {
        let count = |(index, pool): (usize, &Pool)| match pool.role {
            Role::Colocated if self.pools.len() > 1 => {
                format!("--set={}", replicas_setting(index, pool))
            }
            Role::Colocated => format!("--num-instances={}", pool.replicas),
            role => format!("--{}-instances={}", role.name(), pool.replicas),
        };
        let growth = self.growth().into_iter().map(|setting| format!("--set={setting}"));
        self.pools.iter().enumerate().map(count).chain(growth).collect()
    }

    pub fn instances(&self) -> u32 {
        self.pools.iter().map(|pool| pool.replicas).sum()
    }

    /// The instances of each pool.
    pub fn counts(&self) -> Vec<u32> {
        self.pools.iter().map(|pool| pool.replicas).collect()
    }

    pub fn is_disaggregated(&self) -> bool {
        self.pools.iter().any(|pool| pool.role != Role::Colocated)
    }

    pub fn gpus(&self) -> u64 {
        self.pools.iter().map(gpus_of).sum()
    }

    /// Only the GPUs that instances occupy are paid for.
    pub fn cost_usd_per_hour(&self) -> Option<f64> {
        let cost = self.pools.iter().map(|pool| Some(pool.gpu_hour_usd? * gpus_of(pool) as f64));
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
        let gpus = self.gpus_per_rack.ok_or_else(|| {
            let remedy = "set `cluster.gpus_per_rack`, in the scenario or with --set";
            InputError::new("--rack-down", "", "the scenario has no racks", remedy)
        })?;
        let nodes = gpus / self.gpus_per_node;
        let lost = |pool: &Pool| match pool.parallel.nodes_spanned(self.gpus_per_node) {
            1 => nodes * (self.gpus_per_node / pool.gpus_per_instance()),
            spanned if nodes.is_multiple_of(spanned) => nodes / spanned,
            // An instance may reach into the rack from either side.
            spanned => (nodes + spanned - 1).div_ceil(spanned),
        };
        Ok(self.pools.iter().map(lost).collect())
    }

    /// For each pool, the rack that has most of its instances' nodes.
    pub fn fullest_racks(&self) -> Vec<u32> {
        let rack_nodes = self.gpus_per_rack.map_or(1, |gpus| gpus / self.gpus_per_node);
        let mut next_node = 0;
        let fullest = |pool: &Pool| {
            let used = next_node..next_node + self.nodes_needed(pool);
            next_node += self.nodes_needed(pool).max(pool.nodes);
            let first = used.start / rack_nodes;
            let in_first = ((first + 1) * rack_nodes).min(used.end) - used.start;
            let in_second = (used.len() as u32 - in_first).min(rack_nodes);
            first + u32::from(in_second > in_first)
        };
        let mut racks: Vec<u32> = self.pools.iter().map(fullest).collect();
        racks.dedup();
        racks
    }

    fn nodes_needed(&self, pool: &Pool) -> u32 {
        match pool.parallel.nodes_spanned(self.gpus_per_node) {
            1 => pool.replicas.div_ceil(self.gpus_per_node / pool.gpus_per_instance()),
            spanned => pool.replicas.saturating_mul(spanned),
        }
    }

    /// The `--set` values that make the cluster hold the fleet, if it does not already.
    fn growth(&self) -> Vec<String> {
        let nodes = self.pools.iter().map(|pool| self.nodes_needed(pool).max(pool.nodes));
        let nodes: Vec<u32> = nodes.collect();
        let is_unchanged = self.pools.iter().map(|pool| pool.nodes).eq(nodes.iter().copied());
        match is_unchanged && nodes.iter().sum::<u32>() == self.cluster_nodes {
            true => Vec::new(),
            false => cluster_settings(&nodes, self.has_fabric),
        }
    }
}

/// Such as `3 instances on 12 x h100`.
impl fmt::Display for Fleet {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, pool) in self.pools.iter().enumerate() {
            let noun = match pool.role {
                Role::Colocated => "instance".to_owned(),
                role => format!("{} instance", role.name()),
            };
            let (instances, gpus) =
                (counted(pool.replicas.into(), &noun), indicatif::HumanCount(gpus_of(pool)));
            write!(
                out,
                "{}{instances} on {gpus} x {}",
                if index > 0 { " and " } else { "" },
                pool.hardware
            )?;
        }
        Ok(())
    }
}

pub fn gpus_of(pool: &Pool) -> u64 {
    u64::from(pool.replicas) * u64::from(pool.gpus_per_instance())
}

fn replicas_setting(index: usize, pool: &Pool) -> String {
    format!("pools.{index}.replicas={}", pool.replicas)
}

fn cluster_settings(pool_nodes: &[u32], has_fabric: bool) -> Vec<String> {
    let total: u64 = pool_nodes.iter().copied().map(u64::from).sum();
    let pools =
        pool_nodes.iter().enumerate().map(|(index, nodes)| format!("pools.{index}.nodes={nodes}"));
    let fabric = (!has_fabric && total > 1).then(|| format!("cluster.fabric={USUAL_FABRIC}"));
    pools.chain([format!("cluster.nodes={}", total.max(1))]).chain(fabric).collect()
}
