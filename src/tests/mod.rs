//! Tests that cross the layers.

mod fleet;
