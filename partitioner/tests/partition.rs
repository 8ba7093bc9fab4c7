//! Balance and cut on known shapes, and the guarantees on arbitrary graphs.

mod shapes;

use std::collections::BTreeSet;

use fleetwarp_partitioner::{Assignment, Graph};
use proptest::collection::vec;
use proptest::prelude::*;

/// Asserts that no load is more than `percent` above the mean.
#[track_caller]
fn assert_balanced(loads: &[u64], percent: u64) {
    let (total, highest) = (loads.iter().sum::<u64>(), *loads.iter().max().unwrap());
    assert!(highest * 100 <= total.div_ceil(loads.len() as u64) * (100 + percent), "{loads:?}");
}

#[track_caller]
fn assert_cut_at_most(assignment: &Assignment, bound: u64) {
    assert!(assignment.cut() <= bound, "cut {} is above {bound}", assignment.cut());
}

fn split_cells(assignment: &Assignment, cells: u32, leaves: u32) -> usize {
    let workers = |cell| (0..=leaves).map(move |index| assignment.worker_of(index * cells + cell));
    (0..cells).filter(|&cell| BTreeSet::from_iter(workers(cell)).len() > 1).count()
}

fn unconnected(weights: &[u64]) -> Graph {
    let mut graph = Graph::new();
    for &weight in weights {
        graph.add_process(weight);
    }
    graph
}

#[test]
fn a_hub_keeps_the_leaves_that_fit_beside_it() {
    for (hub_percent, workers) in [(10, 2), (10, 8), (30, 2), (30, 3), (45, 2)] {
        let assignment = shapes::cells(1, 1, 1024, hub_percent).partition(workers);
        assert_balanced(assignment.loads(), 1);
        let beside = 1024 * (100 / workers as u64 - hub_percent) / (100 - hub_percent);
        assert_cut_at_most(&assignment, 1024 - beside);
    }
}

#[test]
fn a_hub_above_its_share_is_alone_and_the_rest_is_even() {
    for workers in [3, 8, 32] {
        let assignment = shapes::cells(1, 1, 10_000, 50).partition(workers);
        let mut loads = assignment.loads().to_vec();
        assert_eq!(loads.remove(assignment.worker_of(0)), 500_000);
        assert_balanced(&loads, 1);
        assert!(loads.iter().max().unwrap() - loads.iter().min().unwrap() <= 50, "{loads:?}");
    }
}

#[test]
fn hubs_tied_to_every_leaf_spread_out() {
    for workers in [2, 4, 8] {
        let assignment = shapes::cells(1, 4, 1024, 40).partition(workers);
        assert_balanced(assignment.loads(), 1);
        let homes = BTreeSet::from_iter((0..4).map(|hub| assignment.worker_of(hub)));
        assert_eq!(homes.len(), workers.min(4));
    }
}

#[test]
fn cells_stay_whole_when_they_divide_evenly() {
    for (cells, workers) in [(16, 2), (16, 16), (256, 32)] {
        let assignment = shapes::cells(cells, 1, 64, 30).partition(workers);
        assert_balanced(assignment.loads(), 0);
        assert_eq!(assignment.cut(), 0);
    }
}

#[test]
fn sixteen_cells_on_three_workers_split_one() {
    let assignment = shapes::cells(16, 1, 64, 20).partition(3);
    assert_balanced(assignment.loads(), 1);
    assert_eq!(split_cells(&assignment, 16, 64), 1);
    // Two thirds of a cell must move, and its 64 leaves are four fifths of it.
    assert_cut_at_most(&assignment, 54);
}

#[test]
fn sixteen_cells_on_thirty_two_workers_split_in_halves() {
    let assignment = shapes::cells(16, 1, 64, 20).partition(32);
    assert_balanced(assignment.loads(), 0);
    assert_eq!(assignment.cut(), 16 * 40);
}

#[test]
fn a_grid_is_cut_into_compact_regions() {
    for (workers, squares_cut) in [(4, 200), (16, 600), (25, 800)] {
        let assignment = shapes::grid(100).partition(workers);
        assert_balanced(assignment.loads(), 1);
        assert_cut_at_most(&assignment, squares_cut * 7 / 4);
    }
}

#[test]
fn a_random_graph_is_cut_well_below_chance() {
    for workers in [2, 8, 32] {
        let assignment = shapes::random(5000).partition(workers);
        assert_balanced(assignment.loads(), 1);
        let by_chance = 20_000 - 20_000 / workers as u64;
        assert_cut_at_most(&assignment, by_chance * 3 / 4);
    }
}

#[test]
fn spare_workers_stay_empty() {
    assert_eq!(unconnected(&[5, 3]).partition(4).loads(), [5, 3, 0, 0]);
    assert_eq!(Graph::new().partition(2).loads(), [0, 0]);
}

