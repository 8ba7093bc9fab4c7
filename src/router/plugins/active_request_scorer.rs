//! Prefers the endpoints to which this router has the fewest requests in flight.

use serde::Deserialize;

use super::{Endpoints, InputError, LoadScorer, Parameters, Plugin, Scale};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ActiveRequestScorer {
    #[serde(default)]
    idle_threshold: u32,
    max_busy_score: Option<f64>,
    in_flight_load_producer_name: Option<String>,
    /// llm-d accepts this and ignores it.
    #[serde(rename = "requestTimeout")]
    _request_timeout: Option<String>,
}

pub fn build(parameters: &Parameters) -> Result<Plugin, InputError> {
    let mut scorer: ActiveRequestScorer = parameters.decode()?;
    scorer.max_busy_score = scorer.max_busy_score.filter(|score| (0.0..=1.0).contains(score));
    Ok(Plugin::LoadScorer(Box::new(scorer)))
}

impl LoadScorer for ActiveRequestScorer {
    fn score(&self, endpoints: &Endpoints, endpoint: u32) -> f64 {
        let (requests, most) = (endpoints.in_flight.get(endpoint), endpoints.in_flight.max());
        if requests <= self.idle_threshold {
            return 1.0;
        }
        self.max_busy_score.unwrap_or(1.0) * f64::from(most - requests) / f64::from(most)
    }

    fn scale(&self, endpoints: &Endpoints) -> Scale {
        [0, endpoints.in_flight.max()]
    }

    fn producer(&self) -> Option<&str> {
        self.in_flight_load_producer_name.as_deref()
    }
}
