//! Gives an empty queue 0.5, and less as the scraped queue nears a threshold.

use crate::plugins::prelude::*;

const DEFAULT_THRESHOLD: i64 = 128;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Parameters {
    threshold: Option<i64>,
}

struct LoadAwareScorer {
    threshold: f64,
}

pub fn build(setup: &mut Setup) -> Built {
    let Parameters { threshold } = setup.parameters()?;
    let threshold = threshold.filter(|&it| it > 0).unwrap_or(DEFAULT_THRESHOLD) as f64;
    Ok(vec![Role::LoadScorer(Arc::new(LoadAwareScorer { threshold }))])
}

impl LoadScorer for LoadAwareScorer {
    fn score(&self, endpoints: &Endpoints, _: Scale, endpoint: u32) -> f64 {
        0.5 * (1.0 - f64::from(endpoints.waiting.get(endpoint)) / self.threshold)
    }
}
