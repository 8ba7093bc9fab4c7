//! Holds and sorts more records than fit in memory, through temporary files.

mod sorter;
mod tape;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use sorter::{Sorted, Sorter};
pub use tape::{Tape, TapeReader, TapeWriter};

/// A value that can go to a temporary file. The encoding has no names, so no field may be skipped.
pub trait Record: Serialize + DeserializeOwned {
    /// What it owns beyond its own size, which counts towards a sorter's batch.
    fn heap_bytes(&self) -> usize {
        0
    }
}

impl Record for u64 {}
