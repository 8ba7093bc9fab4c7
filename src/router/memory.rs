//! What a plugin remembers between requests. The router journals it, so a plugin has no undo code.

use fleetwarp_warp::journal::{Journal, UndoMap, UndoOrderedMap, rollback_fields};
use fleetwarp_warp::{SimDuration, SimTime};

/// A table of numbers that knows when, and in what order, its entries were written. Each router
/// has one for each plugin.
#[derive(Debug, Default)]
pub struct Memory {
    entries: UndoMap<u64, Entry>,
    /// The keys, under their entries' serials.
    order: UndoOrderedMap<u64, u64>,
}

rollback_fields!(Memory { entries, order });

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub value: u64,
    pub written: SimTime,
    serial: u64,
}

impl Memory {
    #[inline]
    pub fn get(&self, key: u64) -> Option<Entry> {
        self.entries.get(key).copied()
    }

    pub fn len(&self) -> usize {
        self.order.len()
    }

    /// The keys, from the one written longest ago.
    pub fn oldest_first(&self) -> impl Iterator<Item = u64> {
        self.order.values().copied()
    }

    pub(super) fn edit<'a>(&'a mut self, journal: &'a Journal, now: SimTime) -> MemoryMut<'a> {
        MemoryMut { memory: self, journal, now }
    }
}

/// A plugin's memory, open for writing.
pub struct MemoryMut<'a> {
    memory: &'a mut Memory,
    journal: &'a Journal,
    pub now: SimTime,
}

impl std::ops::Deref for MemoryMut<'_> {
    type Target = Memory;

    fn deref(&self) -> &Memory {
        self.memory
    }
}

impl MemoryMut<'_> {
    /// Writes an entry, which becomes the newest.
    pub fn set(&mut self, key: u64, value: u64) {
        let Memory { entries, order } = self.memory;
        let serial = order.last_key_value().map_or(0, |(last, _)| last + 1);
        if let Some(old) = entries.get(key) {
            order.remove(self.journal, old.serial);
        }
        order.insert(self.journal, serial, key);
        entries.insert(self.journal, key, Entry { value, written: self.now, serial });
    }

    /// Forgets the oldest entries until there are at most `most`.
    pub fn keep_newest(&mut self, most: usize) {
        self.forget_while(|_, count| count > most);
    }

    /// Forgets the entries that were written more than `age` ago.
    pub fn forget_older_than(&mut self, age: SimDuration) {
        let now = self.now;
        self.forget_while(|oldest, _| now - oldest.written > age);
    }

    fn forget_while(&mut self, is_surplus: impl Fn(&Entry, usize) -> bool) {
        let Memory { entries, order } = self.memory;
        while let Some((&serial, &key)) = order.first_key_value()
            && entries.get(key).is_some_and(|oldest| is_surplus(oldest, order.len()))
        {
            order.remove(self.journal, serial);
            entries.remove(self.journal, key);
        }
    }
}
