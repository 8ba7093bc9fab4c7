//! The graph with each keep-together group contracted to one unit.

use std::cmp::Reverse;

use crate::Graph;

/// A hub weighs more than this many median units.
const HUB_FACTOR: u64 = 4;

pub struct Units {
    pub weights: Vec<u64>,
    /// Unit `u` has the links from `link_starts[u]` to `link_starts[u + 1]`.
    link_starts: Vec<usize>,
    /// A neighbour and the traffic with it, which is never 0. A neighbour may be listed twice.
    links: Vec<(usize, u64)>,
}

impl Units {
    /// Also returns the unit of each process.
    pub fn contract(graph: &Graph) -> (Units, Vec<usize>) {
        let pairs = graph.together.iter().map(|&(a, b)| (a as usize, b as usize));
        let (unit_of, count) = connected_sets(graph.weights.len(), pairs);
        let mut weights = vec![0; count];
        for (&unit, weight) in unit_of.iter().zip(&graph.weights) {
            weights[unit] += weight;
        }
        let directed = (graph.traffic.iter())
            .map(|&(a, b, traffic)| (unit_of[a as usize], unit_of[b as usize], traffic))
            .filter(|&(a, b, traffic)| a != b && traffic > 0)
            .flat_map(|(a, b, traffic)| [(a, b, traffic), (b, a, traffic)]);
        let mut link_starts = vec![0; count + 1];
        directed.clone().for_each(|(from, ..)| link_starts[from + 1] += 1);
        (0..count).for_each(|unit| link_starts[unit + 1] += link_starts[unit]);
        let mut links = vec![(0, 0); link_starts[count]];
        let mut next_slot = link_starts.clone();
        for (from, to, traffic) in directed {
            links[next_slot[from]] = (to, traffic);
            next_slot[from] += 1;
        }
        (Units { weights, link_starts, links }, unit_of)
    }

    pub fn len(&self) -> usize {
        self.weights.len()
    }

    pub fn links(&self, unit: usize) -> &[(usize, u64)] {
        &self.links[self.link_starts[unit]..self.link_starts[unit + 1]]
    }

    /// The connected component of each unit, and the number of components.
    pub fn components(&self) -> (Vec<usize>, usize) {
        let from = |unit| self.links(unit).iter().map(move |&(neighbour, _)| (unit, neighbour));
        connected_sets(self.len(), (0..self.len()).flat_map(from))
    }

    /// The units far heavier than most, or heavier than `limit`, heaviest first.
    pub fn hubs(&self, limit: u64) -> Vec<usize> {
        let mut order = heaviest_first(&self.weights);
        order.retain(|&unit| self.weights[unit] > 0);
        let median = order.get(order.len() / 2).map_or(0, |&unit| self.weights[unit]);
        order.retain(|&unit| self.weights[unit] > median.saturating_mul(HUB_FACTOR).min(limit));
        order
    }
}

/// The indices of `weights` by falling weight, ties in index order.
pub fn heaviest_first(weights: &[u64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..weights.len()).collect();
    order.sort_by_key(|&index| Reverse(weights[index]));
    order
}

/// Numbers the sets that `pairs` join, in order of their least members, and counts them.
fn connected_sets(
    items: usize,
    pairs: impl Iterator<Item = (usize, usize)>,
) -> (Vec<usize>, usize) {
    // Union-find in which a parent is never above its child.
    let mut parents: Vec<usize> = (0..items).collect();
    for (a, b) in pairs {
        let (a, b) = (root(&mut parents, a), root(&mut parents, b));
        parents[a.max(b)] = a.min(b);
    }
    let (mut sets, mut count) = (Vec::with_capacity(items), 0);
    for (item, parent) in parents.into_iter().enumerate() {
        sets.push(if parent == item { count } else { sets[parent] });
        count += usize::from(parent == item);
    }
    (sets, count)
}

fn root(parents: &mut [usize], mut item: usize) -> usize {
    while parents[item] != item {
        parents[item] = parents[parents[item]];
        item = parents[item];
    }
    item
}
