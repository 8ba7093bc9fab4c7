//! Prefers the endpoints to which this router has the fewest requests in flight.

use crate::plugins::prelude::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Parameters {
    #[serde(default)]
    idle_threshold: u32,
    max_busy_score: Option<f64>,
    in_flight_load_producer_name: Option<String>,
    /// llm-d accepts this and ignores it.
    _request_timeout: Option<IgnoredAny>,
}

struct ActiveRequestScorer {
    idle_threshold: u32,
    max_busy_score: f64,
}

pub fn build(setup: &mut Setup) -> Built {
    let parameters: Parameters = setup.parameters()?;
    setup.in_flight_requests(parameters.in_flight_load_producer_name.as_deref())?;
    let max_busy_score = parameters.max_busy_score.filter(|score| (0.0..=1.0).contains(score));
    Ok(vec![Role::LoadScorer(Arc::new(ActiveRequestScorer {
        idle_threshold: parameters.idle_threshold,
        max_busy_score: max_busy_score.unwrap_or(1.0),
    }))])
}

impl LoadScorer for ActiveRequestScorer {
    fn score(&self, endpoints: &Endpoints, [_, most]: Scale, endpoint: u32) -> f64 {
        let requests = endpoints.in_flight.get(endpoint);
        if requests <= self.idle_threshold {
            return 1.0;
        }
        self.max_busy_score * f64::from(most.saturating_sub(requests)) / f64::from(most.max(1))
    }

    fn scale(&self, endpoints: &Endpoints, candidates: &EndpointSet) -> Scale {
        [0, endpoints.in_flight.extremes(candidates)[1]]
    }
}
