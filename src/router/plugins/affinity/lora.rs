//! Prefers the endpoints that run the request's LoRA adapter, and then those with room for it.

use crate::plugins::prelude::*;

struct LoraAffinityScorer;

pub fn build(setup: &mut Setup) -> Built {
    setup.no_parameters();
    setup.reads().adapters = true;
    Ok(vec![Role::Scorer(Arc::new(LoraAffinityScorer))])
}

impl Scorer for LoraAffinityScorer {
    fn score(&self, decision: &Decision, _: &Memory, _: &EndpointSet, scores: &mut Scores) {
        let (endpoints, wanted) = (decision.endpoints, &decision.sender.adapter);
        scores.set_all(endpoints.everyone().iter().map(|&endpoint| {
            let (adapters, slots) =
                (endpoints.adapters(endpoint), endpoints.get(endpoint).max_adapters);
            if adapters.running.binary_search(wanted).is_ok() {
                1.0
            } else if adapters.running.len() + adapters.waiting.len() < slots as usize {
                0.8
            } else if adapters.waiting.binary_search(wanted).is_ok() {
                0.6
            } else {
                0.0
            }
        }));
    }
}
