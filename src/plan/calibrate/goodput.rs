//! Real and simulated attainment of the goodput targets.

use std::collections::BTreeMap;

use fleetwarp_workload::spec::{Target, Targets};
use serde::Serialize;
use serde_json::{Value, json};

use super::pairs::{Latencies, Pair};

#[derive(Serialize)]
pub struct Goodput {
    targets: BTreeMap<String, Value>,
    per_class: BTreeMap<String, Class>,
    /// Whether a target for ITL had to do without the times of the chunks.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    skipped_itl: bool,
}

#[derive(Serialize)]
struct Class {
    count: usize,
    real_slo_attainment: f64,
    sim_slo_attainment: f64,
    real_goodput_rps: f64,
    sim_goodput_rps: f64,
    real_attainment_by_dim: BTreeMap<&'static str, f64>,
    sim_attainment_by_dim: BTreeMap<&'static str, f64>,
}

impl Goodput {
    /// Both sides' rates are over `seconds`, the length of the recording.
    pub fn of(pairs: &[Pair], targets: &Targets, seconds: f64, has_chunks: bool) -> Goodput {
        let keys =
            |it: &Target| json!({"TTFTMs": it.ttft_ms, "ITLMs": it.itl_ms, "E2EMs": it.e2e_ms});
        let class = |(name, target): (&String, &Target)| {
            let members = pairs.iter().filter(|pair| pair.class == *name);
            let (real, simulated): (Vec<_>, Vec<_>) =
                members.map(|it| (it.real, it.simulated)).unzip();
            (name.clone(), Class::of(&real, &simulated, target, seconds))
        };
        Goodput {
            targets: targets.0.iter().map(|(name, target)| (name.clone(), keys(target))).collect(),
            per_class: targets.0.iter().map(class).collect(),
            skipped_itl: !has_chunks && targets.0.values().any(|target| target.itl_ms > 0.0),
        }
    }
}

impl Class {
    fn of(real: &[Latencies], simulated: &[Latencies], target: &Target, seconds: f64) -> Class {
        let share = |count: usize| count as f64 / real.len().max(1) as f64;
        let good =
            |side: &[Latencies]| side.iter().filter(|it| checks(it, target).all(|it| it.1)).count();
        let by_dimension = |side: &[Latencies]| {
            let mut met = BTreeMap::new();
            for (dimension, is_met) in side.iter().flat_map(|request| checks(request, target)) {
                *met.entry(dimension).or_default() += usize::from(is_met);
            }
            met.into_iter().map(|(dimension, count)| (dimension, share(count))).collect()
        };
        Class {
            count: real.len(),
            real_slo_attainment: share(good(real)),
            sim_slo_attainment: share(good(simulated)),
            real_goodput_rps: good(real) as f64 / seconds,
            sim_goodput_rps: good(simulated) as f64 / seconds,
            real_attainment_by_dim: by_dimension(real),
            sim_attainment_by_dim: by_dimension(simulated),
        }
    }
}

/// Each dimension that has a target, and whether the request meets it.
fn checks(request: &Latencies, target: &Target) -> impl Iterator<Item = (&'static str, bool)> {
    let all = [
        ("ttft", request.ttft, target.ttft_ms),
        ("itl", request.itl.unwrap_or(0.0), target.itl_ms),
        ("e2e", request.e2e, target.e2e_ms),
    ];
    all.into_iter().filter(|it| it.2 > 0.0).map(|(name, micros, ms)| (name, micros <= ms * 1e3))
}
