//! A parallel simulator of LLM serving fleets: llm-d routers in front of vLLM engines.
//!
//! Build a [`Scenario`], run it, and read the [`Report`]:
//!
//! ```
//! use fleetwarp::{Latency, Metric, Scenario};
//!
//! let scenario = Scenario::builder("llama-8b-single-h100")
//!     .set("pools.0.engine.max_num_seqs", 64)
//!     .rate(5.0)
//!     .num_requests(50)
//!     .build()?;
//! let report = scenario.run()?;
//!
//! assert_eq!(report.get(Metric::Completed), Some(50.0));
//! println!("99% have a first token within {:?} ms", report.get(Latency::Ttft.percentile(99.0)));
//! # Ok::<(), fleetwarp::Error>(())
//! ```
//!
//! A [`Planner`] answers the questions that take many runs:
//!
//! ```
//! use fleetwarp::{Planner, Scenario};
//!
//! let scenario = Scenario::builder("llama-8b-single-h100").rate(5.0).output_tokens(20).build()?;
//! let plan = Planner::default().size(&scenario, &["ttft_p90<500ms"])?;
//!
//! assert_eq!(plan.scenario.instances(), [1]);
//! # Ok::<(), fleetwarp::Error>(())
//! ```
//!
//! [`simulate`] takes the flags of `fleetwarp run` or `fleetwarp replay`, for a setting that the
//! builder lacks, and returns their JSON.

#![warn(missing_docs)]

mod api;
mod cli;
#[cfg(test)]
mod tests;

pub use api::{Comparison, Error, Plan, Planner, Report, Scenario, ScenarioBuilder};
pub use cli::{Simulated, main, simulate};
pub use fleetwarp_fleet::report::{Latency, Metric, Statistic};
pub use fleetwarp_plan::trial::Estimate;

/// Compiles the guide's example.
#[cfg(doctest)]
#[doc = include_str!("../docs/guides/library.md")]
struct Guide;
