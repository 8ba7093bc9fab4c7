//! Prefers the endpoints with the fewest waiting, or running, requests as scraped.

use crate::endpoints::Counts;
use crate::plugins::prelude::*;

struct Fewest<Column>(Column);

pub fn waiting(setup: &mut Setup) -> Built {
    fewest(setup, |endpoints| &endpoints.waiting)
}

pub fn running(setup: &mut Setup) -> Built {
    setup.reads().running = true;
    fewest(setup, |endpoints| &endpoints.running)
}

fn fewest(
    setup: &mut Setup,
    column: impl Fn(&Endpoints) -> &Counts + Send + Sync + 'static,
) -> Built {
    setup.no_parameters();
    Ok(vec![Role::LoadScorer(Arc::new(Fewest(column)))])
}

impl<Column: Fn(&Endpoints) -> &Counts + Send + Sync> LoadScorer for Fewest<Column> {
    fn score(&self, endpoints: &Endpoints, [least, most]: Scale, endpoint: u32) -> f64 {
        if least == most {
            return 1.0;
        }
        f64::from(most.saturating_sub(self.0(endpoints).get(endpoint))) / f64::from(most - least)
    }

    fn scale(&self, endpoints: &Endpoints, candidates: &EndpointSet) -> Scale {
        self.0(endpoints).extremes(candidates)
    }
}
