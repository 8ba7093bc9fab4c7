//! Ignores flows: serves the request that the ordering policy puts first in the whole band.

use crate::plugins::prelude::*;

struct GlobalStrict;

pub fn build(setup: &mut Setup) -> Built {
    setup.no_parameters();
    Ok(vec![Role::Fairness(Arc::new(GlobalStrict))])
}

impl FairnessPolicy for GlobalStrict {
    fn pick(&self, band: &BandQueues, _: SimTime, _: &Memory) -> FlowId {
        band.best().flow
    }
}
