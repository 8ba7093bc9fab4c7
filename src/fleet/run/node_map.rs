//! Where each replica lies. Labels, faults and autoscaling all take nodes and racks from here.
//!
//! Pools take the nodes in order, and a pool's replicas fill its nodes in order. A replica that fits
//! on a node is never split, and one that does not has its nodes to itself.

use std::ops::Range;

use crate::fleet::processes::Topology;
use crate::formats::{Parallel, Scenario};

#[derive(Clone, Debug)]
pub struct NodeMap {
    pub pools: Vec<PoolNodes>,
    gpus_per_rack: Option<u32>,
}

/// The nodes that a pool may have.
#[derive(Clone, Copy, Debug)]
pub struct PoolNodes {
    pub count: u32,
    pub gpus_per_node: u32,
    pub parallel: Parallel,
}

impl PoolNodes {
    /// The nodes that one replica reaches into, and how many replicas share those.
    pub fn packing(&self) -> (u32, u32) {
        match self.parallel.nodes_spanned(self.gpus_per_node) {
            1 => (1, self.gpus_per_node / self.parallel.gpus()),
            spanned => (spanned, 1),
        }
    }

    /// How many replicas fit.
    pub fn room(&self) -> u32 {
        let (spanned, sharing) = self.packing();
        self.count / spanned * sharing
    }

    pub fn needed_by(&self, replicas: u32) -> u32 {
        let (spanned, sharing) = self.packing();
        replicas.div_ceil(sharing) * spanned
    }
}

impl NodeMap {
    pub fn of(scenario: &Scenario) -> NodeMap {
        let gpus_per_node = scenario.cluster.gpus_per_node;
        let pools = scenario.pools.iter();
        let pools =
            pools.map(|it| PoolNodes { count: it.nodes, gpus_per_node, parallel: it.parallel });
        NodeMap { pools: pools.collect(), gpus_per_rack: scenario.cluster.gpus_per_rack }
    }

    pub fn count(&self) -> u32 {
        self.pools.iter().map(|pool| pool.count).sum()
    }

    pub fn of_pool(&self, pool: usize) -> Range<u32> {
        let first = self.pools[..pool].iter().map(|pool| pool.count).sum();
        first..first + self.pools[pool].count
    }

    /// The nodes of each group, in the topology's order.
    pub fn of_groups(&self, topology: &Topology) -> Vec<Range<u32>> {
        let mut placed = vec![0; self.pools.len()];
        let nodes = topology.groups().map(|seat| {
            let pool = seat.pool as usize;
            placed[pool] += 1;
            self.of_place(pool, placed[pool] - 1)
        });
        nodes.collect()
    }

    /// The nodes of the pool's replica with this number.
    pub fn of_place(&self, pool: usize, place: u32) -> Range<u32> {
        let (spanned, sharing) = self.pools[pool].packing();
        let first = self.of_pool(pool).start + place / sharing * spanned;
        first..first + spanned
    }

    /// The rack of its first GPU, if the cluster has racks.
    pub fn rack_of(&self, node: u32) -> Option<u32> {
        let (mut nodes_before, mut gpus_before) = (node, 0);
        for pool in &self.pools {
            let nodes = nodes_before.min(pool.count);
            gpus_before += u64::from(nodes) * u64::from(pool.gpus_per_node);
            nodes_before -= nodes;
        }
        Some((gpus_before / u64::from(self.gpus_per_rack?)) as u32)
    }
}
