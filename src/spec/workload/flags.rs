//! The workload that `--rate` or `--concurrency`, and the token flags describe.

use std::cell::RefCell;
use std::sync::Arc;

use super::arrival::RATES;
use super::document::mapping;
use super::place::Place;
use super::tokens::TOKENS;
use super::{
    Client, ClientSpec, Document, Gaps, Lengths, MAX_TOKENS, MAX_USERS, Pace, Prefix, Targets,
    TokenDistribution, TokenShape, Users, WorkloadSpec,
};
use crate::spec::InputError;
use crate::spec::catalog::{self, Preset};
use crate::warp::SimDuration;

const DEFAULT_SEED: u64 = 42;
const DEFAULT_REQUESTS: u64 = 100;
pub(super) const DEFAULT_TIMEOUT: SimDuration = SimDuration::from_micros(300_000_000);

/// The values of the traffic flags.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FlagWorkload {
    /// Requests per second.
    pub rate: f64,
    /// A closed loop, in place of the rate.
    pub users: Option<Users>,
    /// Shared tokens, added in front of every prompt.
    pub prefix_tokens: u32,
    pub prompt: TokenFlags,
    pub output: TokenFlags,
}

/// A clamped Gaussian: `--prompt-tokens` or `--output-tokens`, and its three companions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TokenFlags {
    pub mean: u32,
    pub stdev: u32,
    pub min: u32,
    pub max: u32,
}

impl WorkloadSpec {
    /// One client, closed or with constant gaps, and BLIS's defaults: seed 42, 100 requests, 300 s timeout.
    pub fn from_flags(flags: &FlagWorkload) -> Result<WorkloadSpec, InputError> {
        let warnings = RefCell::default();
        let origin = if flags.users.is_some() { "--concurrency" } else { "--rate" };
        let place = Place::top(origin, &warnings);
        let pace = match flags.users {
            Some(users) => {
                place.within(users.count.into(), 1.0..=MAX_USERS.into())?;
                Pace::Closed(users)
            }
            None => Pace::steady(Gaps::Constant { gap_us: 1e6 / place.within(flags.rate, RATES)? }),
        };
        let tokens = flags.prefix_tokens;
        Place::top("--prefix-tokens", &warnings).within(tokens.into(), TOKENS)?;
        let client = ClientSpec {
            repeated_prompt: None,
            labels: Client {
                id: "distribution".to_owned(),
                prefix_group: if tokens > 0 { "shared" } else { "" }.to_owned(),
                ..Client::default()
            },
            pace,
            prefix: (tokens > 0).then_some(Prefix { group: 0, tokens }),
            lengths: Arc::new(Lengths::text(
                flags.prompt.validate("--prompt-tokens", &warnings)?,
                flags.output.validate("--output-tokens", &warnings)?,
            )),
            rounds: None,
            timeout: Some(DEFAULT_TIMEOUT),
        };
        Ok(WorkloadSpec {
            origin: origin.to_owned(),
            seed: DEFAULT_SEED,
            num_requests: Some(DEFAULT_REQUESTS),
            horizon: None,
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
        rate: f64,
        requests: u64,
    ) -> Result<Document, InputError> {
        let rate = Place::top("--rate", &RefCell::default()).within(rate, RATES)?;
        let gaussian = |catalog::Lengths { mean, stdev, min, max }| mapping!("type": "gaussian", "params": {"max": max, "mean": mean, "min": min, "std_dev": stdev});
        let mut client = mapping! {
            "id": format!("preset-{name}"),
            "tenant_id": "",
            "slo_class": "",
            "rate_fraction": 1,
            "arrival": {"process": "constant"},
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

impl TokenFlags {
    fn validate(
        self,
        flag: &str,
        warnings: &RefCell<Vec<String>>,
    ) -> Result<TokenDistribution, InputError> {
        let TokenFlags { mean, stdev, min, max } = self;
        let (min_flag, max_flag) = (format!("{flag}-min"), format!("{flag}-max"));
        Place::top(flag, warnings).within(mean.into(), TOKENS)?;
        Place::top(&max_flag, warnings).within(max.into(), 1.0..=MAX_TOKENS.into())?;
        if min > max {
            let problem = format!("{min} is above {max_flag}, which is {max}");
            let remedy = format!("lower it or raise {max_flag}");
            return Err(InputError::new(min_flag, "", problem, remedy));
        }
        if !(min..=max).contains(&mean) {
            warnings.borrow_mut().push(format!(
                "{flag}: {mean} is outside {min_flag} {min} and {max_flag} {max}, \
                 which clamp every length"
            ));
        }
        let shape = TokenShape::Gaussian { mean: mean.into(), std_dev: stdev.into() };
        Ok(TokenDistribution::new(shape, min, max))
    }
}
