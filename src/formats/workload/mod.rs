//! The workload spec: who sends requests, how often, and of what lengths.
//!
//! A file becomes a [`Document`], in which only clients and cohorts are left, and that becomes a
//! `WorkloadSpec`, in which only clients are.

mod arrival;
mod cohort;
mod compose;
mod curve;
mod document;
mod entry;
mod file;
mod inference_perf;
mod length_options;
mod lengths;
mod one_client;
pub mod overrides;
mod phase;
mod place;
mod servegen;
#[cfg(test)]
mod tests;
mod timing;
mod tokens;
mod window;

pub use document::Document;
pub use file::{parse, parse_in};
pub use length_options::LengthOptions;
pub use one_client::{OneClient, Spacing};
pub use servegen::{Period, ServeGen};
