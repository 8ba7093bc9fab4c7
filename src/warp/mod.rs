//! The simulation kernel.

pub mod journal;
mod time;

pub use time::{SimDuration, SimTime};
