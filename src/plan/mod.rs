//! Answers that take many runs, which rayon spreads over the cores.

pub mod calibrate;
pub mod fit;
pub mod sweep;
pub mod trial;
pub mod validate;