#[test]
fn weightless_processes_follow_their_traffic() {
    let mut graph = unconnected(&[0, 7, 0, 7, 0]);
    for (a, b, traffic) in [(0, 1, 9), (2, 3, 9), (4, 2, 9), (1, 3, 1)] {
        graph.add_traffic(a, b, traffic);
    }
    let assignment = graph.partition(2);
    assert_eq!((assignment.loads(), assignment.cut()), (&[7, 7][..], 1));
}

#[test]
fn the_largest_weights_do_not_overflow() {
    let mut graph = unconnected(&[u64::MAX / 2, u64::MAX / 2, 1]);
    graph.add_traffic(0, 1, u64::MAX);
    assert_eq!(graph.partition(1).loads(), [u64::MAX]);
    assert_eq!(graph.partition(2).cut(), u64::MAX);
}

proptest! {
    #[test]
    fn any_graph_gets_a_true_and_repeatable_answer(
        weights in vec(prop_oneof![Just(0u64), 1..10u64, 1..10_000u64], 1..60),
        traffic in vec((0..60u32, 0..60u32, 0..100u64), 0..150),
        groups in vec(vec(0..60u32, 0..4), 0..5),
        workers in 1..12usize,
    ) {
        let known = |process: u32| process % weights.len() as u32;
        let mut graph = unconnected(&weights);
        traffic.iter().for_each(|&(a, b, weight)| graph.add_traffic(known(a), known(b), weight));
        for group in &groups {
            graph.keep_together(&Vec::from_iter(group.iter().copied().map(known)));
        }
        let assignment = graph.partition(workers);
        prop_assert_eq!(&assignment, &graph.partition(workers));

        let home = |process| assignment.worker_of(known(process));
        let mut loads = vec![0; workers];
        (0..).zip(&weights).for_each(|(process, weight)| loads[home(process)] += weight);
        prop_assert_eq!(assignment.loads(), loads);
        let crossing = traffic.iter().filter(|edge| home(edge.0) != home(edge.1));
        prop_assert_eq!(assignment.cut(), crossing.map(|edge| edge.2).sum::<u64>());
        for pair in groups.iter().flat_map(|group| group.windows(2)) {
            prop_assert_eq!(home(pair[0]), home(pair[1]));
        }
    }

    #[test]
    fn balance_is_within_the_slack_or_as_good_as_dealing_heaviest_first(
        mut weights in vec(prop_oneof![9 => 0..50u64, 1 => 0..2000u64], 1..300),
        traffic in vec((0..300u32, 0..300u32), 0..600),
        workers in 1..12usize,
    ) {
        let mut graph = unconnected(&weights);
        let count = weights.len() as u32;
        traffic.iter().for_each(|&(a, b)| graph.add_traffic(a % count, b % count, 1));
        let highest = *graph.partition(workers).loads().iter().max().unwrap();

        weights.sort();
        let mut dealt = vec![0; workers];
        weights.iter().rev().for_each(|weight| *dealt.iter_mut().min().unwrap() += weight);
        let share = weights.iter().sum::<u64>().div_ceil(workers as u64);
        prop_assert!(highest <= (share + share / 200).max(*dealt.iter().max().unwrap()));
    }
}

/// Multiplies by `percent` the weights of the processes that `assignment` has on worker 0.
fn burden_first_worker(graph: &mut Graph, assignment: &Assignment, percent: u64) {
    let scaled = (0..).zip(graph.weights()).map(|(process, &weight)| {
        weight * if assignment.worker_of(process) == 0 { percent } else { 100 }
    });
    graph.set_weights(&scaled.collect::<Vec<_>>());
}

#[test]
fn repartitioning_ignores_noise_and_moves_little_for_a_real_change() {
    for (percent, most_moved) in [(101, 0), (120, 60)] {
        let mut graph = shapes::cells(1, 1, 1024, 10);
        let before = graph.partition(4);
        burden_first_worker(&mut graph, &before, percent);
        let after = graph.repartition(4, Some(&before));
        assert_balanced(after.loads(), 2);
        let moved = (0..1025).filter(|&it| after.worker_of(it) != before.worker_of(it)).count();
        assert!(moved <= most_moved, "{moved} moved");
    }
}

#[test]
fn repartitioning_keeps_cells_whole_while_they_are_nearly_balanced() {
    for (percent, split) in [(106, 0), (140, 1)] {
        let mut graph = shapes::cells(2, 1, 64, 10);
        let before = graph.partition(2);
        burden_first_worker(&mut graph, &before, percent);
        assert_eq!(graph.repartition(2, None).cut().min(1), split);
    }
}
