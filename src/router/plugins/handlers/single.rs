//! Runs the only profile.

use crate::plugins::prelude::*;

struct SingleProfileHandler(ProfileId);

pub fn build(setup: &mut Setup) -> Built {
    setup.no_parameters();
    handler(setup)
}

/// The pod's sidecar forwards to the rank that is picked, so routing is as with one profile.
pub fn data_parallel(setup: &mut Setup) -> Built {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, rename_all = "camelCase")]
    struct Parameters {
        _primary_port: Option<u16>,
    }
    let Parameters { .. } = setup.parameters()?;
    handler(setup)
}

fn handler(setup: &Setup) -> Built {
    Ok(vec![Role::Handler(Arc::new(SingleProfileHandler(setup.only_profile()?)))])
}

impl ProfileHandler for SingleProfileHandler {
    fn route(&self, _: &Decision, run: RunProfile) -> Option<Route> {
        run(self.0, None).map(Route::to)
    }
}
