//! Gives every band the same ceiling.

use crate::plugins::prelude::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Parameters {
    threshold: Option<f64>,
}

struct StaticLimit(f64);

pub fn build(setup: &mut Setup) -> Built {
    let Parameters { threshold } = setup.parameters()?;
    let ceiling = setup.positive("threshold", threshold.unwrap_or(1.0))?;
    Ok(vec![Role::UsageLimit(Arc::new(StaticLimit(ceiling)))])
}

impl UsageLimitPolicy for StaticLimit {
    fn ceiling(&self, _: &Usage, _: usize) -> f64 {
        self.0
    }

    fn common_ceiling(&self) -> Option<f64> {
        Some(self.0)
    }
}
