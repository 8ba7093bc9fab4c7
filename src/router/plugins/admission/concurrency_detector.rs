//! Judges an endpoint full by what this router has in flight on it. As a filter it drops the full
//! ones.

use crate::plugins::prelude::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
struct Parameters {
    concurrency_mode: Mode,
    max_concurrency: u64,
    max_token_concurrency: u64,
    headroom: f64,
    fail_open: Option<bool>,
    in_flight_load_producer_name: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Requests,
    Tokens,
    Hybrid,
}

impl Default for Parameters {
    fn default() -> Self {
        Parameters {
            concurrency_mode: Mode::Requests,
            max_concurrency: 100,
            max_token_concurrency: 1_000_000,
            headroom: 0.0,
            fail_open: None,
            in_flight_load_producer_name: None,
        }
    }
}

struct ConcurrencyDetector {
    requests: Option<Limit>,
    tokens: Option<(Limit, LedgerId)>,
    fails_open: bool,
}

#[derive(Clone, Copy)]
struct Limit {
    full: f64,
    /// With the headroom added.
    filtered: f64,
}

pub fn build(setup: &mut Setup) -> Built {
    let parameters: Parameters = setup.parameters()?;
    let scale = 1.0 + setup.at_least_zero("headroom", parameters.headroom)?;
    let limit = |key, most: u64| {
        setup
            .positive(key, most as f64)
            .map(|full| Limit { full, filtered: (full * scale).trunc() })
    };
    let requests = limit("maxConcurrency", parameters.max_concurrency)?;
    let tokens = limit("maxTokenConcurrency", parameters.max_token_concurrency)?;
    let (mode, producer) = (parameters.concurrency_mode, parameters.in_flight_load_producer_name);
    setup.in_flight_requests(producer.as_deref())?;
    let ledger = (mode != Mode::Requests).then(|| setup.in_flight_tokens(producer.as_deref()));
    let detector = Arc::new(ConcurrencyDetector {
        requests: (mode != Mode::Tokens).then_some(requests),
        tokens: ledger.transpose()?.map(|ledger| (tokens, ledger)),
        fails_open: parameters.fail_open.unwrap_or(setup.is_later()),
    });
    let filter = match setup.is_later() && detector.tokens.is_some() {
        true => Role::Filter(detector.clone()),
        false => Role::EndpointFilter(detector.clone()),
    };
    Ok(vec![Role::Detector(detector), filter])
}

impl ConcurrencyDetector {
    fn has_room_for_a_request(&self, endpoints: &Endpoints, endpoint: u32) -> bool {
        self.requests
            .is_none_or(|limit| f64::from(endpoints.in_flight.get(endpoint)) < limit.filtered)
    }
}

impl Detector for ConcurrencyDetector {
    fn pressure(&self, endpoints: &Endpoints, endpoint: u32) -> f64 {
        let requests = |limit: Limit| f64::from(endpoints.in_flight.get(endpoint)) / limit.full;
        let tokens =
            |(limit, ledger): (Limit, _)| endpoints.tokens(ledger)[endpoint as usize] / limit.full;
        self.requests.map_or(0.0, requests).max(self.tokens.map_or(0.0, tokens))
    }

    fn reads_scrapes(&self) -> bool {
        false
    }
}

impl EndpointFilter for ConcurrencyDetector {
    fn keeps(&self, endpoints: &Endpoints, endpoint: u32) -> bool {
        let has_room = |(limit, ledger): (Limit, _)| {
            endpoints.tokens(ledger)[endpoint as usize] < limit.filtered
        };
        self.has_room_for_a_request(endpoints, endpoint) && self.tokens.is_none_or(has_room)
    }

    fn fails_open(&self) -> bool {
        self.fails_open
    }
}

/// The later router's test of tokens, which counts those of the request itself.
impl Filter for ConcurrencyDetector {
    fn filter(&self, decision: &Decision, _: &Memory, candidates: &mut EndpointSet) {
        let Some((limit, ledger)) = self.tokens else { return };
        let (in_flight, added) =
            (decision.endpoints.tokens(ledger), decision.request_tokens(ledger));
        let passes = |endpoint: u32| {
            let tokens = in_flight[endpoint as usize];
            let fits = |added: u32| tokens + f64::from(added) <= limit.filtered;
            self.has_room_for_a_request(decision.endpoints, endpoint)
                && (tokens == 0.0 || fits(added.cold) || fits(added.on(endpoint)))
        };
        match self.fails_open {
            true => candidates.prefer(passes),
            false => candidates.retain(passes),
        }
    }
}
