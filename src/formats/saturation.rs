//! The settings of BLIS's saturation detectors: `--detectors` and `--saturation-config`.

use std::path::Path;

use fleetwarp_base::{InputError, yaml};
use fleetwarp_fleet::report::{Detector, PeakRateRule, SaturationSpec};
use fleetwarp_warp::SimDuration;
use serde::Deserialize;

const FINAL_WINDOW_S: f64 = 30.0;
const BUCKET_S: f64 = 60.0;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Keys {
    composite: Option<CompositeKeys>,
    threshold: Option<ThresholdKeys>,
    backlog_drift: Option<DriftKeys>,
    peak_rate: Option<PeakRateRule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CompositeKeys {
    sensitivity: Option<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ThresholdKeys {
    threshold_ms: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct DriftKeys {
    window_size_sec: Option<f64>,
    slope_k: Option<f64>,
    // BLIS accepts the rest and does not use them.
    min_windows: Option<f64>,
    peak_ratio: Option<f64>,
    peak_ratio_band: Option<f64>,
    confidence_ci: Option<f64>,
    warmup_windows: Option<f64>,
    tail_windows: Option<f64>,
    saturated_drain_ratio: Option<f64>,
    transient_drain_ratio: Option<f64>,
}

/// Reads `all`, or names with commas between them.
fn detectors(names: &str) -> Result<Vec<Detector>, InputError> {
    let names: Vec<&str> = names.split(',').map(str::trim).collect();
    let is_known = |name: &str| name == "all" || Detector::ALL.iter().any(|it| it.name() == name);
    if let Some(unknown) = names.iter().find(|name| !is_known(name)) {
        let remedy = format!("use all, or any of {}", Detector::ALL.map(Detector::name).join(", "));
        return Err(InputError::new("‹detectors›", "", format!("`{unknown}` is none"), remedy));
    }
    let is_named = |it: &Detector| names.contains(&"all") || names.contains(&it.name());
    Ok(Detector::ALL.into_iter().filter(is_named).collect())
}

pub fn read(
    names: &str,
    config: Option<&Path>,
    final_window: Option<SimDuration>,
) -> Result<SaturationSpec, InputError> {
    let detectors = detectors(names)?;
    let origin = config.map(|path| path.display().to_string()).unwrap_or_default();
    let text = config.map(crate::read_text).transpose()?.unwrap_or_default();
    let is_empty = yaml::documents(&origin, &text)?.is_empty();
    let keys: Keys = if is_empty { Keys::default() } else { yaml::parse(&origin, &text)? };
    keys.check_selected(&detectors, &origin)?;
    let (drift, peak_rate) =
        (keys.backlog_drift.unwrap_or_default(), keys.peak_rate.unwrap_or_default());
    let at_least = |key: &str, value: f64, least: f64| match value.is_finite() && value >= least {
        true => Ok(value),
        false => Err(InputError::new(
            &origin,
            key,
            format!("is {value}"),
            format!("use {least} or more"),
        )),
    };
    at_least("peak_rate.threshold", peak_rate.threshold, 1e-6)?;
    at_least("peak_rate.overload_multiple", peak_rate.overload_multiple, 1.0)?;
    at_least("peak_rate.consecutive_k", peak_rate.consecutive_k as f64, 1.0)?;
    let window = |default_s| {
        let seconds = drift.window_size_sec.unwrap_or(default_s);
        at_least("backlog_drift.window_size_sec", seconds, 1e-6)
            .map(|it| SimDuration::from_micros_f64(it * 1e6))
    };
    let sensitivity = keys.composite.and_then(|it| it.sensitivity).unwrap_or(1.0);
    let threshold_ms = keys.threshold.and_then(|it| it.threshold_ms).unwrap_or(5000.0);
    Ok(SaturationSpec {
        detectors,
        final_window: final_window.map_or_else(|| window(FINAL_WINDOW_S), Ok)?,
        sensitivity: at_least("composite.sensitivity", sensitivity, 1e-6)?,
        threshold_ms: at_least("threshold.threshold_ms", threshold_ms, 1e-6)?,
        bucket: window(BUCKET_S)?,
        slope_k: at_least("backlog_drift.slope_k", drift.slope_k.unwrap_or(3.0), 1e-6)?,
        peak_rate,
        warnings: drift
            .unused()
            .map(|key| format!("{origin}: backlog_drift.{key}: has no effect, as in BLIS"))
            .collect(),
    })
}

impl Keys {
    fn check_selected(&self, detectors: &[Detector], origin: &str) -> Result<(), InputError> {
        let Keys { composite, threshold, backlog_drift, peak_rate } = self;
        let given = [
            composite.is_some(),
            threshold.is_some(),
            backlog_drift.is_some(),
            peak_rate.is_some(),
        ];
        let mut blocks = Detector::ALL.into_iter().zip(given);
        match blocks.find(|(detector, given)| *given && !detectors.contains(detector)) {
            None => Ok(()),
            Some((detector, _)) => Err(InputError::new(
                origin,
                detector.name().replace('-', "_"),
                "is for a detector that is not run",
                format!("remove it, or add {} to ‹detectors›", detector.name()),
            )),
        }
    }
}

impl DriftKeys {
    fn unused(&self) -> impl Iterator<Item = &'static str> {
        let keys = [
            ("min_windows", self.min_windows),
            ("peak_ratio", self.peak_ratio),
            ("peak_ratio_band", self.peak_ratio_band),
            ("confidence_ci", self.confidence_ci),
            ("warmup_windows", self.warmup_windows),
            ("tail_windows", self.tail_windows),
            ("saturated_drain_ratio", self.saturated_drain_ratio),
            ("transient_drain_ratio", self.transient_drain_ratio),
        ];
        keys.into_iter().filter_map(|(key, value)| value.and(Some(key)))
    }
}
