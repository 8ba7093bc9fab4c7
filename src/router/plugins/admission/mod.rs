//! Saturation detectors and admitters.

pub mod concurrency_detector;
pub mod max_detector;
pub mod probabilistic_admitter;
pub mod utilization_detector;
