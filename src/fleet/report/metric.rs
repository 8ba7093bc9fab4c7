//! The names of a run's figures, for targets, fitness, tables, charts and comparisons.
//!
//! A new metric takes a variant of [`Metric`], a row of [`NAMES`] and an arm of [`Report::get`].

use std::fmt;
use std::str::FromStr;

use super::{Fine, Latencies, Report};

/// One figure of a run. It is displayed as its key, such as `ttft_p99_ms`, and parsed from it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Metric {
    /// In milliseconds.
    Latency(Latency, Statistic),
    /// The requests that finished.
    Completed,
    /// The percentage of requests that were rejected, timed out, failed or were stuck for ever.
    Lost,
    /// The attempts after a request's first.
    Retries,
    /// The times that an engine preempted a request.
    Preemptions,
    /// The replies that ended, a second.
    RequestThroughput,
    /// The output tokens that were made, a second.
    TokenThroughput,
    /// The replies that met their class's targets, a second.
    Goodput,
    /// The share of requests that met their class's targets, from 0 to 1.
    Attainment,
    /// The share of the prompt tokens looked up that the KV cache had, from 0 to 1.
    CacheHitRate,
    /// The most GPUs that were paid for at one time.
    Gpus,
    /// The GPUs that were paid for, summed over the measured time.
    GpuHours,
    /// The price of those, in US dollars.
    Cost,
    /// That price for each million output tokens.
    CostPerMillionOutputTokens,
}

/// A time that a client waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Latency {
    /// From a request's arrival to its first token.
    Ttft,
    /// Every gap between two tokens, pooled over the requests.
    Itl,
    /// A completed request's time from its first token to its last, over its tokens after the
    /// first. As in vLLM's `benchmarks/serve.py`, a reply of one token has none.
    Tpot,
    /// From a request's arrival to the end of its reply.
    EndToEnd,
}

/// One number for many times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    /// It is exact.
    Mean,
    /// From 0 to 100. It interpolates between ranks as numpy does, and is within 0.1%.
    Percentile(f64),
}

/// The key, the label and the unit of each metric that is no latency.
const NAMES: [(Metric, [&str; 3]); 13] = [
    (Metric::Completed, ["completed_requests", "Completed requests", ""]),
    (Metric::Lost, ["lost_pct", "Lost requests", "%"]),
    (Metric::Retries, ["retries", "Retries", ""]),
    (Metric::Preemptions, ["preemption_count", "Preemptions", ""]),
    (Metric::RequestThroughput, ["responses_per_sec", "Completed", "requests/s"]),
    (Metric::TokenThroughput, ["tokens_per_sec", "Output tokens/s", "tokens/s"]),
    (Metric::Goodput, ["goodput_rps", "Goodput", "requests/s"]),
    (Metric::Attainment, ["slo_attainment", "SLO attainment", ""]),
    (Metric::CacheHitRate, ["cache_hit_rate", "Prefix cache hit rate", ""]),
    (Metric::Gpus, ["gpus", "GPUs", ""]),
    (Metric::GpuHours, ["gpu_hours", "GPU-hours", ""]),
    (Metric::Cost, ["cost_usd", "Cost", "$"]),
    (
        Metric::CostPerMillionOutputTokens,
        ["cost_usd_per_million_output_tokens", "$ a million output tokens", "$"],
    ),
];

impl Report {
    /// `None` where the run has no such figure: a latency that no request had, goodput without
    /// targets, or a cost without prices.
    pub fn get(&self, metric: Metric) -> Option<f64> {
        let counts = self.totals.fleet_counts();
        Some(match metric {
            Metric::Latency(latency, statistic) => self.latencies(latency).get(statistic)?,
            Metric::Completed => counts.completed() as f64,
            Metric::Lost => self.totals.losses().per(100.0),
            Metric::Retries => counts.retries as f64,
            Metric::Preemptions => counts.preemptions as f64,
            Metric::RequestThroughput => self.per_second(counts.work.responses),
            Metric::TokenThroughput => self.per_second(counts.work.output_tokens),
            Metric::Goodput => self.goodput()?.goodput_rps?,
            Metric::Attainment => self.goodput()?.slo_attainment?,
            Metric::CacheHitRate => counts.cache_hit_rate(),
            Metric::Gpus => self.rental().most_gpus as f64,
            Metric::GpuHours => self.cost().gpu_hours,
            Metric::Cost => self.cost().cost_usd?,
            Metric::CostPerMillionOutputTokens => self.cost().cost_usd_per_million_output_tokens?,
        })
    }

