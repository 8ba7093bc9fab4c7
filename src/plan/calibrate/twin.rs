//! BLIS's comparison of adapters' costs, whose reference is a pair of runs of the Digital Twin
//! simulator (arXiv 2508.08343). The reference and the report have BLIS's layouts.

use std::fmt;

use fleetwarp_base::InputError;
use fleetwarp_fleet::report::SCHEMA_VERSION;
use serde::Serialize;

use super::adapters::{Runs, verdict};
use super::figures::Figures;

/// The reference's run with the adapters' costs, and the one without.
pub(super) const AWARE: &str = "adapter_aware";
const BLIND: &str = "adapter_blind";

/// The same metric in a metrics file.
type Simulated = fn(&Figures) -> Result<f64, InputError>;

/// Each metric's name in the report, and its key in the reference.
const METRICS: [(&str, &str, Simulated); 2] = [
    ("ttft", "ttft", |run| run.number("ttft_mean_ms")),
    ("throughput", "output_throughput", |run| {
        Ok(run.number("total_output_tokens")? / run.positive("vllm_estimated_duration_s")?)
    }),
];

#[derive(Serialize)]
pub struct TwinComparison {
    schema_version: u32,
    model: String,
    mape_threshold: f64,
    metrics: Vec<Gap>,
    all_within_threshold: bool,
}

#[derive(Serialize)]
struct Gap {
    metric: &'static str,
    dt_value: f64,
    blis_value: f64,
    mape: f64,
    within_threshold: bool,
    /// The error of the ratio to the blind run, from which the base model's error cancels.
    #[serde(skip_serializing_if = "Option::is_none")]
    delta_mape: Option<f64>,
}

impl TwinComparison {
    pub(super) fn of(runs: &Runs, threshold: f64) -> Result<TwinComparison, InputError> {
        let reference = &runs.reference;
        let error = |ours: f64, theirs: f64| (ours / theirs - 1.0).abs();
        let mut metrics = Vec::new();
        for (metric, key, of_run) in METRICS {
            let theirs = reference.positive(&format!("{AWARE}.{key}"))?;
            let (ours, our_base) = runs.simulated(of_run)?;
            let their_base = reference.positive(&format!("{BLIND}.{key}")).ok();
            let bases = our_base.filter(|base| *base > 0.0).zip(their_base);
            let mape = error(ours, theirs);
            metrics.push(Gap {
                metric,
                dt_value: theirs,
                blis_value: ours,
                mape,
                within_threshold: mape <= threshold,
                delta_mape: bases
                    .map(|(our_base, their_base)| error(ours / our_base, theirs / their_base)),
            });
        }
        Ok(TwinComparison {
            schema_version: SCHEMA_VERSION,
            model: reference.text("model").unwrap_or_default().to_owned(),
            mape_threshold: threshold,
            all_within_threshold: metrics.iter().all(|gap| gap.within_threshold),
            metrics,
        })
    }
}

impl fmt::Display for TwinComparison {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "adapters, with {:.1}% allowed", 100.0 * self.mape_threshold)?;
        for (gap, separator) in self.metrics.iter().zip([":", ";"]) {
            let verdict = verdict(gap.within_threshold);
            write!(out, "{separator} {} is {:.1}% off, {verdict}", gap.metric, 100.0 * gap.mape)?;
        }
        Ok(())
    }
}
