//! Plugins that copy an id out of a request. A simulated request's only id is its session's.

use crate::plugins::prelude::*;

pub fn session_id(setup: &mut Setup) -> Built {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, rename_all = "camelCase")]
    struct Parameters {
        _header_name: Option<String>,
        _cookie_name: Option<String>,
    }
    setup.parameters().map(|Parameters { .. }| Vec::new())
}

/// Its parameters only name the headers that carry the id.
pub fn agent(_: &mut Setup) -> Built {
    Ok(vec![Role::AgentIdentity])
}
