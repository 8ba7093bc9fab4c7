//! BLIS's fitness: one number for a search to maximise.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::str::FromStr;

use serde::Serialize;

use super::Results;

type Component = fn(&Results) -> f64;

/// Each lies between 0 and 1, and higher is better.
const COMPONENTS: [(&str, Component); 8] = [
    ("throughput", |results| rising(results.cluster_metrics().responses_per_sec, 100.0)),
    ("tokens_per_sec", |results| rising(results.cluster_metrics().tokens_per_sec, 10_000.0)),
    ("mean_ttft", |results| falling(results.totals.fleet.ttft.mean_ms())),
    ("p50_ttft", |results| falling(results.totals.fleet.ttft.percentile_ms(50.0))),
    ("p99_ttft", |results| falling(results.totals.fleet.ttft.percentile_ms(99.0))),
    ("mean_e2e", |results| falling(results.totals.fleet.end_to_end.mean_ms())),
    ("p50_e2e", |results| falling(results.totals.fleet.end_to_end.percentile_ms(50.0))),
    ("p99_e2e", |results| falling(results.totals.fleet.end_to_end.percentile_ms(99.0))),
];

/// The weight of each component that was named.
#[derive(Clone, Debug)]
pub struct Fitness(BTreeMap<&'static str, (f64, Component)>);

#[derive(Serialize)]
pub(super) struct FitnessMetrics {
    pub score: f64,
    /// Before they are weighted.
    components: BTreeMap<&'static str, f64>,
}

fn rising(rate: f64, half: f64) -> f64 {
    rate / (rate + half)
}

fn falling(ms: f64) -> f64 {
    1.0 / (1.0 + ms)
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

impl Results {
    pub(super) fn fitness(&self) -> Option<FitnessMetrics> {
        let Fitness(weights) = self.measure.fitness.as_ref()?;
        let components: BTreeMap<_, _> =
            weights.iter().map(|(&key, (_, of))| (key, of(self))).collect();
        let score = weights.iter().map(|(key, (weight, _))| weight * components[key]).sum();
        Some(FitnessMetrics { score, components })
    }

    pub(super) fn write_fitness_section(&self, out: &mut dyn Write) -> io::Result<()> {
        let Some(FitnessMetrics { score, components }) = self.fitness() else { return Ok(()) };
        writeln!(out, "=== Fitness Evaluation ===\nScore: {score:.6}")?;
        components.iter().try_for_each(|(key, value)| writeln!(out, "  {key}: {value:.6}"))
    }
}
