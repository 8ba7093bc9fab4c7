//! A journaled arena.

use std::fmt;
use std::ops::Index;

use super::log::Log;
use super::{Journal, Rollback, Stamp};

const NO_SLOT: u32 = u32::MAX;

/// Values under small integer keys, which are reused, last freed first. A rollback restores the
/// free list too, so re-execution hands out the same keys.
pub struct UndoSlab<T> {
    slots: Vec<Slot<T>>,
    first_free: u32,
    used: u32,
    log: Log<Change<T>>,
}

#[derive(Debug)]
enum Slot<T> {
    Used(T),
    Free { next: u32 },
}

enum Change<T> {
    Grew,
    Reused(u32),
    Edited(u32, T),
    Removed(u32, T),
}

impl<T: Clone> UndoSlab<T> {
    #[inline]
    pub fn insert(&mut self, journal: &Journal, value: T) -> u32 {
        let key = self.first_free;
        self.used += 1;
        let Some(&Slot::Free { next }) = self.slots.get(key as usize) else {
            self.log.record(journal, || Change::Grew);
            self.slots.push(Slot::Used(value));
            return (self.slots.len() - 1) as u32;
        };
        self.log.record(journal, || Change::Reused(key));
        self.first_free = next;
        self.slots[key as usize] = Slot::Used(value);
        key
    }

    /// Logs the present value, once for an event's consecutive edits of one key. Panics if the key
    /// is free.
    #[inline]
    pub fn edit(&mut self, journal: &Journal, key: u32) -> &mut T {
        let Slot::Used(value) = &mut self.slots[key as usize] else { free_key(key) };
        self.log.record_unless(
            journal,
            |last| matches!(last, Change::Edited(at, _) | Change::Reused(at) if *at == key),
            || Change::Edited(key, value.clone()),
        );
        value
    }

    /// Panics if the key is free.
    #[inline]
    pub fn remove(&mut self, journal: &Journal, key: u32) -> T {
        let free = Slot::Free { next: self.first_free };
        let Slot::Used(value) = std::mem::replace(&mut self.slots[key as usize], free) else {
            free_key(key)
        };
        self.first_free = key;
        self.used -= 1;
        self.log.record(journal, || Change::Removed(key, value.clone()));
        value
    }
}

impl<T> UndoSlab<T> {
    /// How many keys are in use.
    #[inline]
    pub fn used(&self) -> u32 {
        self.used
    }

    #[inline]
    pub fn get(&self, key: u32) -> Option<&T> {
        match self.slots.get(key as usize)? {
            Slot::Used(value) => Some(value),
            Slot::Free { .. } => None,
        }
    }

    #[inline]
    pub fn prefetch(&self, key: u32) {
        if let Some(slot) = self.slots.get(key as usize) {
            crate::prefetch(slot);
        }
    }

    /// Prefetches the slot that the next insertion reuses.
    #[inline]
    pub fn prefetch_vacancy(&self) {
        self.prefetch(self.first_free);
    }

    /// The values with their keys, in key order.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..self.slots.len() as u32).filter_map(|key| Some((key, self.get(key)?)))
    }
}

#[cold]
fn free_key(key: u32) -> ! {
    panic!("slab key {key} is not in use")
}

impl<T> Rollback for UndoSlab<T> {
    fn rollback(&mut self, stamp: Stamp) {
        self.log.unwind(stamp, |change| match change {
            Change::Grew => {
                self.slots.pop();
                self.used -= 1;
            }
            Change::Reused(key) => {
                self.slots[key as usize] = Slot::Free { next: self.first_free };
                self.first_free = key;
                self.used -= 1;
            }
            Change::Edited(key, old) => self.slots[key as usize] = Slot::Used(old),
            Change::Removed(key, old) => {
                let slot = std::mem::replace(&mut self.slots[key as usize], Slot::Used(old));
                let Slot::Free { next } = slot else { unreachable!("a removal frees its slot") };
                self.first_free = next;
                self.used += 1;
            }
        });
    }
}

impl<T> Default for UndoSlab<T> {
    fn default() -> Self {
        UndoSlab { slots: Vec::new(), first_free: NO_SLOT, used: 0, log: Log::default() }
    }
}

impl<T> Index<u32> for UndoSlab<T> {
    type Output = T;

    #[inline]
    fn index(&self, key: u32) -> &T {
        self.get(key).unwrap_or_else(|| free_key(key))
    }
}

impl<T: fmt::Debug> fmt::Debug for UndoSlab<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("UndoSlab")
            .field(&self.slots)
            .field(&self.first_free)
            .field(&self.used)
            .finish()
    }
}
