//! Compares the figures of a server that runs LoRA adapters with those of simulations with and
//! without the adapters' costs.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use fleetwarp_base::InputError;
use fleetwarp_fleet::report::SCHEMA_VERSION;
use serde::Serialize;

use super::figures::Figures;
use super::twin::{self, TwinComparison};

/// The keys of a metrics file that are compared, where the reference has them.
const COMPARED: [&str; 8] = [
    "ttft_mean_ms",
    "ttft_p99_ms",
    "itl_mean_ms",
    "itl_p99_ms",
    "e2e_mean_ms",
    "e2e_p99_ms",
    "responses_per_sec",
    "tokens_per_sec",
];

/// The report, whose layout follows the reference's.
#[derive(Serialize)]
#[serde(untagged)]
pub enum AdapterCalibration {
    Server(ServerComparison),
    Twin(TwinComparison),
}

/// What either layout compares.
pub(super) struct Runs {
    pub reference: Figures,
    simulated: Figures,
    /// The simulation without the adapters' costs.
    blind: Option<Figures>,
}

#[derive(Serialize)]
pub struct ServerComparison {
    schema_version: u32,
    metrics: BTreeMap<&'static str, Gap>,
    /// The mean of the metrics' errors, as is the next.
    mape: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    blind_mape: Option<f64>,
    threshold: f64,
    within: bool,
}

#[derive(Serialize)]
struct Gap {
    real: f64,
    sim: f64,
    percent_error: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    blind: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    blind_percent_error: Option<f64>,
}

impl AdapterCalibration {
    pub fn of(
        reference: &Path,
        simulated: &Path,
        blind: Option<&Path>,
        threshold: f64,
    ) -> Result<AdapterCalibration, InputError> {
        let runs = Runs {
            reference: Figures::read(reference)?,
            simulated: Figures::read(simulated)?,
            blind: blind.map(Figures::read).transpose()?,
        };
        if runs.reference.has(twin::AWARE) {
            TwinComparison::of(&runs, threshold).map(Self::Twin)
        } else {
            ServerComparison::of(&runs, threshold).map(Self::Server)
        }
    }
}

impl Runs {
    /// A figure of the simulation, and of the blind one.
    pub fn simulated(
        &self,
        figure: impl Fn(&Figures) -> Result<f64, InputError>,
    ) -> Result<(f64, Option<f64>), InputError> {
        Ok((figure(&self.simulated)?, self.blind.as_ref().map(figure).transpose()?))
    }
}

pub(super) fn verdict(is_within: bool) -> &'static str {
    if is_within { "within" } else { "over" }
}

impl ServerComparison {
    fn of(runs: &Runs, threshold: f64) -> Result<ServerComparison, InputError> {
        let measured = &runs.reference;
        let mut metrics = BTreeMap::new();
        for key in COMPARED.into_iter().filter(|key| measured.has(key)) {
            let real = measured.positive(key)?;
            let (sim, blind) = runs.simulated(|run| run.number(key))?;
            let error = |figure: f64| (figure - real).abs() / real;
            let (percent_error, blind_percent_error) = (error(sim), blind.map(error));
            metrics.insert(key, Gap { real, sim, percent_error, blind, blind_percent_error });
        }
        if metrics.is_empty() {
            let remedy = format!(
                "give a JSON object with {} or any of {}",
                twin::AWARE,
                COMPARED.join(", ")
            );
            return Err(InputError::new(&measured.origin, "", "has no figure", remedy));
        }
        let count = metrics.len() as f64;
        let mape = metrics.values().map(|gap| gap.percent_error / count).sum();
        let blind_mape = metrics.values().map(|gap| Some(gap.blind_percent_error? / count)).sum();
        let (schema_version, within) = (SCHEMA_VERSION, mape <= threshold);
        Ok(ServerComparison { schema_version, metrics, mape, blind_mape, threshold, within })
    }
}

impl fmt::Display for AdapterCalibration {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            AdapterCalibration::Server(comparison) => comparison.fmt(out),
            AdapterCalibration::Twin(comparison) => comparison.fmt(out),
        }
    }
}

impl fmt::Display for ServerComparison {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = verdict(self.within);
        let [mape, threshold] = [self.mape, self.threshold].map(|share| 100.0 * share);
        write!(out, "adapters: {mape:.1}% mean error, {verdict} the {threshold:.1}% allowed")?;
        let blind = |mape: f64| write!(out, "; {:.1}% without their costs", 100.0 * mape);
        self.blind_mape.map_or(Ok(()), blind)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use fleetwarp_base::testing::{assert_json_close, folder_with};

    fn compared(reference: &str) -> Result<Value, InputError> {
        let run = |ttft, tokens: u32| {
            json!({"ttft_mean_ms": ttft, "requests": [{}], "tokens_per_sec": tokens,
                "total_output_tokens": 10 * tokens, "vllm_estimated_duration_s": 10})
        };
        let [sim, blind] = [run(125, 800), run(50, 1200)].map(|run| run.to_string());
        let folder = folder_with(&[("real", reference), ("sim", &sim), ("blind", &blind)]);
        let [real, sim, blind] = ["real", "sim", "blind"].map(|name| folder.path().join(name));
        AdapterCalibration::of(&real, &sim, Some(&blind), 0.2).map(|report| json!(report))
    }

    #[test]
    fn the_references_figures_are_compared_with_both_runs() {
        let report =
            compared(include_str!("../../../tests/stored/adapter-reference-v1.json")).unwrap();
        let verdict = json!([report["mape"], report["blind_mape"], report["within"]]);
        assert_eq!(verdict, json!([0.125, 0.5, true]));
        assert_eq!(compared(r#"{"ttft_mean_ms": 100}"#).unwrap()["within"], false);
    }

    #[test]
    fn a_reference_in_the_layout_of_blis_gets_a_report_in_it() {
        let reference = json!({"model": "small", "provenance": {"note": "made up"},
            "adapter_aware": {"ttft": 100, "output_throughput": 750, "total_throughput": 2000},
            "adapter_blind": {"ttft": 50, "output_throughput": 900, "total_throughput": 2400}});
        let expected = json!({"schema_version": SCHEMA_VERSION, "model": "small", "mape_threshold": 0.2,
            "metrics": [
                {"metric": "ttft", "dt_value": 100, "blis_value": 125, "mape": 0.25,
                    "within_threshold": false, "delta_mape": 0.25},
                {"metric": "throughput", "dt_value": 750, "blis_value": 800, "mape": 1.0 / 15.0,
                    "within_threshold": true, "delta_mape": 0.2}],
            "all_within_threshold": false});
        assert_json_close(&compared(&reference.to_string()).unwrap(), &expected, "");
    }

    #[test]
    fn a_figure_that_cannot_be_compared_is_named() {
        for (reference, expected) in [
            (r#"{"ttft": 100}"#, "real: has no figure"),
            (r#"{"ttft_mean_ms": 0}"#, "real: ttft_mean_ms: is not above 0"),
            (r#"{"ttft_mean_ms": "fast"}"#, "real: ttft_mean_ms: is missing, or not a number"),
            (
                r#"{"adapter_aware": {"ttft": 9}}"#,
                "real: adapter_aware.output_throughput: is missing",
            ),
            (r#"{"e2e_mean_ms": 9}"#, "sim: e2e_mean_ms: is missing"),
        ] {
            let message = compared(reference).err().unwrap().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
