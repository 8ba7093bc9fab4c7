//! Plugins that supply the data that others read.

pub mod approximate_prefix;
pub mod identity;
pub mod in_flight_load;
pub mod metrics_extractor;
pub mod precise_prefix;
