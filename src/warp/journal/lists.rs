//! A journaled map from keys to lists.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::Hash;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::log::Log;
use super::{Journal, Rollback, Stamp};

/// A list under each key, of which a change logs one element and not the list. An empty list takes
/// no memory.
pub struct UndoLists<K, V> {
    lists: FxHashMap<K, SmallVec<[V; 1]>>,
    log: Log<(K, u32, Change<V>)>,
}

enum Change<V> {
    Inserted,
    Replaced(V),
    Removed(V),
}

impl<K: Copy + Eq + Hash, V: Copy> UndoLists<K, V> {
    #[inline]
    pub fn get(&self, key: K) -> &[V] {
        self.lists.get(&key).map_or(&[], SmallVec::as_slice)
    }

    /// The keys, ascending, whose lists have a value that `is_wanted`.
    pub fn keys_with(&self, is_wanted: impl Fn(&V) -> bool) -> Vec<K>
    where
        K: Ord,
    {
        let lists = self.lists.iter().filter(|(_, list)| list.iter().any(&is_wanted));
        let mut keys: Vec<K> = lists.map(|(key, _)| *key).collect();
        keys.sort_unstable();
        keys
    }

    pub fn insert(&mut self, journal: &Journal, key: K, index: usize, value: V) {
        self.lists.entry(key).or_default().insert(index, value);
        self.log.record(journal, || (key, index as u32, Change::Inserted));
    }

    pub fn set(&mut self, journal: &Journal, key: K, index: usize, value: V) {
        let old = std::mem::replace(&mut self.lists.entry(key).or_default()[index], value);
        self.log.record(journal, || (key, index as u32, Change::Replaced(old)));
    }

    pub fn remove(&mut self, journal: &Journal, key: K, index: usize) {
        let old = take(&mut self.lists, key, index);
        self.log.record(journal, || (key, index as u32, Change::Removed(old)));
    }
}

fn take<K: Eq + Hash, V>(lists: &mut FxHashMap<K, SmallVec<[V; 1]>>, key: K, index: usize) -> V {
    let list = lists.get_mut(&key).expect("the key has a list");
    let value = list.remove(index);
    if list.is_empty() {
        lists.remove(&key);
    }
    value
}

impl<K: Eq + Hash, V> Rollback for UndoLists<K, V> {
    fn rollback(&mut self, stamp: Stamp) {
        self.log.unwind(stamp, |(key, index, change)| match change {
            Change::Inserted => drop(take(&mut self.lists, key, index as usize)),
            Change::Replaced(old) => self.lists.entry(key).or_default()[index as usize] = old,
            Change::Removed(old) => self.lists.entry(key).or_default().insert(index as usize, old),
        });
    }
}

impl<K, V> Default for UndoLists<K, V> {
    fn default() -> Self {
        UndoLists { lists: FxHashMap::default(), log: Log::default() }
    }
}

impl<K: fmt::Debug + Ord, V: fmt::Debug> fmt::Debug for UndoLists<K, V> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lists.iter().collect::<BTreeMap<_, _>>().fmt(formatter)
    }
}
