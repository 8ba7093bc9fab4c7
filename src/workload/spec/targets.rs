//! Goodput targets: the latencies within which a request counts as good.

use std::collections::BTreeMap;

use fleetwarp_base::scalar::Real;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::Client;

/// The targets of each SLO class that has any.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Targets(pub BTreeMap<String, Target>);

/// A target of 0 is not checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, expecting = "a map with `ttft_ms`, `itl_ms` or `e2e_ms`")]
pub struct Target {
    #[serde(deserialize_with = "milliseconds", skip_serializing_if = "is_unset")]
    pub ttft_ms: f64,
    #[serde(deserialize_with = "milliseconds", skip_serializing_if = "is_unset")]
    pub itl_ms: f64,
    #[serde(deserialize_with = "milliseconds", skip_serializing_if = "is_unset")]
    pub e2e_ms: f64,
}

impl Targets {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes every target that `other` sets.
    pub fn overlay(&mut self, other: &Targets) {
        let choose = |own: f64, other: f64| if is_unset(&other) { own } else { other };
        for (class, other) in &other.0 {
            let own = self.0.entry(class.clone()).or_default();
            own.ttft_ms = choose(own.ttft_ms, other.ttft_ms);
            own.itl_ms = choose(own.itl_ms, other.itl_ms);
            own.e2e_ms = choose(own.e2e_ms, other.e2e_ms);
        }
    }

    /// A warning for each class that none of `clients` is in.
    pub fn unused(&self, clients: &[Client]) -> impl Iterator<Item = String> {
        let unused = self.0.keys().filter(|class| !clients.iter().any(|it| it.class() == *class));
        unused.map(|class| {
            format!(
                "the goodput target of `{class}` has no effect: no request has that class \
                 (`default` stands for those without one)"
            )
        })
    }
}

fn is_unset(target_ms: &f64) -> bool {
    *target_ms == 0.0
}

fn milliseconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    match Option::<Real>::deserialize(deserializer)?.unwrap_or_default() {
        Real(ms) if ms < 0.0 => Err(Error::custom(format!("{ms} is negative"))),
        Real(ms) => Ok(ms),
    }
}
