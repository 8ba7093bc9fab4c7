//! A journaled priority queue.

use std::fmt;
use std::ops::Deref;

use super::log::Log;
use super::{Journal, Rollback, Stamp};

/// A binary min-heap. It reads as a slice whose first item is the least.
///
/// An operation logs one entry, however many items it moves: they all lie on one path through the
/// tree, and the path's two ends are enough to move them back.
pub struct UndoHeap<T> {
    items: Vec<T>,
    log: Log<Change<T>>,
}

enum Change<T> {
    Pushed {
        settled: u32,
    },
    /// The last item took the place of `item` at `index`, and then moved to `settled`.
    Removed {
        item: T,
        index: u32,
        settled: u32,
    },
}

impl<T: Copy + Ord> UndoHeap<T> {
    #[inline]
    pub fn push(&mut self, journal: &Journal, item: T) {
        self.items.push(item);
        let settled = self.rise(self.items.len() - 1) as u32;
        self.log.record(journal, || Change::Pushed { settled });
    }

    /// Removes the item at `index` of the slice.
    #[inline]
    pub fn remove(&mut self, journal: &Journal, index: usize) -> T {
        let item = self.items.swap_remove(index);
        let mut settled = index;
        if index < self.items.len() {
            settled = self.rise(index);
            settled = self.sink(settled);
        }
        let (index, settled) = (index as u32, settled as u32);
        self.log.record(journal, || Change::Removed { item, index, settled });
        item
    }

    fn rise(&mut self, mut index: usize) -> usize {
        while index > 0 && self.items[index] < self.items[parent(index)] {
            self.items.swap(index, parent(index));
            index = parent(index);
        }
        index
    }

    fn sink(&mut self, mut index: usize) -> usize {
        while let Some(left) = self.items.get(2 * index + 1) {
            let right_is_less = self.items.get(2 * index + 2).is_some_and(|right| right < left);
            let child = 2 * index + 1 + usize::from(right_is_less);
            if self.items[index] <= self.items[child] {
                break;
            }
            self.items.swap(index, child);
            index = child;
        }
        index
    }
}

fn parent(index: usize) -> usize {
    (index - 1) / 2
}

/// Swaps the item at `from` along the path to `to`, which is its ancestor or its descendant.
fn carry<T>(items: &mut [T], from: usize, to: usize) {
    if from > to {
        items.swap(from, parent(from));
        carry(items, parent(from), to);
    } else if from < to {
        carry(items, from, parent(to));
        items.swap(parent(to), to);
    }
}

impl<T> Rollback for UndoHeap<T> {
    fn rollback(&mut self, stamp: Stamp) {
        let items = &mut self.items;
        self.log.unwind(stamp, |change| match change {
            Change::Pushed { settled } => {
                let last = items.len() - 1;
                carry(items, settled as usize, last);
                items.pop();
            }
            Change::Removed { item, index, settled } => {
                carry(items, settled as usize, index as usize);
                let last = items.len();
                items.push(item);
                items.swap(index as usize, last);
            }
        });
    }
}

impl<T> Default for UndoHeap<T> {
    fn default() -> Self {
        UndoHeap { items: Vec::new(), log: Log::default() }
    }
}

impl<T> Deref for UndoHeap<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T: fmt::Debug> fmt::Debug for UndoHeap<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.items.fmt(formatter)
    }
}
