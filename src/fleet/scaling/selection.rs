//! Which slots a pool takes as it grows, and which replicas it gives up as it shrinks.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Plan;
use super::fleet_state::{FleetState, State};

/// A slot that could be chosen. Of two in a cell, the lesser goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    /// Counts for more than keeping the cells even.
    class: u8,
    /// Counts for less.
    preference: [i64; 2],
    replica: u32,
}

/// Up to `count` free slots: in the emptiest cell, and there on the fullest node that is up.
pub fn to_fill(plan: &Plan, fleet: &FleetState, pool: u32, count: u32) -> Vec<u32> {
    choose(plan, fleet, pool, count, 1, |replica| {
        let (slot, nodes) = (fleet.replica(replica), fleet.nodes_of(plan, replica));
        let readiness = fleet.readiness(nodes.clone()) as i64;
        let preference = [readiness, -i64::from(fleet.node(nodes.start).occupants)];
        let is_free = slot.state() == State::Off && !fleet.is_held(replica);
        is_free.then_some(Candidate { class: 0, preference, replica })
    })
}

/// Up to `count` replicas: those that do not serve, then those of the fullest cell's emptiest node.
pub fn to_vacate(plan: &Plan, fleet: &FleetState, pool: u32, count: u32) -> Vec<u32> {
    let members = &plan.pools[pool as usize];
    let node_of =
        |replica: u32| (fleet.nodes_of(plan, replica).start - members.nodes.start) as usize;
    let mut serving = vec![0; members.nodes.len()];
    for &replica in &members.replicas {
        serving[node_of(replica)] += i64::from(fleet.state(replica) == State::Ready);
    }
    choose(plan, fleet, pool, count, -1, |replica| {
        let order = [State::Pending, State::Failed, State::Loading, State::Ready];
        let class = order.iter().position(|state| *state == fleet.state(replica))? as u8;
        let preference = [serving[node_of(replica)], -i64::from(replica)];
        Some(Candidate { class, preference, replica })
    })
}

/// `sign` is 1 to favour the cells with the fewest replicas, and -1 for those with the most.
fn choose(
    plan: &Plan,
    fleet: &FleetState,
    pool: u32,
    count: u32,
    sign: i64,
    candidate: impl Fn(u32) -> Option<Candidate>,
) -> Vec<u32> {
    let mut cells = vec![(0, Vec::new()); plan.cells as usize];
    for &replica in &plan.pools[pool as usize].replicas {
        let (load, candidates) = &mut cells[plan.slots[replica as usize].cell as usize];
        *load += sign * i64::from(fleet.state(replica).is_current());
        candidates.extend(candidate(replica));
    }
    let offer = |cell: usize, (load, candidates): &mut (i64, Vec<Candidate>)| {
        candidates.pop().map(|best| Reverse((best.class, *load, best, cell)))
    };
    let mut offers = BinaryHeap::new();
    for (index, cell) in cells.iter_mut().enumerate() {
        cell.1.sort_unstable_by_key(|candidate| Reverse(*candidate));
        offers.extend(offer(index, cell));
    }
    let next = || {
        let Reverse((_, _, best, cell)) = offers.pop()?;
        cells[cell].0 += 1;
        offers.extend(offer(cell, &mut cells[cell]));
        Some(best.replica)
    };
    std::iter::from_fn(next).take(count as usize).collect()
}
