//! Serves a lower band on fewer and fewer cycles as saturation nears 1.

use crate::plugins::prelude::*;

struct ReflectiveCeiling;

pub fn build(setup: &mut Setup) -> Built {
    setup.no_parameters();
    Ok(vec![Role::UsageLimit(Arc::new(ReflectiveCeiling))])
}

impl UsageLimitPolicy for ReflectiveCeiling {
    fn ceiling(&self, &Usage { priorities, saturation, cycle }: &Usage, rank: usize) -> f64 {
        if rank == 0 || saturation < 1.0 - rank as f64 * saturation / (priorities.len() - 1) as f64
        {
            return 1.0;
        }
        let period = (saturation / (1.0 - saturation)).round().max(1.0) as u64;
        f64::from(saturation < 1.0 && cycle.is_multiple_of(period))
    }

    fn varies_by_cycle(&self, saturation: f64) -> bool {
        (0.5..1.0).contains(&saturation)
    }
}
