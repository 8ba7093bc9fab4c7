//! Answers that take many runs, which rayon spreads over the cores.

pub mod calibrate;
pub mod compare;
pub mod fit;
pub mod search;
pub mod size;
mod statistics;
pub mod study;
pub mod sweep;
pub mod trial;
pub mod validate;
