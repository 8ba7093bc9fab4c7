//! Assigns the processes of a parallel simulation to workers.
//!
//! Balance comes first, because the busiest worker sets the pace. Among balanced assignments it
//! seeks a low cut: little traffic between workers. It uses no randomness and no floating point,
//! so the same graph always gives the same answer.
//!
//! ```
//! use fleetwarp_partitioner::Graph;
//!
//! // Two separate stars, each with a heavy hub.
//! let mut graph = Graph::new();
//! let hubs = [graph.add_process(30), graph.add_process(30)];
//! for hub in hubs {
//!     for _ in 0..70 {
//!         let leaf = graph.add_process(1);
//!         graph.add_traffic(hub, leaf, 5);
//!     }
//! }
//!
//! let assignment = graph.partition(2);
//! assert_eq!(assignment.loads(), [100, 100]);
//! assert_eq!(assignment.cut(), 0);
//! assert_ne!(assignment.worker_of(hubs[0]), assignment.worker_of(hubs[1]));
//! ```
//!
//! # Method
//!
//! Keep-together groups become single units. Two first placements are tried: connected components
//! packed whole, and heavy units spread out with their neighbours around them. In each, overloaded
//! workers shed the units that cost the least cut for their weight, and then single moves lower
//! the cut. The balanced result with the lower cut wins. If neither is balanced, the units are
//! dealt out heaviest first.

#![warn(missing_docs)]

mod placement;
mod refine;
mod repartition;
mod shed;
mod start;
mod units;

use placement::Placement;
use units::Units;

/// Processes with their work, the traffic between them, and the groups that must share a worker.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    weights: Vec<u64>,
    traffic: Vec<(u32, u32, u64)>,
    together: Vec<(u32, u32)>,
    total_weight: u64,
    total_traffic: u64,
}

/// A worker for each process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    workers: Vec<usize>,
    loads: Vec<u64>,
    cut: u64,
}

impl Graph {
    /// A graph without processes.
    pub fn new() -> Graph {
        Graph::default()
    }

    /// Adds a process that does `weight` work, and returns its id. Ids count from 0.
    ///
    /// # Panics
    /// If the weights add up to more than `u64::MAX`.
    pub fn add_process(&mut self, weight: u64) -> u32 {
        let id = u32::try_from(self.weights.len()).expect("process ids fit in a u32");
        self.total_weight = self.total_weight.checked_add(weight).expect("total work fits a u64");
        self.weights.push(weight);
        id
    }

    /// Adds `weight` to the traffic between two processes. Direction does not matter.
    ///
    /// # Panics
    /// If a process is unknown, or the traffic adds up to more than `u64::MAX`.
    pub fn add_traffic(&mut self, a: u32, b: u32, weight: u64) {
        self.assert_known(&[a, b]);
        self.total_traffic =
            self.total_traffic.checked_add(weight).expect("total traffic fits a u64");
        self.traffic.push((a, b, weight));
    }

    /// Puts `processes` on one worker, even at the cost of balance. Groups that overlap merge.
    ///
    /// # Panics
    /// If a process is unknown.
    pub fn keep_together(&mut self, processes: &[u32]) {
        self.assert_known(processes);
        self.together.extend(processes.windows(2).map(|pair| (pair[0], pair[1])));
    }

    /// Assigns every process to one of `workers` workers, some of which may stay empty.
    ///
    /// No load is more than 0.5% above an even share, with two exceptions. A process or group
    /// that is heavier than that gets a worker to itself, and the share is of the rest. With coarse
    /// weights, the highest load is at most that of dealing them out heaviest first.
    ///
    /// # Panics
    /// If `workers` is 0.
    pub fn partition(&self, workers: usize) -> Assignment {
        assert!(workers > 0, "a partition needs at least one worker");
        let (units, unit_of) = Units::contract(self);
        let dealt = start::heaviest_first(&units, workers);
        let limit = dealt.load_limit();
        let hubs = units.hubs(limit);
        let whole = start::around(&units, workers, &[]);
        let spread = (!hubs.is_empty()).then(|| start::around(&units, workers, &hubs));
        let starts = std::iter::once(whole).chain(spread);
        let balanced = starts.filter_map(|placement| shed::balance(placement, limit, &hubs));
        let refined = |placement| refine::lower_cut(placement, limit);
        let best = balanced.map(refined).min_by_key(Placement::cut);
        Assignment::of(&best.unwrap_or_else(|| refined(dealt)), &unit_of)
    }

    fn assert_known(&self, processes: &[u32]) {
        for &process in processes {
            assert!((process as usize) < self.weights.len(), "process {process} was never added");
        }
    }
}

impl Assignment {
    fn of(placement: &Placement, unit_of: &[usize]) -> Assignment {
        Assignment {
            workers: unit_of.iter().map(|&unit| placement.worker_of(unit)).collect(),
            loads: placement.loads().to_vec(),
            cut: placement.cut(),
        }
    }

    /// The worker, counted from 0, that runs `process`.
    ///
    /// # Panics
    /// If the process is unknown.
    pub fn worker_of(&self, process: u32) -> usize {
        self.workers[process as usize]
    }

    /// The total weight on each worker.
    pub fn loads(&self) -> &[u64] {
        &self.loads
    }

    /// The total traffic between processes on different workers.
    pub fn cut(&self) -> u64 {
        self.cut
    }
}
