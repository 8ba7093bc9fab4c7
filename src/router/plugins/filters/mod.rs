//! Filters that go by labels, load or cached prefixes.

pub mod label;
pub mod prefix_affinity;
pub mod role;
pub mod utilization;
