//! A parallel simulator of LLM serving fleets: llm-d routers in front of vLLM engines.
//!
//! The product is the `fleetwarp` command. [`simulate`] does what its `run` and `replay` do, for
//! a program: it takes the same flags, and returns the same JSON.
//!
//! ```
//! let flags = ["--scenario", "llama-8b-single-h100", "--rate", "5", "--num-requests", "50"];
//! let simulated = fleetwarp::simulate(flags)?;
//!
//! let results: serde_json::Value = serde_json::from_str(&simulated.json)?;
//! assert_eq!(results["completed_requests"], 50);
//! println!("99% get their first token within {} ms", results["ttft_p99_ms"]);
//! # Ok::<(), Box<dyn std::error::Error + Send + Sync>>(())
//! ```
//!
//! `docs/results.md` lists the JSON's keys, and `docs/architecture.md` maps the modules.

mod base;
mod cli;
mod engine;
mod fleet;
mod formats;
mod plan;
mod pricing;
mod router;
#[cfg(test)]
mod tests;
mod warp;
mod workload;

pub use cli::{Simulated, main, simulate};
