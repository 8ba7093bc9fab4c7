//! The result of one run.

use fleetwarp_fleet::report::Metric;

use super::in_words;

/// What a run measured. None of it depends on the machine or on the number of threads.
#[derive(Debug)]
pub struct Report(pub(super) fleetwarp_fleet::report::Report);

impl Report {
    /// One figure, or `None` where the run has none: a latency that no request had, goodput
    /// without targets, or a cost without prices.
    pub fn get(&self, metric: Metric) -> Option<f64> {
        self.0.get(metric)
    }

    /// Every figure, byte for byte as `fleetwarp run --format json` prints them.
    pub fn to_json(&self) -> String {
        self.0.to_json()
    }

    /// What to know before trusting the figures, such as a setting that had no effect.
    pub fn warnings(&self) -> Vec<String> {
        self.0.warnings().iter().map(|warning| in_words(warning)).collect()
    }
}
