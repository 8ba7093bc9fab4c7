//! Restores balance by moving units off overloaded workers.
//!
//! Light workers are filled one at a time, each with the units that add the least cut for their
//! weight. A move makes the unit's neighbours cheaper to move too, so a worker grows as a compact
//! region, and a star loses leaves while its hub stays.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::placement::Placement;
use crate::units::heaviest_first;

/// A worker counts as full once this many units have proved too heavy for it.
const MAX_MISFITS: usize = 256;

/// Brings every load down to `limit` or to a single unit, or gives `None`. Moves `hubs` only if
/// moving the other units is not enough.
pub fn balance<'a>(
    mut placement: Placement<'a>,
    limit: u64,
    hubs: &[usize],
) -> Option<Placement<'a>> {
    // A hub's move can leave its old worker light, and a third round fills that one.
    for pinned in [hubs, &[], &[]] {
        if Shedding::new(&mut placement, limit, pinned).run() {
            return Some(placement);
        }
    }
    None
}

/// A unit that might move. The least offer is the best, and equal costs go in order of `turn`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Offer {
    /// Added cut per weight, in fixed point.
    cost: i128,
    turn: usize,
    unit: usize,
}

struct Shedding<'p, 'a> {
    placement: &'p mut Placement<'a>,
    limit: u64,
    /// The load down to which each worker sheds.
    ceilings: Vec<u64>,
    /// The total load above the ceilings.
    excess: u64,
    movable: Vec<bool>,
    /// Each unit's traffic with its own worker.
    internal: Vec<u64>,
    /// Offers that hold for any receiver. A unit's cost only falls, so its newest comes first.
    offers: BinaryHeap<Reverse<Offer>>,
    turns: usize,
}

impl<'p, 'a> Shedding<'p, 'a> {
    fn new(placement: &'p mut Placement<'a>, limit: u64, pinned: &[usize]) -> Shedding<'p, 'a> {
        let units = placement.units;
        let ceilings: Vec<_> = placement.heaviest_units().iter().map(|&w| w.max(limit)).collect();
        let above = |(load, &ceiling): (&u64, _)| load.saturating_sub(ceiling);
        let excess = placement.loads().iter().zip(&ceilings).map(above).sum();
        let mut movable = vec![true; units.len()];
        pinned.iter().for_each(|&unit| movable[unit] = false);
        let internal =
            (0..units.len()).map(|u| placement.traffic_with(u, placement.worker_of(u))).collect();
        let offers = BinaryHeap::new();
        Shedding { placement, limit, ceilings, excess, movable, internal, offers, turns: 0 }
    }

    /// Returns whether the placement is now balanced.
    fn run(mut self) -> bool {
        // By component, so that one is used up before the next is split.
        let (component_of, _) = self.placement.units.components();
        let mut order: Vec<usize> = (0..component_of.len()).collect();
        order.sort_by_key(|&unit| component_of[unit]);
        self.offers = order.into_iter().filter_map(|unit| self.offer(unit, 0)).collect();

        let mut receivers = heaviest_first(self.placement.loads());
        receivers.retain(|&worker| self.placement.loads()[worker] < self.limit);
        let mut waiting: u64 = receivers.iter().map(|&worker| self.placement.loads()[worker]).sum();
        let mut pulls = vec![0; self.internal.len()];
        for (index, &receiver) in receivers.iter().enumerate() {
            // The level that the remaining receivers would reach if they shared the excess.
            let goal = (waiting + self.excess).div_ceil((receivers.len() - index) as u64);
            waiting -= self.placement.loads()[receiver];
            self.fill(receiver, goal, &mut pulls);
        }
        self.excess == 0
    }

    /// `pulls` is all zeros between calls, and here holds each unit's traffic with those moved.
    fn fill(&mut self, receiver: usize, goal: u64, pulls: &mut [u64]) {
        let mut frontier = BinaryHeap::new();
        let (mut pulled, mut misfits) = (Vec::new(), Vec::new());
        while self.placement.loads()[receiver] < goal && misfits.len() < MAX_MISFITS {
            let Some(unit) = self.cheapest(&mut frontier) else { break };
            if !self.placement.has_room(receiver, unit, self.limit) {
                misfits.push(unit);
                continue;
            }
            let donor = self.placement.worker_of(unit);
            self.excess -= self.overload(donor).min(self.placement.units.weights[unit]);
            self.placement.relocate(unit, receiver);
            for &(neighbour, traffic) in self.placement.units.links(unit) {
                if self.placement.worker_of(neighbour) == donor {
                    self.internal[neighbour] -= traffic;
                }
                pulls[neighbour] += traffic;
                pulled.push(neighbour);
                frontier.extend(self.offer(neighbour, pulls[neighbour]));
            }
        }
        pulled.retain(|&unit| std::mem::take(&mut pulls[unit]) > 0);
        for unit in pulled.into_iter().chain(misfits) {
            let offer = self.offer(unit, 0);
            self.offers.extend(offer);
        }
    }

    /// Takes the best offer that still stands. The frontier wins ties, to keep a region in one piece.
    fn cheapest(&mut self, frontier: &mut BinaryHeap<Reverse<Offer>>) -> Option<usize> {
        while self.excess > 0 {
            let cost =
                |heap: &BinaryHeap<Reverse<Offer>>| heap.peek().map_or(i128::MAX, |o| o.0.cost);
            let near = cost(frontier) <= cost(&self.offers);
            let Reverse(offer) = if near { frontier.pop() } else { self.offers.pop() }?;
            if self.overload(self.placement.worker_of(offer.unit)) > 0 {
                return Some(offer.unit);
            }
        }
        None
    }

    /// The offer to move `unit` to a worker with which it has `pull` traffic, if it may move.
    fn offer(&mut self, unit: usize, pull: u64) -> Option<Reverse<Offer>> {
        let weight = self.placement.units.weights[unit];
        let needed = self.overload(self.placement.worker_of(unit)) > 0;
        if !needed || !self.movable[unit] || weight > self.limit {
            return None;
        }
        let added_cut = i128::from(self.internal[unit]) - i128::from(pull);
        self.turns += 1;
        let cost = (added_cut << 62) / i128::from(weight.max(1));
        // A weightless unit does nothing for balance, so it moves only to follow its neighbours.
        (weight > 0 || added_cut <= 0 && pull > 0).then_some(Reverse(Offer {
            cost,
            turn: self.turns,
            unit,
        }))
    }

    fn overload(&self, worker: usize) -> u64 {
        self.placement.loads()[worker].saturating_sub(self.ceilings[worker])
    }
}
