//! Pure cost laws: a batch's time and a deployment's memory.

mod batch;

pub use batch::{BatchShape, PrefillChunk};
