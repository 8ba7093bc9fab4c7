//! First placements.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::placement::Placement;
use crate::units::{self, Units};

/// Deals out the units without regard to traffic, for the best balance that is cheap to find.
pub fn heaviest_first(units: &Units, workers: usize) -> Placement<'_> {
    Placement::new(units, workers, deal(&units.weights, &vec![0; workers]))
}

/// Deals out `seeds`, and puts every other unit with its nearest seed. Components without a seed
/// are dealt out whole. Workers may end up overloaded.
pub fn around<'a>(units: &'a Units, workers: usize, seeds: &[usize]) -> Placement<'a> {
    let seed_weights: Vec<_> = seeds.iter().map(|&seed| units.weights[seed]).collect();
    let mut loads = vec![0; workers];
    let reached = spread(units, seeds, &deal(&seed_weights, &loads));
    let (component_of, components) = units.components();
    let mut unreached_weights = vec![0; components];
    for (unit, weight) in units.weights.iter().enumerate() {
        match reached[unit] {
            Some(worker) => loads[worker] += weight,
            None => unreached_weights[component_of[unit]] += weight,
        }
    }
    let homes = deal(&unreached_weights, &loads);
    let worker_of = |unit: usize| reached[unit].unwrap_or(homes[component_of[unit]]);
    Placement::new(units, workers, (0..units.len()).map(worker_of).collect())
}

/// Gives each weight, heaviest first, to the worker that is then lightest (Graham's LPT rule).
fn deal(weights: &[u64], loads: &[u64]) -> Vec<usize> {
    let mut lightest: BinaryHeap<_> = loads.iter().copied().zip(0..).map(Reverse).collect();
    let mut homes = vec![0; weights.len()];
    for index in units::heaviest_first(weights) {
        let mut top = lightest.peek_mut().expect("there is at least one worker");
        let Reverse((load, worker)) = &mut *top;
        *load += weights[index];
        homes[index] = *worker;
    }
    homes
}

/// The worker of each unit's nearest seed, by breadth-first search from all seeds at once.
fn spread(units: &Units, seeds: &[usize], homes: &[usize]) -> Vec<Option<usize>> {
    let mut reached = vec![None; units.len()];
    for (&seed, &home) in seeds.iter().zip(homes) {
        reached[seed] = Some(home);
    }
    let mut queue: VecDeque<usize> = seeds.iter().copied().collect();
    while let Some(unit) = queue.pop_front() {
        for &(neighbour, _) in units.links(unit) {
            if reached[neighbour].is_none() {
                reached[neighbour] = reached[unit];
                queue.push_back(neighbour);
            }
        }
    }
    reached
}
