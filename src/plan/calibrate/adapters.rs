//! Compares the figures of a server that runs LoRA adapters with those of simulations with and
//! without the adapters' costs.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::Serialize;

use super::figures::Figures;
use crate::report::SCHEMA_VERSION;
use crate::spec::InputError;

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

#[derive(Serialize)]
pub struct AdapterCalibration {
    schema_version: u32,
    metrics: BTreeMap<&'static str, Gap>,
    /// The mean of the metrics' errors, as is the next.
    mape: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    blind_mape: Option<f64>,
    threshold: f64,
    within: bool,
}

/// *Blind* is the simulation without the adapters' costs.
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
        let (measured, simulated) = (Figures::read(reference)?, Figures::read(simulated)?);
        let blind = blind.map(Figures::read).transpose()?;
        let mut metrics = BTreeMap::new();
        for key in COMPARED.into_iter().filter(|key| measured.has(key)) {
            let (real, sim) = (measured.number(key)?, simulated.number(key)?);
            if real <= 0.0 {
                let remedy = "give what was measured, or leave the key out";
                return Err(InputError::new(reference.display(), key, "is not above 0", remedy));
            }
            let blind = blind.as_ref().map(|figures| figures.number(key)).transpose()?;
            let error = |figure: f64| (figure - real).abs() / real;
            let (percent_error, blind_percent_error) = (error(sim), blind.map(error));
            metrics.insert(key, Gap { real, sim, percent_error, blind, blind_percent_error });
        }
        if metrics.is_empty() {
            let remedy = format!("give a JSON object with any of {}", COMPARED.join(", "));
            return Err(InputError::new(reference.display(), "", "has no figure", remedy));
        }
        let count = metrics.len() as f64;
        let mape = metrics.values().map(|gap| gap.percent_error / count).sum();
        let blind_mape = metrics.values().map(|gap| Some(gap.blind_percent_error? / count)).sum();
        let (schema_version, within) = (SCHEMA_VERSION, mape <= threshold);
        Ok(AdapterCalibration { schema_version, metrics, mape, blind_mape, threshold, within })
    }
}

impl fmt::Display for AdapterCalibration {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.within { "within" } else { "over" };
        let [mape, threshold] = [self.mape, self.threshold].map(|share| 100.0 * share);
        write!(out, "adapters: {mape:.1}% mean error, {verdict} the {threshold:.1}% allowed")?;
        let blind = |mape: f64| write!(out, "; {:.1}% without their costs", 100.0 * mape);
        self.blind_mape.map_or(Ok(()), blind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::testing::folder_with;

    fn compared(reference: &str) -> Result<AdapterCalibration, InputError> {
        let folder = folder_with(&[
            ("real", reference),
            ("sim", r#"{"ttft_mean_ms": 125, "requests": [{}], "tokens_per_sec": 800}"#),
            ("blind", r#"{"ttft_mean_ms": 50, "tokens_per_sec": 1200}"#),
        ]);
        let [real, sim, blind] = ["real", "sim", "blind"].map(|name| folder.path().join(name));
        AdapterCalibration::of(&real, &sim, Some(&blind), 0.2)
    }

    #[test]
    fn the_references_figures_are_compared_with_both_runs() {
        let report = compared(r#"{"ttft_mean_ms": 100, "tokens_per_sec": 800}"#).unwrap();
        assert_eq!((report.mape, report.blind_mape, report.within), (0.125, Some(0.5), true));
        assert!(!compared(r#"{"ttft_mean_ms": 100}"#).unwrap().within);
    }

    #[test]
    fn a_figure_that_cannot_be_compared_is_named() {
        for (reference, expected) in [
            (r#"{"ttft": 100}"#, "real: has no figure"),
            (r#"{"ttft_mean_ms": 0}"#, "real: ttft_mean_ms: is not above 0"),
            (r#"{"ttft_mean_ms": "fast"}"#, "real: ttft_mean_ms: is missing, or not a number"),
            (r#"{"e2e_mean_ms": 9}"#, "sim: e2e_mean_ms: is missing"),
        ] {
            let message = compared(reference).err().unwrap().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
