//! The workload that `--rate` or `--concurrency`, and the token flags describe.

use std::cell::RefCell;
use std::sync::Arc;

use super::arrival::RATES;
use super::document::mapping;
use super::length_flags::centre_for;
use super::place::Place;
use super::tokens::TOKENS;
use super::{
    Client, ClientSpec, Document, Gaps, LengthFlags, Lengths, MAX_USERS, Pace, Prefix, Targets,
    Users, WorkloadSpec,
};
use crate::base::InputError;
use crate::formats::catalog::{self, Preset};

const DEFAULT_SEED: u64 = 42;
const DEFAULT_REQUESTS: u64 = 100;

/// The values of the traffic flags.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FlagWorkload {
    /// Requests per second.
    pub rate: f64,
    pub spacing: Spacing,
    /// A closed loop, in place of the rate.
    pub users: Option<Users>,
    /// Shared tokens, added in front of every prompt.
    pub prefix_tokens: u32,
    /// The typed flags, and the lengths that they change.
    pub prompt: (LengthFlags, catalog::Lengths),
    pub output: (LengthFlags, catalog::Lengths),
}

/// How `--rate` spaces its requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Spacing {
    /// At random, as independent users send them
    #[default]
    Poisson,
    /// Evenly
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

impl WorkloadSpec {
    /// One client, with BLIS's defaults: seed 42, 100 requests and a timeout.
    pub fn from_flags(flags: &FlagWorkload) -> Result<WorkloadSpec, InputError> {
        let warnings = RefCell::default();
        let origin = if flags.users.is_some() { "--concurrency" } else { "--rate" };
        let place = Place::top(origin, &warnings);
        let pace = match flags.users {
            Some(users) => {
                place.within(users.count.into(), 1.0..=MAX_USERS.into())?;
                Pace::Closed(users)
            }
            None => Pace::steady(flags.spacing.gaps(1e6 / place.within(flags.rate, RATES)?)),
        };
        let tokens = flags.prefix_tokens;
        Place::top("--prefix-tokens", &warnings).within(tokens.into(), TOKENS)?;
        let lengths = Lengths::text(
            flags.prompt.0.over(flags.prompt.1, "--prompt-tokens", &warnings)?,
            flags.output.0.over(flags.output.1, "--output-tokens", &warnings)?,
        );
        let client = ClientSpec {
            repeated_prompt: None,
            labels: Client {
                id: "distribution".to_owned(),
                prefix_group: if tokens > 0 { "shared" } else { "" }.to_owned(),
                ..Client::default()
            },
            pace,
            prefix: (tokens > 0).then_some(Prefix { group: 0, tokens }),
            timeout: Some(lengths.default_timeout()),
            lengths: Arc::new(lengths),
            rounds: None,
        };
        Ok(WorkloadSpec {
            origin: origin.to_owned(),
            seed: DEFAULT_SEED,
            num_requests: Some(DEFAULT_REQUESTS),
            horizon: None,
            aggregate_rate: flags.users.is_none().then_some(flags.rate),
            clients: vec![client],
            phases: Vec::new(),
            targets: Targets::default(),
            warnings: warnings.take(),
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
        let rate = Place::top("--rate", &RefCell::default()).within(rate, RATES)?;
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
