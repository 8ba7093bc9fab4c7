//! Which saturation detectors run, and their settings.

use fleetwarp_warp::SimDuration;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detector {
    Composite,
    Threshold,
    BacklogDrift,
    PeakRate,
}

/// The detectors to run, and how.
#[derive(Clone, Debug)]
pub struct SaturationSpec {
    /// In the order of [`Detector::ALL`].
    pub detectors: Vec<Detector>,
    /// The end of the run whose verdicts decide the final label.
    pub final_window: SimDuration,
    pub sensitivity: f64,
    pub threshold_ms: f64,
    pub bucket: SimDuration,
    pub slope_k: f64,
    pub peak_rate: PeakRateRule,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PeakRateRule {
    pub threshold: f64,
    pub min_observations: u64,
    pub warmup_us: u64,
    pub consecutive_k: u64,
    pub overload_multiple: f64,
}

impl Detector {
    pub const ALL: [Detector; 4] =
        [Detector::Composite, Detector::Threshold, Detector::BacklogDrift, Detector::PeakRate];

    pub fn name(self) -> &'static str {
        match self {
            Detector::Composite => "composite",
            Detector::Threshold => "threshold",
            Detector::BacklogDrift => "backlog-drift",
            Detector::PeakRate => "peak-rate",
        }
    }
}

impl Default for PeakRateRule {
    fn default() -> PeakRateRule {
        let (threshold, overload_multiple) = (0.5, 3.0);
        PeakRateRule {
            threshold,
            min_observations: 20,
            warmup_us: 0,
            consecutive_k: 3,
            overload_multiple,
        }
    }
}
