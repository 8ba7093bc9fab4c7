//! Pickers.

pub mod max_score;
pub mod random;

use super::prelude::*;

/// Reads the parameters that every picker has.
fn picker(setup: &mut Setup, picker: impl Picker + 'static) -> Built {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, rename_all = "camelCase")]
    struct Parameters {
        /// Endpoints after the first are fallbacks for the proxy, so they change no decision.
        _max_num_of_endpoints: Option<i64>,
    }
    setup.parameters().map(|Parameters { .. }| vec![Role::Picker(Arc::new(picker))])
}
