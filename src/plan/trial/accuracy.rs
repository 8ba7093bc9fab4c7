//! How wrong the model typically is, which decides whether a margin can be trusted.

use fleetwarp_fleet::report::Latency;
use fleetwarp_formats::page::Fact;

use super::FleetSize;
use super::target::Target;

// The median error of each mean latency, in percent. A test holds them to `docs/accuracy.md`.
const TTFT_ERROR_PCT: f64 = 10.0;
const TOKEN_GAP_ERROR_PCT: f64 = 5.0;
const END_TO_END_ERROR_PCT: f64 = 6.0;
const DISAGGREGATED_TTFT_ERROR_PCT: f64 = 29.0;

/// What every answer takes for granted.
pub fn model_assumption() -> Fact {
    let text = format!(
        "These are predictions. Against measured runs, the built-in registry's median error is \
         {TTFT_ERROR_PCT}% for the mean time to first token ({DISAGGREGATED_TTFT_ERROR_PCT}% with \
         prefill and decode pools), {TOKEN_GAP_ERROR_PCT}% between tokens and \
         {END_TO_END_ERROR_PCT}% end to end. Intervals cover the choice of seed alone."
    );
    ("Accuracy", text)
}

/// `None` where no error has been measured. A percentile is given that of the mean.
pub(super) fn model_error_pct(target: &Target, fleet: &FleetSize) -> Option<f64> {
    Some(match target.latency()? {
        Latency::Ttft if fleet.is_disaggregated() => DISAGGREGATED_TTFT_ERROR_PCT,
        Latency::Ttft => TTFT_ERROR_PCT,
        Latency::Itl | Latency::Tpot => TOKEN_GAP_ERROR_PCT,
        Latency::EndToEnd => END_TO_END_ERROR_PCT,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first figure of each cell after the row's name and count.
    fn published_medians(row: &str) -> Vec<f64> {
        let mut lines = include_str!("../../../docs/accuracy.md").lines();
        let line = lines.find(|line| line.starts_with(&format!("| {row}"))).expect(row);
        let figures = line.split('|').skip(3).filter_map(|cell| cell.split_whitespace().next());
        figures.map(|figure| figure.parse::<f64>().unwrap().round()).collect()
    }

    #[test]
    fn the_errors_are_those_that_are_published() {
        assert_eq!(
            published_medians("All but the row's deployment"),
            [TTFT_ERROR_PCT, TOKEN_GAP_ERROR_PCT, END_TO_END_ERROR_PCT]
        );
        assert_eq!(published_medians("Disaggregated")[0], DISAGGREGATED_TTFT_ERROR_PCT);
    }
}
