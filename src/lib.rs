//! A parallel simulator of LLM serving fleets: llm-d routers in front of vLLM engines.
//!
//! The product is the `fleetwarp` command, and [`main`] is this library's whole public interface.
//! `docs/architecture.md` maps the modules.

mod cli;
mod cluster;
mod engine;
mod plan;
mod pricing;
mod report;
mod router;
mod run;
mod spec;
mod spill;
mod warp;
mod workload;

pub use cli::main;
