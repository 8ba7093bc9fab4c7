//! BLIS's fitness: one number for a search to maximise.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Serialize;

use super::{Latency, Metric, Report};

/// Under BLIS's names.
const COMPONENTS: [(&str, Metric); 8] = [
    ("throughput", Metric::RequestThroughput),
    ("tokens_per_sec", Metric::TokenThroughput),
    ("mean_ttft", Latency::Ttft.mean()),
    ("p50_ttft", Latency::Ttft.percentile(50.0)),
    ("p99_ttft", Latency::Ttft.percentile(99.0)),
    ("mean_e2e", Latency::EndToEnd.mean()),
    ("p50_e2e", Latency::EndToEnd.percentile(50.0)),
    ("p99_e2e", Latency::EndToEnd.percentile(99.0)),
];

/// The weight of each component that was named.
#[derive(Clone, Debug)]
pub struct Fitness(BTreeMap<&'static str, (f64, Metric)>);

#[derive(Serialize)]
pub struct FitnessFigures {
    pub score: f64,
    /// Before they are weighted.
    pub components: BTreeMap<&'static str, f64>,
}

/// Reads `key:weight,...`.
impl FromStr for Fitness {
    type Err = String;

    fn from_str(text: &str) -> Result<Fitness, String> {
        let mut weights = BTreeMap::new();
        for pair in text.split(',') {
            let (key, weight) = pair.split_once(':').unwrap_or((pair, ""));
            let Some(&(key, component)) = COMPONENTS.iter().find(|(name, _)| *name == key.trim())
            else {
                return Err(format!(
                    "`{key}` is not one of {}",
                    COMPONENTS.map(|it| it.0).join(", ")
                ));
            };
            let weight = weight.trim().parse().ok().filter(|weight| (0.0..=1e15).contains(weight));
            let weight =
                weight.ok_or(format!("give `{key}` a weight of 0 or more, as in {key}:0.5"))?;
            if weights.insert(key, (weight, component)).is_some() {
                return Err(format!("`{key}` has two weights; keep one"));
            }
        }
        Ok(Fitness(weights))
    }
}

impl Report {
    pub(super) fn fitness(&self) -> Option<FitnessFigures> {
        let Fitness(weights) = self.measure.fitness.as_ref()?;
        let components: BTreeMap<_, _> =
            weights.iter().map(|(&key, &(_, metric))| (key, self.component(metric))).collect();
        let score = weights.iter().map(|(key, (weight, _))| weight * components[key]).sum();
        Some(FitnessFigures { score, components })
    }

    /// It lies between 0 and 1, and higher is better. A latency that no request had scores 0.
    fn component(&self, metric: Metric) -> f64 {
        let Some(figure) = self.get(metric) else { return 0.0 };
        match metric {
            Metric::RequestThroughput => figure / (figure + 100.0),
            Metric::TokenThroughput => figure / (figure + 10_000.0),
            _ => 1.0 / (1.0 + figure),
        }
    }
}
