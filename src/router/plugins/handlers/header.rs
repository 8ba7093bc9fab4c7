//! Runs the one profile that a header of the request names.

use crate::plugins::prelude::*;
use crate::sender::Header;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Parameters {
    header_name: Option<String>,
    default_profile: Option<String>,
}

struct HeaderProfileHandler {
    header: Option<Header>,
    /// For a request without the header.
    default: ProfileId,
}

pub fn build(setup: &mut Setup) -> Built {
    let Parameters { header_name, default_profile } = setup.parameters()?;
    let name = default_profile.as_deref().unwrap_or("decode");
    let default = setup.only_profile().or_else(|_| setup.profile("defaultProfile", name))?;
    let header_name = header_name.as_deref().unwrap_or("EPP-Profile");
    let header = setup.header(header_name, "every request runs the default profile");
    Ok(vec![Role::Handler(Arc::new(HeaderProfileHandler { header, default }))])
}

impl ProfileHandler for HeaderProfileHandler {
    fn route(&self, decision: &Decision, run: RunProfile) -> Option<Route> {
        let named = self.header.and_then(|header| header.value(decision.sender));
        let profile = named.map_or(Some(self.default), |name| decision.profile_named(name))?;
        run(profile, None).map(Route::to)
    }
}
