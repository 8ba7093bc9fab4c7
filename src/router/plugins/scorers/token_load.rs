//! Prefers the endpoints that would have the fewest tokens in flight with this request added.

use crate::plugins::prelude::*;

const DEFAULT_THRESHOLD_TOKENS: i64 = 4_194_304;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Parameters {
    queue_threshold_tokens: Option<i64>,
    in_flight_load_producer_name: Option<String>,
}

struct TokenLoadScorer {
    ledger: LedgerId,
    /// What one token takes off the score.
    per_token: f64,
}

pub fn build(setup: &mut Setup) -> Built {
    let parameters: Parameters = setup.parameters()?;
    let threshold = parameters.queue_threshold_tokens.filter(|&tokens| tokens > 0);
    Ok(vec![Role::Scorer(Arc::new(TokenLoadScorer {
        ledger: setup.in_flight_tokens(parameters.in_flight_load_producer_name.as_deref())?,
        per_token: 1.0 / threshold.unwrap_or(DEFAULT_THRESHOLD_TOKENS) as f64,
    }))])
}

impl Scorer for TokenLoadScorer {
    fn score(
        &self,
        decision: &Decision,
        _: &Memory,
        candidates: &EndpointSet,
        scores: &mut Scores,
    ) {
        let (in_flight, added) =
            (decision.endpoints.tokens(self.ledger), decision.request_tokens(self.ledger));
        let per_token = self.per_token;
        let score = |in_flight: f64, added: u32| 1.0 - (in_flight + f64::from(added)) * per_token;
        scores.set_from(in_flight, candidates, |tokens| score(tokens, added.cold));
        let warm = added.warm().filter(|&(endpoint, _)| candidates.contains(endpoint));
        scores.set(warm.map(|(at, added)| (at, score(in_flight[at as usize], added))));
    }
}
