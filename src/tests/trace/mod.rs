//! Traces of every format, read and replayed.

mod agents;
mod log;
mod replay;
pub mod testing;
mod times;
mod usage;
mod v2;
