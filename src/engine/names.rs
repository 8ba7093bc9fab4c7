//! Finds a job by the number that its owner knows it by, for an owner that may take jobs back.

use fleetwarp_warp::journal::{Fixed, Journal, UndoOrderedMap, rollback_fields};

use super::request::Key;

#[derive(Debug)]
pub(super) struct Names<T> {
    name_of: Fixed<fn(T) -> u64>,
    jobs: UndoOrderedMap<(u64, Key), ()>,
}

rollback_fields!(Names<T: Copy> { name_of, jobs });

impl<T> Names<T> {
    pub fn new(name_of: fn(T) -> u64) -> Names<T> {
        Names { name_of: Fixed::new(name_of), jobs: UndoOrderedMap::default() }
    }

    pub fn insert(&mut self, journal: &Journal, tag: T, key: Key) {
        self.jobs.insert(journal, ((self.name_of)(tag), key), ());
    }

    pub fn remove(&mut self, journal: &Journal, tag: T, key: Key) {
        self.jobs.remove(journal, ((self.name_of)(tag), key));
    }

    pub fn find(&self, name: u64) -> Option<Key> {
        self.jobs.range((name, 0)..=(name, Key::MAX)).next().map(|(&(_, key), ())| key)
    }
}
