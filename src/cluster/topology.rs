//! Which router shards see which instances, and how both are numbered as processes.

use std::ops::Range;

use crate::warp::{ProcessId, digest};

#[derive(Clone, Copy, Debug)]
pub struct Topology {
    instances: u32,
    shards: u32,
    /// Every shard sees every instance. Otherwise each owns a slice of them, a cell.
    replicated: bool,
}

impl Topology {
    pub fn cells(instances: u32, shards: u32) -> Topology {
        assert!((1..=instances).contains(&shards), "every cell has an instance");
        Topology { instances, shards, replicated: false }
    }

    pub fn replicas(instances: u32, shards: u32) -> Topology {
        assert!(instances > 0 && shards > 0, "a fleet has an instance and a router");
        Topology { instances, shards, replicated: true }
    }

    pub fn instances(self) -> u32 {
        self.instances
    }

    pub fn shards(self) -> u32 {
        self.shards
    }

    pub fn is_replicated(self) -> bool {
        self.replicated
    }

    /// Cells differ in size by at most one instance.
    pub fn instances_of(self, shard: u32) -> Range<u32> {
        let start =
            |cell: u32| (u64::from(cell) * u64::from(self.instances)).div_ceil(self.shards.into());
        if self.replicated {
            0..self.instances
        } else {
            start(shard) as u32..start(shard + 1) as u32
        }
    }

    pub fn shards_of(self, instance: u32) -> Range<u32> {
        let cell =
            (u64::from(instance) * u64::from(self.shards) / u64::from(self.instances)) as u32;
        if self.replicated { 0..self.shards } else { cell..cell + 1 }
    }

    /// Deals requests to the shards in rounds. Each round starts at a shard of its own, or clients
    /// that send in step would each keep to one shard.
    #[inline]
    pub fn shard_for(self, request: u64) -> u32 {
        let shards = u64::from(self.shards);
        ((request + (digest::of(request / shards) >> 32)) % shards) as u32
    }

    /// Shards come first, so at one instant an instance takes their dispatches before it steps.
    pub fn shard_process(self, shard: u32) -> ProcessId {
        ProcessId(shard)
    }

    pub fn instance_process(self, instance: u32) -> ProcessId {
        ProcessId(self.shards + instance)
    }

    pub fn instance_at(self, process: ProcessId) -> u32 {
        process.0 - self.shards
    }

    /// A process's name in messages.
    pub fn name(self, process: ProcessId) -> String {
        match process {
            ProcessId::OUTSIDE => "a client".to_owned(),
            ProcessId(shard) if shard < self.shards => format!("router_{shard}"),
            _ => format!("instance_{}", self.instance_at(process)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_cover_the_fleet_evenly_and_agree_with_their_instances() {
        for (instances, shards) in [(1, 1), (7, 3), (10, 4), (1_000, 16), (5, 5)] {
            let topology = Topology::cells(instances, shards);
            let cells = (0..shards).map(|shard| (shard, topology.instances_of(shard)));
            assert!(cells.clone().flat_map(|(_, cell)| cell).eq(0..instances));
            for (shard, mut cell) in cells {
                assert!((cell.len() as u32).abs_diff(instances / shards) <= 1);
                assert!(cell.all(|instance| topology.shards_of(instance) == (shard..shard + 1)));
            }
        }
    }

    #[test]
    fn every_round_of_requests_reaches_every_shard() {
        let topology = Topology::replicas(1, 6);
        for round in 0..50 {
            let mut shards: Vec<u32> =
                (0..6).map(|at| topology.shard_for(round * 6 + at)).collect();
            shards.sort_unstable();
            assert_eq!(shards, [0, 1, 2, 3, 4, 5]);
        }
    }
}
