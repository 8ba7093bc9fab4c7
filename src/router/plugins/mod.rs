//! The plugins that a configuration can name: one file each, and one line in [`REGISTRY`].

mod active_request_scorer;
mod approx_prefix_cache_producer;
mod inflight_load_producer;
mod kv_cache_utilization_scorer;
mod max_score_picker;
mod prefix_cache_scorer;
mod queue_scorer;

use std::fmt::Display;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::endpoints::Endpoints;
use super::prefix_index::{PrefixMatch, PrefixSettings};
use super::ranking::Weight;
use crate::spec::router::RouterSpec;
use crate::spec::{InputError, yaml};

pub const PREFIX_PRODUCER: &str = "approx-prefix-cache-producer";
pub const IN_FLIGHT_PRODUCER: &str = "inflight-load-producer";

type Build = fn(&Parameters) -> Result<Plugin, InputError>;

const REGISTRY: &[(&str, Build)] = &[
    ("active-request-scorer", active_request_scorer::build),
    (PREFIX_PRODUCER, approx_prefix_cache_producer::build),
    (IN_FLIGHT_PRODUCER, inflight_load_producer::build),
    ("kv-cache-utilization-scorer", kv_cache_utilization_scorer::build),
    ("max-score-picker", max_score_picker::build),
    ("prefix-cache-scorer", prefix_cache_scorer::build),
    ("queue-scorer", queue_scorer::build),
    ("single-profile-handler", |parameters| parameters.expect_none().map(|()| Plugin::Handler)),
];

pub enum Plugin {
    LoadScorer(Box<dyn LoadScorer>),
    PrefixScorer(Box<dyn PrefixScorer>),
    PrefixProducer(PrefixSettings),
    InFlightProducer,
    Picker,
    Handler,
}

impl Plugin {
    pub fn is_scorer(&self) -> bool {
        matches!(self, Plugin::LoadScorer(_) | Plugin::PrefixScorer(_))
    }
}

/// What a load scorer's scores depend on besides each endpoint's own figures.
pub type Scale = [u32; 2];

/// Scores an endpoint from 0 to 1 by its load, whatever the request.
pub trait LoadScorer: Send + Sync {
    fn score(&self, endpoints: &Endpoints, endpoint: u32) -> f64;

    /// Must change whenever an endpoint's score can have changed because of other endpoints.
    fn scale(&self, _endpoints: &Endpoints) -> Scale {
        Scale::default()
    }

    /// The in-flight producer that the parameters name.
    fn producer(&self) -> Option<&str> {
        None
    }

    /// Updates this scorer's `points`, and the `totals`, of the endpoints in `which`. It stands
    /// here so that `score` is inlined into the loop.
    fn rescore(
        &self,
        endpoints: &Endpoints,
        which: &[u32],
        weight: Weight,
        points: &mut [i32],
        totals: &mut [i32],
    ) {
        for &endpoint in which {
            let new = weight.points(self.score(endpoints, endpoint));
            totals[endpoint as usize] +=
                new - std::mem::replace(&mut points[endpoint as usize], new);
        }
    }
}

/// Scores an endpoint from 0 to 1 by how much of the prompt it holds. One that holds none gets 0.
pub trait PrefixScorer: Send + Sync {
    fn score(&self, found: &PrefixMatch, matched_blocks: u32) -> f64;

    /// The prefix producer that the parameters name.
    fn producer(&self) -> Option<&str>;

    /// Appends each holder's points. Holders mostly match alike, so a repeat is not scored again.
    fn add_points(&self, found: &PrefixMatch, weight: Weight, points: &mut Vec<(u32, i32)>) {
        let mut last = (0, 0);
        points.extend(found.holders.iter().map(|&(endpoint, blocks)| {
            if blocks != last.0 {
                last = (blocks, weight.points(self.score(found, blocks)));
            }
            (endpoint, last.1)
        }));
    }
}

/// One declared plugin's `parameters`, and where they stand in their file.
pub struct Parameters<'a> {
    spec: &'a RouterSpec,
    position: usize,
}

impl<'a> Parameters<'a> {
    pub fn of(spec: &'a RouterSpec, position: usize) -> Self {
        Parameters { spec, position }
    }

    fn decode<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        let parameters = self.spec.plugins[self.position].parameters.clone().unwrap_or_default();
        let place = format!("plugins[{}].parameters", self.position);
        yaml::decode(&self.spec.origin, &place, parameters.into())
    }

    fn expect_none(&self) -> Result<(), InputError> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Nothing {}
        self.decode().map(|Nothing {}| ())
    }

    fn error(&self, key: &str, problem: impl Display, remedy: impl Display) -> InputError {
        let place = format!("plugins[{}].{key}", self.position);
        InputError::new(&self.spec.origin, place, problem, remedy)
    }
}

pub fn build(parameters: &Parameters) -> Result<Plugin, InputError> {
    let kind = &parameters.spec.plugins[parameters.position].kind;
    let Some((_, build)) = REGISTRY.iter().find(|(name, _)| name == kind) else {
        let known: Vec<&str> = REGISTRY.iter().map(|&(name, _)| name).collect();
        let remedy = format!("use one of {}", known.join(", "));
        return Err(parameters.error("type", format!("`{kind}` is not simulated"), remedy));
    };
    build(parameters)
}
