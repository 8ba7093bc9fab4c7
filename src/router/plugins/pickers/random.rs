//! Picks at random: uniformly, or in proportion to the totals.

use crate::plugins::prelude::*;

struct RandomPicker;
struct WeightedRandomPicker;

pub fn uniform(setup: &mut Setup) -> Built {
    super::picker(setup, RandomPicker)
}

pub fn weighted(setup: &mut Setup) -> Built {
    super::picker(setup, WeightedRandomPicker)
}

fn any_of(decision: &Decision, candidates: &EndpointSet) -> u32 {
    candidates.iter().nth(decision.choose(candidates.len())).expect("there is a candidate")
}

impl Picker for RandomPicker {
    fn pick(&self, decision: &Decision, ranked: Ranked) -> u32 {
        any_of(decision, ranked.candidates)
    }
}

impl Picker for WeightedRandomPicker {
    fn pick(&self, decision: &Decision, ranked: Ranked) -> u32 {
        let candidates = ranked.candidates;
        let totals = ranked.totals();
        let points = |endpoint: u32| i64::from(totals[endpoint as usize]);
        let sum: i64 = candidates.iter().map(points).sum();
        let mut left = (decision.draw("weighted pick") * sum as f64) as i64;
        let winner = candidates.iter().find(|&endpoint| {
            left -= points(endpoint);
            left < 0
        });
        winner.unwrap_or_else(|| any_of(decision, candidates))
    }
}
