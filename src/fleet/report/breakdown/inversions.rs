//! BLIS's count of priority inversions: the pairs of requests, of one class on one instance, of
//! which the earlier took more than twice as long as the later.

use std::io;

use fleetwarp_base::spill;
use fleetwarp_warp::SimTime;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Pile;
use crate::processes::RequestRecord;
use crate::report::latency::Dense;

/// Above the rank of any latency.
const RANKS: u32 = 1 << 16;

pub struct Inversions {
    /// Set by [`Inversions::finish`].
    pub count: u64,
    /// Absent if they are not counted.
    requests: Option<Pile<Completed>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Completed {
    /// The instance and the class.
    queue: (u32, usize),
    arrival: SimTime,
    /// Requests that arrive together sort by this, and so make no pair.
    latency_us: u64,
}

impl spill::Record for Completed {}

impl Inversions {
    pub fn new(is_counted: bool) -> Inversions {
        Inversions { count: 0, requests: is_counted.then(Pile::default) }
    }

    #[inline]
    pub fn add(&mut self, request: &RequestRecord, class: usize) {
        if let (Some(requests), Some(latency)) = (&mut self.requests, request.end_to_end()) {
            let (queue, latency_us) = ((request.instance, class), latency.micros());
            requests.push(Completed { queue, arrival: request.arrival, latency_us });
        }
    }

    pub fn merge(&mut self, other: Inversions) {
        if let (Some(mine), Some(theirs)) = (&mut self.requests, other.requests) {
            mine.merge(theirs);
        }
    }

    pub fn finish(&mut self) -> io::Result<()> {
        let Some(requests) = &mut self.requests else { return Ok(()) };
        let (mut queue, mut earlier) = (None, Ranks::default());
        for request in requests.take_sorted()? {
            let request = request?;
            if queue.replace(request.queue) != Some(request.queue) {
                earlier.0.clear();
            }
            self.count += earlier.above(rank(request.latency_us.saturating_mul(2)));
            earlier.add(rank(request.latency_us));
        }
        Ok(())
    }
}

/// Each doubling of a latency has 2^10 ranks, so two compare correctly if they differ by 0.1%.
fn rank(micros: u64) -> u32 {
    Dense::<10>::bucket_of(micros) as u32
}

/// How often each rank was seen, as a sparse Fenwick tree that counts from the top.
#[derive(Default)]
struct Ranks(FxHashMap<u32, u64>);

impl Ranks {
    fn add(&mut self, rank: u32) {
        let mut node = RANKS - rank;
        while node <= RANKS {
            *self.0.entry(node).or_default() += 1;
            node += node & node.wrapping_neg();
        }
    }

    fn above(&self, rank: u32) -> u64 {
        let nodes = std::iter::successors(Some(RANKS - rank - 1), |&node| {
            Some(node & (node - 1)).filter(|&it| it > 0)
        });
        nodes.filter_map(|node| self.0.get(&node)).sum()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_count_is_that_of_comparing_every_pair(
            requests in prop::collection::vec((0..2u32, 0..30u64, 1..1_000u64, 0..30u32), 0..60),
        ) {
            let completed = |&(instance, arrival, latency, shift): &(u32, u64, u64, u32)| Completed {
                queue: (instance, 0),
                arrival: SimTime::from_micros(arrival),
                latency_us: latency << shift,
            };
            let mut inversions = Inversions::new(true);
            requests.iter().for_each(|it| inversions.requests.as_mut().unwrap().push(completed(it)));
            inversions.finish().unwrap();
            let all = || requests.iter().map(completed);
            let inverted = |one: &Completed, later: &Completed| {
                one.queue == later.queue && one.arrival < later.arrival && one.latency_us > 2 * later.latency_us
            };
            let pairs: usize = all().map(|one| all().filter(|later| inverted(&one, later)).count()).sum();
            prop_assert_eq!(inversions.count, pairs as u64);
        }
    }
}
