//! The cluster's nodes, and where each replica lies on them. Checks of a scenario, pods' labels,
//! faults, scaling and sizing all take nodes and racks from here.
//!
//! Pools take the nodes in order, and a pool's replicas fill its nodes in order. A replica that
//! fits on a node is never split, and one that does not has its nodes to itself.

use std::ops::Range;

use fleetwarp_pricing::Parallel;

use super::scenario::{Pool, Scenario};
use crate::processes::Topology;

#[derive(Clone, Debug)]
pub struct NodeInventory {
    pub pools: Vec<PoolNodes>,
    pub gpus_per_rack: Option<u32>,
}

/// The nodes that a pool may have.
#[derive(Clone, Copy, Debug)]
pub struct PoolNodes {
    pub count: u32,
    pub gpus_per_node: u32,
    pub parallel: Parallel,
}

impl PoolNodes {
    /// The nodes that one replica reaches into.
    pub fn per_replica(&self) -> u32 {
        self.parallel.nodes_spanned(self.gpus_per_node)
    }

    /// How many replicas share those nodes.
    fn sharers(&self) -> u32 {
        if self.per_replica() == 1 { self.gpus_per_node / self.parallel.gpus() } else { 1 }
    }

    /// How many replicas fit.
    pub fn room(&self) -> u32 {
        self.count / self.per_replica() * self.sharers()
    }

    /// The fewest nodes that hold `replicas`.
    pub fn needed_by(&self, replicas: u32) -> u32 {
        replicas.div_ceil(self.sharers()).saturating_mul(self.per_replica())
    }

    /// These nodes, and as many more as it takes to hold `replicas`.
    pub fn grown_for(self, replicas: u32) -> PoolNodes {
        PoolNodes { count: self.count.max(self.needed_by(replicas)), ..self }
    }
}

impl NodeInventory {
    pub fn of(scenario: &Scenario) -> NodeInventory {
        let pools = scenario.service.pools.iter().map(Pool::own_nodes).collect();
        NodeInventory { pools, gpus_per_rack: scenario.cluster.gpus_per_rack }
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
        let nodes = topology.groups().map(|location| {
            let pool = location.pool as usize;
            placed[pool] += 1;
            self.of_place(pool, placed[pool] - 1)
        });
        nodes.collect()
    }

    /// The nodes of the pool's replica with this number.
    pub fn of_place(&self, pool: usize, place: u32) -> Range<u32> {
        let nodes = &self.pools[pool];
        let first = self.of_pool(pool).start + nodes.needed_by(place + 1) - nodes.per_replica();
        first..first + nodes.per_replica()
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

    /// 0 if the cluster has none.
    pub fn racks(&self) -> u32 {
        self.rack_of(self.count() - 1).map_or(0, |last| last + 1)
    }

    /// The most of the pool's replicas that one rack can reach, if the cluster has racks.
    pub fn most_in_a_rack(&self, pool: usize) -> Option<u32> {
        let (nodes, rack) = (self.pools[pool], self.rack_nodes(pool)?);
        // Unless replicas tile a rack, one may reach into it from either side.
        let overhang =
            if rack.is_multiple_of(nodes.per_replica()) { 0 } else { nodes.per_replica() - 1 };
        Some((rack + overhang).div_ceil(nodes.per_replica()) * nodes.sharers())
    }

    /// The first rack that has most of the nodes of the pool's `replicas`. Without racks, a node is
    /// one.
    pub fn fullest_rack(&self, pool: usize, replicas: u32) -> u32 {
        let (start, rack) = (self.of_pool(pool).start, self.rack_nodes(pool).unwrap_or(1));
        let used = self.pools[pool].needed_by(replicas);
        let in_first = (rack - start % rack).min(used);
        start / rack + u32::from((used - in_first).min(rack) > in_first)
    }

    fn rack_nodes(&self, pool: usize) -> Option<u32> {
        Some(self.gpus_per_rack? / self.pools[pool].gpus_per_node)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Pools of replicas of `tp` GPUs, on nodes of 8 in racks of 4.
    fn inventory(pools: &[(u32, u32)]) -> NodeInventory {
        let pool = |&(count, tp): &(u32, u32)| {
            let parallel = Parallel { tp, ..Parallel::SINGLE };
            PoolNodes { count, gpus_per_node: 8, parallel }
        };
        NodeInventory { pools: pools.iter().map(pool).collect(), gpus_per_rack: Some(32) }
    }

    #[test]
    fn a_replica_shares_one_node_or_has_several_to_itself() {
        let nodes = inventory(&[(3, 3), (7, 12)]);
        let [small, large] = [nodes.pools[0], nodes.pools[1]];
        assert_eq!(
            (small.room(), small.needed_by(5), large.room(), large.needed_by(2)),
            (6, 3, 3, 4)
        );
        assert_eq!([1, 2].map(|place| nodes.of_place(0, place)), [0..1, 1..2]);
        assert_eq!([0, 2].map(|place| nodes.of_place(1, place)), [3..5, 7..9]);
        assert_eq!((small.grown_for(1).count, small.grown_for(7).count), (3, 4));
    }

    #[test]
    fn racks_are_counted_across_pools() {
        let nodes = inventory(&[(3, 4), (6, 16), (6, 24)]);
        assert_eq!((nodes.racks(), nodes.rack_of(3), nodes.rack_of(4)), (4, Some(0), Some(1)));
        assert_eq!([0, 1, 2].map(|pool| nodes.most_in_a_rack(pool)), [8, 2, 2].map(Some));
        assert_eq!([1, 3].map(|replicas| nodes.fullest_rack(1, replicas)), [0, 1]);
    }
}
