//! An assignment of units to workers while it is being improved.

use crate::units::Units;

/// A load may exceed an even share by one part in this many, to spare the cut.
const SLACK_PARTS: u64 = 200;

pub struct Placement<'a> {
    pub units: &'a Units,
    worker_of: Vec<usize>,
    loads: Vec<u64>,
}

impl<'a> Placement<'a> {
    pub fn new(units: &'a Units, workers: usize, worker_of: Vec<usize>) -> Placement<'a> {
        let mut loads = vec![0; workers];
        for (&worker, weight) in worker_of.iter().zip(&units.weights) {
            loads[worker] += weight;
        }
        Placement { units, worker_of, loads }
    }

    pub fn worker_of(&self, unit: usize) -> usize {
        self.worker_of[unit]
    }

    pub fn loads(&self) -> &[u64] {
        &self.loads
    }

    pub fn has_room(&self, worker: usize, unit: usize, limit: u64) -> bool {
        self.units.weights[unit] <= limit.saturating_sub(self.loads[worker])
    }

    pub fn relocate(&mut self, unit: usize, worker: usize) {
        let weight = self.units.weights[unit];
        self.loads[self.worker_of[unit]] -= weight;
        self.loads[worker] += weight;
        self.worker_of[unit] = worker;
    }

    /// The traffic between `unit` and the units on `worker`.
    pub fn traffic_with(&self, unit: usize, worker: usize) -> u64 {
        let links = self.units.links(unit).iter();
        links.filter(|link| self.worker_of[link.0] == worker).map(|link| link.1).sum()
    }

    pub fn cut(&self) -> u64 {
        // Each link is listed at both its ends, and counts at the lower worker's.
        let crossing = |unit: usize| {
            let links = self.units.links(unit).iter();
            links.filter(move |link| self.worker_of[unit] < self.worker_of[link.0])
        };
        (0..self.units.len()).flat_map(crossing).map(|link| link.1).sum()
    }

    /// The weight of each worker's heaviest unit, below which no move can bring its load.
    pub fn heaviest_units(&self) -> Vec<u64> {
        let mut heaviest = vec![0; self.loads.len()];
        for (&worker, &weight) in self.worker_of.iter().zip(&self.units.weights) {
            heaviest[worker] = weight.max(heaviest[worker]);
        }
        heaviest
    }

    /// The highest load that counts as balanced, given that this placement is: an even share with
    /// some slack, or what coarse weights force. Units above an even share are left out of it.
    pub fn load_limit(&self) -> u64 {
        let mut shared: Vec<_> = self.loads.iter().copied().zip(self.heaviest_units()).collect();
        shared.sort_unstable();
        let mut total: u64 = self.loads.iter().sum();
        loop {
            let share = total.div_ceil(shared.len() as u64);
            let (load, heaviest) = shared.pop().expect("a last worker's load is the whole share");
            if load <= share || load > heaviest {
                return load.max(share.saturating_add(share / SLACK_PARTS));
            }
            total -= load;
        }
    }
}
