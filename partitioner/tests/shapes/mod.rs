//! Graphs for the tests and the benchmark. Every edge carries traffic 1.

use fleetwarp_partitioner::Graph;

/// Separate cells, in each of which every hub is tied to every leaf. The hubs do `hub_percent` of
/// the work and have the first ids. The cells' leaves take the remaining ids in turn.
pub fn cells(cells: u32, hubs: u32, leaves: u32, hub_percent: u64) -> Graph {
    let mut graph = Graph::new();
    for _ in 0..cells * hubs {
        graph.add_process(hub_percent * u64::from(leaves));
    }
    for cell in (0..leaves).flat_map(|_| 0..cells) {
        let leaf = graph.add_process((100 - hub_percent) * u64::from(hubs));
        (0..hubs).for_each(|hub| graph.add_traffic(cell * hubs + hub, leaf, 1));
    }
    graph
}

pub fn grid(side: u32) -> Graph {
    let mut graph = Graph::new();
    for _ in 0..side * side {
        let process = graph.add_process(1);
        if !process.is_multiple_of(side) {
            graph.add_traffic(process - 1, process, 1);
        }
        if process >= side {
            graph.add_traffic(process - side, process, 1);
        }
    }
    graph
}

/// Weights from 1 to 100, and four edges for each process, between random ends.
pub fn random(processes: u32) -> Graph {
    let mut state = 1u64;
    let mut below = |bound: u32| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as u32 % bound
    };
    let mut graph = Graph::new();
    for _ in 0..processes {
        graph.add_process(1 + u64::from(below(100)));
    }
    for _ in 0..4 * processes {
        graph.add_traffic(below(processes), below(processes), 1);
    }
    graph
}
