//! Lowers the ceiling in a straight line from the highest band to the lowest.

use crate::plugins::prelude::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Parameters {
    min_ceiling: f64,
    max_ceiling: Option<f64>,
    #[serde(default)]
    domain: Domain,
    _shape: Option<Shape>,
}

/// What the line runs over.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Domain {
    #[default]
    Rank,
    Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Shape {
    Linear,
}

struct PriorityHoldback {
    lowest: f64,
    highest: f64,
    domain: Domain,
}

pub fn build(setup: &mut Setup) -> Built {
    let Parameters { min_ceiling, max_ceiling, domain, .. } = setup.parameters()?;
    let highest = setup.within("maxCeiling", max_ceiling.unwrap_or(1.0), 0.0..=1.0)?;
    let lowest = setup.within("minCeiling", min_ceiling, 0.0..=highest)?;
    Ok(vec![Role::UsageLimit(Arc::new(PriorityHoldback { lowest, highest, domain }))])
}

impl UsageLimitPolicy for PriorityHoldback {
    fn ceiling(&self, usage: &Usage, rank: usize) -> f64 {
        if rank == 0 {
            return self.highest;
        }
        let depth = |rank: usize| match self.domain {
            Domain::Rank => rank as f64,
            Domain::Value => usage.priorities[0].abs_diff(usage.priorities[rank]).into(),
        };
        self.highest
            - (self.highest - self.lowest) * depth(rank) / depth(usage.priorities.len() - 1)
    }
}
