//! The workload that settings describe: one client, at a rate or in a closed loop.

use std::sync::Arc;

use fleetwarp_base::InputError;
use fleetwarp_base::bounded::within;
use fleetwarp_workload::spec::{
    ClientSpec, Gaps, Lengths, MAX_USERS, Prefix, Targets, Timing, Users, WorkloadSpec,
};
use fleetwarp_workload::{Client, DEFAULT_SEED};

use super::arrival::RATES;
use super::document::mapping;
use super::length_options::centre_for;
use super::tokens::TOKENS;
use super::{Document, LengthOptions};
use crate::catalog::{self, Preset};
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OneClient {
    /// Requests per second.
    pub rate: f64,
    pub spacing: Spacing,
    /// A closed loop, in place of the rate.
    pub users: Option<Users>,
    /// Shared tokens, added in front of every prompt.
    pub prefix_tokens: u32,
    /// The given settings, and the lengths that they change.
    pub prompt: (LengthOptions, catalog::Lengths),
    pub output: (LengthOptions, catalog::Lengths),
}

/// How a rate spaces its requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Spacing {
    /// At random, as independent users send them.
    #[default]
    Poisson,
    Constant,
}

impl Spacing {
    pub(super) fn gaps(self, mean_us: f64) -> Gaps {
        match self {
            Spacing::Poisson => Gaps::Exponential { mean_us },
            Spacing::Constant => Gaps::Constant { gap_us: mean_us },
        }
    }
}

impl OneClient {
    /// With BLIS's default seed and timeout. It has no end of its own.
    pub fn spec(&self) -> Result<WorkloadSpec, InputError> {
        let mut warnings = Vec::new();
        let origin = if self.users.is_some() { "‹concurrency›" } else { "‹rate›" };
        let timing = match self.users {
            Some(users) => {
                within(origin, "", users.count.into(), 1.0..=MAX_USERS.into())?;
                Timing::Closed(users)
            }
            None => Timing::steady(self.spacing.gaps(1e6 / within(origin, "", self.rate, RATES)?)),
        };
        let tokens = self.prefix_tokens;
        within("‹prefix_tokens›", "", tokens.into(), TOKENS)?;
        let lengths = Lengths::text(
            self.prompt.0.over(self.prompt.1, "‹prompt_tokens›", &mut warnings)?,
            self.output.0.over(self.output.1, "‹output_tokens›", &mut warnings)?,
        );
        let client = ClientSpec {
            repeated_prompt: None,
            labels: Client {
                id: "distribution".to_owned(),
                prefix_group: if tokens > 0 { "shared" } else { "" }.to_owned(),
                ..Client::default()
            },
            timing,
            prefix: (tokens > 0).then_some(Prefix { group: 0, tokens }),
            timeout: Some(lengths.default_timeout()),
            lengths: Arc::new(lengths),
            rounds: None,
        };
        Ok(WorkloadSpec {
            origin: origin.to_owned(),
            seed: DEFAULT_SEED,
            num_requests: None,
            horizon: None,
            aggregate_rate: self.users.is_none().then_some(self.rate),
            clients: vec![client],
            phases: Vec::new(),
            targets: Targets::default(),
            warnings,
        })
    }
}

impl Document {
    /// The one client of the preset `name`, sending `requests` at `rate` a second.
    pub fn of_preset(
        name: &str,
        preset: &Preset,
        (rate, spacing): (f64, Spacing),
        requests: u64,
    ) -> Result<Document, InputError> {
        let rate = within("‹rate›", "", rate, RATES)?;
        let gaussian = |catalog::Lengths { mean, stdev, min, max }| {
            let centre = centre_for(mean.into(), stdev.into(), [min.into(), max.into()]);
            let params =
                mapping!("max": max, "mean": centre.round() as u32, "min": min, "std_dev": stdev);
            mapping!("type": "gaussian", "params": params)
        };
        let process = if spacing == Spacing::Poisson { "poisson" } else { "constant" };
        let mut client = mapping! {
            "id": format!("preset-{name}"),
            "tenant_id": "",
            "slo_class": "",
            "rate_fraction": 1,
            "arrival": {"process": process},
            "input_distribution": gaussian(preset.prompt),
            "output_distribution": gaussian(preset.output),
            "streaming": false,
        };
        if preset.prefix_tokens > 0 {
            client
                .extend(mapping!("prefix_group": "shared", "prefix_length": preset.prefix_tokens));
        }
        let keys = mapping! {
            "seed": 0,
            "category": "language",
            "clients": [client],
            "aggregate_rate": rate,
            "num_requests": requests,
        };
        Ok(Document::new(name, keys))
    }
}
