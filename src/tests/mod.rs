//! Tests that cross the layers.

pub mod fleet;
