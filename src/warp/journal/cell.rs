//! Single values: journaled, constant or scratch.

use std::fmt;
use std::ops::{Deref, DerefMut};

use super::log::Log;
use super::{Journal, Rollback, Stamp};

/// A small value, saved whole the first time that an event changes it.
#[derive(Default)]
pub struct Undo<T> {
    value: T,
    pub(super) log: Log<T>,
}

impl<T: Clone> Undo<T> {
    pub fn new(value: T) -> Self {
        Undo { value, log: Log::default() }
    }

    #[inline]
    pub fn edit(&mut self, journal: &Journal) -> &mut T {
        self.log.record_once(journal, || self.value.clone());
        &mut self.value
    }
}

impl<T> Rollback for Undo<T> {
    fn rollback(&mut self, stamp: Stamp) {
        self.log.unwind(stamp, |old| self.value = old);
    }
}

impl<T> Deref for Undo<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Undo<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(formatter)
    }
}

/// A journaled part that an event can replace whole, as a restart does.
pub struct Renewable<T> {
    value: T,
    log: Log<Box<T>>,
}

impl<T> Renewable<T> {
    pub fn new(value: T) -> Self {
        Renewable { value, log: Log::default() }
    }

    pub fn renew(&mut self, journal: &Journal, fresh: T) {
        let old = std::mem::replace(&mut self.value, fresh);
        self.log.record(journal, || Box::new(old));
    }
}

impl<T: Rollback> Rollback for Renewable<T> {
    fn rollback(&mut self, stamp: Stamp) {
        self.log.unwind(stamp, |old| self.value = *old);
        self.value.rollback(stamp);
    }
}

impl<T> Deref for Renewable<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Renewable<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Renewable<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(formatter)
    }
}

/// A value that no event can change, such as a setting.
pub struct Fixed<T>(T);

impl<T> Fixed<T> {
    pub fn new(value: T) -> Self {
        Fixed(value)
    }
}

impl<T> Rollback for Fixed<T> {
    fn rollback(&mut self, _: Stamp) {}
}

impl<T> Deref for Fixed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> fmt::Debug for Fixed<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Fixed")
    }
}

/// A reusable buffer or a cache of journaled state. A rollback resets it to its default, so no
/// result may depend on what an earlier event left in it.
#[derive(Default)]
pub struct Scratch<T>(T);

impl<T: Default> Rollback for Scratch<T> {
    fn rollback(&mut self, _: Stamp) {
        self.0 = T::default();
    }
}

impl<T> Deref for Scratch<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Scratch<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T> fmt::Debug for Scratch<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Scratch")
    }
}
