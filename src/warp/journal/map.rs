//! Journaled maps.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::Hash;
use std::ops::Deref;

use rustc_hash::FxHashMap;

use super::log::Log;
use super::{Journal, Rollback, Stamp};

/// A hash map. It cannot be iterated, because a rollback does not restore hash order.
pub struct UndoMap<K, V> {
    entries: FxHashMap<K, V>,
    log: Log<(K, Option<V>)>,
}

/// A map in key order. It reads as a `BTreeMap`.
pub struct UndoOrderedMap<K, V> {
    entries: BTreeMap<K, V>,
    log: Log<(K, Option<V>)>,
}

macro_rules! journaled_map {
    ($name:ident) => {
        impl<K: Copy + Ord + Hash, V: Clone> $name<K, V> {
            #[inline]
            pub fn insert(&mut self, journal: &Journal, key: K, value: V) {
                let old = self.entries.insert(key, value);
                self.log.record(journal, || (key, old));
            }

            #[inline]
            pub fn remove(&mut self, journal: &Journal, key: K) -> Option<V> {
                let old = self.entries.remove(&key)?;
                self.log.record(journal, || (key, Some(old.clone())));
                Some(old)
            }
        }

        impl<K: Ord + Hash, V> Rollback for $name<K, V> {
            fn rollback(&mut self, stamp: Stamp) {
                self.log.unwind(stamp, |(key, old)| {
                    match old {
                        Some(value) => self.entries.insert(key, value),
                        None => self.entries.remove(&key),
                    };
                });
            }
        }

        impl<K, V> Default for $name<K, V> {
            fn default() -> Self {
                $name { entries: Default::default(), log: Log::default() }
            }
        }

        impl<K: fmt::Debug + Ord, V: fmt::Debug> fmt::Debug for $name<K, V> {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.entries.iter().collect::<BTreeMap<_, _>>().fmt(formatter)
            }
        }
    };
}

journaled_map!(UndoMap);
journaled_map!(UndoOrderedMap);

impl<K: Eq + Hash, V> UndoMap<K, V> {
    #[inline]
    pub fn get(&self, key: K) -> Option<&V> {
        self.entries.get(&key)
    }
}

impl<K, V> Deref for UndoOrderedMap<K, V> {
    type Target = BTreeMap<K, V>;

    fn deref(&self) -> &BTreeMap<K, V> {
        &self.entries
    }
}
