//! A parallel simulator of LLM serving fleets.

mod engine;
mod pricing;
mod spec;
mod spill;
mod warp;
mod workload;
