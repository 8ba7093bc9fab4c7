//! Counts the requests that this router has in flight on each endpoint.

use serde::Deserialize;

use super::{InputError, Parameters, Plugin};

/// These shape the producer's token counts, which none of the simulated scorers reads.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct InFlightLoadProducer {
    _add_estimated_output_tokens: Option<bool>,
    _output_ratio: Option<f64>,
    _max_estimated_output_tokens: Option<u64>,
    _prefix_match_info_producer_name: Option<String>,
    _sync_cross_replica_state: Option<bool>,
}

pub fn build(parameters: &Parameters) -> Result<Plugin, InputError> {
    parameters.decode().map(|InFlightLoadProducer { .. }| Plugin::InFlightProducer)
}
