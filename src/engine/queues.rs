//! The orders in which requests are admitted and visited.

use std::ops::Bound::{Excluded, Unbounded};
use std::ops::Deref;

use super::config::Policy;
use super::request::{Key, Terms};
use crate::spec::policy::Scheduler;
use crate::warp::journal::{Journal, UndoOrderedMap, UndoVec, rollback_fields};

/// A waiting request's position among those of its band.
pub(super) type Rank = i64;

/// The requests that are not running, in the order that they will be admitted.
#[derive(Debug, Default)]
pub(super) struct Waiting {
    queue: UndoOrderedMap<(i32, Rank), Key>,
}

rollback_fields!(Waiting { queue });

impl Waiting {
    #[inline]
    pub fn len(&self) -> u32 {
        self.queue.len() as u32
    }

    /// The request that follows `position`, or the first, with its own position.
    #[inline]
    pub fn after(&self, position: Option<(i32, Rank)>) -> Option<((i32, Rank), Key)> {
        let next = match position {
            None if self.queue.is_empty() => None,
            None => self.queue.first_key_value(),
            Some(position) => self.queue.range((Excluded(position), Unbounded)).next(),
        };
        next.map(|(position, key)| (*position, *key))
    }

    /// Where a preempted request goes: to the front under FCFS, and back to its place otherwise.
    pub fn rank_on_return<T>(&self, terms: &Terms<T>, policy: Policy) -> Rank {
        match (policy.scheduler, self.queue.keys().next()) {
            (Scheduler::Fcfs, Some((_, first))) => first - 1,
            _ => terms.serial as Rank,
        }
    }

    pub fn insert(&mut self, journal: &Journal, band: i32, rank: Rank, key: Key) {
        self.queue.insert(journal, (band, rank), key);
    }

    pub fn remove(&mut self, journal: &Journal, band: i32, rank: Rank) {
        self.queue.remove(journal, (band, rank));
    }
}

/// The running requests that are not steady, as `(place, key)` in admission order.
#[derive(Debug, Default)]
pub(super) struct PlainList {
    seats: UndoVec<(u64, Key)>,
}

rollback_fields!(PlainList { seats });

impl PlainList {
    pub fn insert(&mut self, journal: &Journal, place: u64, key: Key) {
        self.seats.insert(journal, self.index_of(place), (place, key));
    }

    pub fn remove(&mut self, journal: &Journal, place: u64) {
        self.seats.remove(journal, self.index_of(place));
    }

    /// How many requests come before `place`.
    pub fn index_of(&self, place: u64) -> usize {
        self.seats.partition_point(|(other, _)| *other < place)
    }
}

impl Deref for PlainList {
    type Target = [(u64, Key)];

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.seats
    }
}
