//! What a journal keeps of a run's report.

use std::fmt;

use fleetwarp_base::json;
use fleetwarp_fleet::report::{Losses, Metric, Report};
use serde_json::Value;

pub struct Stored {
    /// The report's JSON, kept as text because that takes a tenth of the memory.
    json: String,
    /// The one metric that the JSON lacks.
    lost_pct: f64,
}

impl Stored {
    pub fn of(report: &Report) -> Stored {
        let json = json::text_of(|out| json::write_compact(report, out));
        Stored { json, lost_pct: report.totals.losses().per(100.0) }
    }

    /// `None` for the line of a run that failed.
    pub fn in_line(line: &Value) -> Option<Stored> {
        let results = Some(&line["results"]).filter(|it| it.is_object())?;
        let lost_pct = line["lost_pct"].as_f64().unwrap_or_else(|| losses_in(results).per(100.0));
        Some(Stored { json: results.to_string(), lost_pct })
    }

    pub fn results(&self) -> Value {
        self.json.parse().expect("a journal holds JSON")
    }

    /// A figure is not a number where the run has none.
    pub fn figures<const N: usize>(&self, metrics: [Metric; N]) -> [f64; N] {
        let results = self.results();
        metrics.map(|metric| match (metric, results[metric.key()].as_f64()) {
            (Metric::Lost, _) => self.lost_pct,
            // The JSON gives a latency of zero where no request had one.
            (Metric::Latency(..), Some(0.0)) | (_, None) => f64::NAN,
            (_, Some(figure)) => figure,
        })
    }
}

/// Its keys in a journal's line.
impl fmt::Display for Stored {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "\"lost_pct\":{},\"results\":{}", self.lost_pct, self.json)
    }
}

/// A line of version 1 has only the outcomes to tell its losses by.
fn losses_in(results: &Value) -> Losses {
    let count = |outcome: &str| results["outcomes"][outcome].as_u64().unwrap_or(0);
    let requests =
        results["generated_requests"].as_u64().unwrap_or(0).saturating_sub(count("warmup"));
    let kept = ["completed", "still_queued", "still_running"].map(count);
    Losses { requests, lost: kept.into_iter().fold(requests, u64::saturating_sub) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use fleetwarp_fleet::report::Latency;

    #[test]
    fn a_line_gives_its_figures_with_or_without_the_share_lost() {
        let outcomes = json!({"completed": 5, "still_running": 1, "timed_out": 2, "warmup": 2});
        let results =
            json!({"generated_requests": 10, "outcomes": outcomes, "ttft_mean_ms": 0, "gpus": 8});
        let metrics = [Metric::Lost, Metric::Gpus, Latency::Ttft.mean(), Metric::Cost];
        let figures =
            |line| Stored::in_line(&line).unwrap().figures(metrics).map(|it| it.to_string());
        assert_eq!(figures(json!({"results": results})), ["25", "8", "NaN", "NaN"]);

        let stored = Stored { json: results.to_string(), lost_pct: 12.5 };
        assert_eq!(figures(format!("{{{stored}}}").parse().unwrap())[0], "12.5");
    }
}