    pub fn latencies(&self, latency: Latency) -> &Latencies<Fine> {
        match latency {
            Latency::Ttft => &self.totals.fleet.ttft,
            Latency::Itl => &self.totals.fleet.itl,
            Latency::Tpot => &self.totals.tpot,
            Latency::EndToEnd => &self.totals.fleet.end_to_end,
        }
    }
}

impl Metric {
    /// Its key in JSON, such as `ttft_p99_ms`.
    pub fn key(self) -> String {
        match self {
            Metric::Latency(latency, statistic) => statistic.key(latency.key()),
            _ => self.names()[0].to_owned(),
        }
    }

    /// Its name for a person, such as `TTFT p99`.
    pub fn label(self) -> String {
        match self {
            Metric::Latency(latency, statistic) => format!("{} {statistic}", latency.label()),
            _ => self.names()[1].to_owned(),
        }
    }

    /// Such as `ms`. It is empty for a count or a share.
    pub fn unit(self) -> &'static str {
        if matches!(self, Metric::Latency(..)) { "ms" } else { self.names()[2] }
    }

    /// The label, with the unit unless the label tells it.
    pub fn heading(self) -> String {
        let (label, unit) = (self.label(), self.unit());
        if label.contains(unit) { label } else { format!("{label} ({unit})") }
    }

    fn names(self) -> [&'static str; 3] {
        NAMES.iter().find(|(metric, _)| *metric == self).expect("every metric has names").1
    }
}

impl Latency {
    const ALL: [Latency; 4] = [Latency::Ttft, Latency::Itl, Latency::Tpot, Latency::EndToEnd];

    /// The metric of its mean.
    pub const fn mean(self) -> Metric {
        Metric::Latency(self, Statistic::Mean)
    }

    /// The metric of a percentile of it, such as `99.0`.
    pub const fn percentile(self, percent: f64) -> Metric {
        Metric::Latency(self, Statistic::Percentile(percent))
    }

    /// What its metrics' keys start with, such as `ttft`.
    pub fn key(self) -> &'static str {
        ["ttft", "itl", "tpot", "e2e"][self as usize]
    }

    /// What their labels start with, such as `TTFT`.
    pub fn label(self) -> String {
        self.key().to_uppercase()
    }
}

impl Statistic {
    pub(super) fn key(self, of: &str) -> String {
        format!("{of}_{self}_ms")
    }
}

/// A latency may have any percentile between 0 and 100, and may leave out its `_ms`.
impl FromStr for Metric {
    type Err = String;

    fn from_str(key: &str) -> Result<Metric, String> {
        let named = NAMES.iter().find(|(_, names)| names[0] == key).map(|(metric, _)| *metric);
        named.or_else(|| latency_of(key)).ok_or_else(|| {
            let others = NAMES.map(|(_, names)| names[0]).join(", ");
            format!("`{key}` is no metric; name a latency, as in ttft_p99_ms, or one of {others}")
        })
    }
}

fn latency_of(key: &str) -> Option<Metric> {
    let (latency, statistic) = key.trim_end_matches("_ms").split_once('_')?;
    let latency = Latency::ALL.into_iter().find(|it| it.key() == latency)?;
    if statistic == "mean" {
        return Some(latency.mean());
    }
    let percent: f64 = statistic.strip_prefix('p')?.parse().ok()?;
    (percent > 0.0 && percent < 100.0).then_some(latency.percentile(percent))
}

impl fmt::Display for Metric {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.key())
    }
}

impl fmt::Display for Statistic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Statistic::Mean => out.write_str("mean"),
            Statistic::Percentile(percent) => write!(out, "p{percent}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_metric_is_parsed_from_its_key() {
        let latencies = Latency::ALL.into_iter().flat_map(|it| [it.mean(), it.percentile(99.9)]);
        for metric in NAMES.map(|(metric, _)| metric).into_iter().chain(latencies) {
            assert_eq!(metric.to_string().parse(), Ok(metric));
        }
        assert_eq!("tpot_p90".parse(), Ok(Latency::Tpot.percentile(90.0)));
        for key in ["", "ttft", "ttft_p100_ms", "ttft_pnan", "queue_mean_ms", "gpus_ms"] {
            assert!(key.parse::<Metric>().unwrap_err().contains("gpu_hours"), "{key}");
        }
    }

    #[test]
    fn a_heading_tells_the_unit_once() {
        let metrics = [
            Latency::EndToEnd.percentile(50.0),
            Metric::Lost,
            Metric::TokenThroughput,
            Metric::Gpus,
        ];
        let expected = ["E2E p50 (ms)", "Lost requests (%)", "Output tokens/s", "GPUs"];
        assert_eq!(metrics.map(Metric::heading), expected);
    }
}
