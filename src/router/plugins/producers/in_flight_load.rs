//! Counts the requests and tokens that this router has in flight on each endpoint.

use crate::plugins::prelude::*;
use crate::tokens::{OutputEstimate, TokenRule};

const DEFAULT_OUTPUT_RATIO: f64 = 1.5;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Parameters {
    #[serde(default)]
    add_estimated_output_tokens: bool,
    output_ratio: Option<f64>,
    max_estimated_output_tokens: Option<u32>,
    prefix_match_info_producer_name: Option<String>,
    /// It matters only with a syncer between replicas, which is refused.
    _sync_cross_replica_state: Option<IgnoredAny>,
}

pub fn build(setup: &mut Setup) -> Built {
    let parameters: Parameters = setup.parameters()?;
    let ratio = parameters.output_ratio.unwrap_or(DEFAULT_OUTPUT_RATIO);
    let estimate = OutputEstimate {
        ratio: setup.at_least_zero("outputRatio", ratio)?,
        most: parameters.max_estimated_output_tokens.unwrap_or(u32::MAX),
        holds_prompt: !setup.is_later(),
    };
    if parameters.add_estimated_output_tokens && setup.is_later() {
        setup.warn("a reply's length is estimated by `outputRatio`, as router v0.10 does");
    }
    let named = parameters.prefix_match_info_producer_name.filter(|name| !name.is_empty());
    Ok(vec![Role::InFlightProducer(TokenRule {
        prefix: named.map(|name| setup.prefix_producer(Some(&name))).transpose()?,
        ignores_tiers: setup.is_later(),
        output: parameters.add_estimated_output_tokens.then_some(estimate),
    })])
}
