//! Lowers the cut by moving single units, within the load limit.

use std::cmp::Reverse;

use crate::placement::Placement;

/// Later sweeps gain little, and a bound keeps the time linear in the graph's size.
const MAX_SWEEPS: usize = 8;

pub fn lower_cut(mut placement: Placement<'_>, limit: u64) -> Placement<'_> {
    let mut traffic = vec![0; placement.loads().len()];
    for _ in 0..MAX_SWEEPS {
        let mut settled = true;
        for unit in 0..placement.units.len() {
            if let Some(worker) = better_worker(&placement, unit, limit, &mut traffic) {
                placement.relocate(unit, worker);
                settled = false;
            }
        }
        if settled {
            break;
        }
    }
    placement
}

/// A neighbour's worker that would lower the cut, or keep it and even the loads, which makes room
/// for other moves. `traffic` has a 0 for each worker, before and after.
fn better_worker(
    placement: &Placement,
    unit: usize,
    limit: u64,
    traffic: &mut [u64],
) -> Option<usize> {
    let (home, weight) = (placement.worker_of(unit), placement.units.weights[unit]);
    let links = placement.units.links(unit).iter();
    let links = links.map(|&(neighbour, amount)| (placement.worker_of(neighbour), amount));
    links.clone().for_each(|(worker, amount)| traffic[worker] += amount);
    let appeal = |worker: usize| {
        let others = placement.loads()[worker] - if worker == home { weight } else { 0 };
        (traffic[worker], Reverse(others))
    };
    let open = links.clone().map(|(worker, _)| worker);
    let best = open
        .filter(|&worker| placement.has_room(worker, unit, limit))
        .max_by_key(|&worker| appeal(worker))
        .filter(|&worker| appeal(worker) > appeal(home));
    links.for_each(|(worker, _)| traffic[worker] = 0);
    best
}
