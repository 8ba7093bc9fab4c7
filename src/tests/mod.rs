//! Tests that cross the layers.

pub mod fleet;
mod trace;
mod workload;
