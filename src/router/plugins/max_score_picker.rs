//! Picks the endpoint with the highest total, and one at random among those tied for it.

use std::num::NonZeroU32;

use serde::Deserialize;

use super::{InputError, Parameters, Plugin};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MaxScorePicker {
    /// Endpoints after the first are fallbacks for the proxy, so they change no decision.
    #[serde(rename = "maxNumOfEndpoints")]
    _max_endpoints: Option<NonZeroU32>,
}

pub fn build(parameters: &Parameters) -> Result<Plugin, InputError> {
    parameters.decode().map(|MaxScorePicker { .. }| Plugin::Picker)
}
