//! The keys of a distribution of token counts.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use fleetwarp_base::InputError;
use fleetwarp_base::scalar::{Real, Text};
use fleetwarp_workload::spec::{MAX_TOKENS, TokenDistribution, TokenShape};
use serde::Deserialize;

use super::place::Place;

pub const TOKENS: RangeInclusive<f64> = 0.0..=MAX_TOKENS as f64;
/// For `mu` and `sigma`. A token count given in place of its logarithm usually falls outside.
const LOG_MEANS: RangeInclusive<f64> = -20.0..=20.0;
const LOG_DEVIATIONS: RangeInclusive<f64> = 0.0..=20.0;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `type` and `params`")]
pub struct DistributionKeys {
    #[serde(rename = "type")]
    kind: Kind,
    #[serde(default)]
    params: BTreeMap<Text, Real>,
    #[serde(default)]
    file: Text,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Gaussian,
    Exponential,
    Lognormal,
    ParetoLognormal,
    Constant,
    Empirical,
}

impl DistributionKeys {
    pub fn validate(&self, place: &Place) -> Result<TokenDistribution, InputError> {
        if !self.file.0.is_empty() {
            place.key("file").warn("is never read; only `params` count");
        }
        let unread = self.params.iter().map(|(key, value)| (key.0.as_str(), value.0)).collect();
        let mut params = Params { unread, place: place.key("params") };
        let distribution = match self.kind {
            Kind::Gaussian => params.gaussian(),
            Kind::Exponential => params.exponential(),
            Kind::Lognormal => params.lognormal(),
            Kind::ParetoLognormal => params.pareto_lognormal(),
            Kind::Constant => params.constant(),
            Kind::Empirical => params.empirical(),
        }?;
        // BLIS accepts any key here, so refusing one would refuse a spec that it runs.
        for key in params.unread.keys() {
            params.place.key(key).warn("is not a parameter of this type, and has no effect");
        }
        Ok(distribution)
    }
}

struct Params<'a> {
    unread: BTreeMap<&'a str, f64>,
    place: Place<'a>,
}

impl Params<'_> {
    fn gaussian(&mut self) -> Result<TokenDistribution, InputError> {
        let (mean, std_dev) = (self.take("mean", TOKENS)?, self.take("std_dev", TOKENS)?);
        let (min, max) = (self.take("min", TOKENS)?, self.take_max()?);
        self.bounded(TokenShape::Gaussian { mean, std_dev }, min, max)
    }

    fn exponential(&mut self) -> Result<TokenDistribution, InputError> {
        let mean = self.take("mean", TOKENS)?;
        self.optionally_bounded(TokenShape::Exponential { mean })
    }

    fn lognormal(&mut self) -> Result<TokenDistribution, InputError> {
        let (mu, sigma) = (self.take("mu", LOG_MEANS)?, self.take("sigma", LOG_DEVIATIONS)?);
        self.optionally_bounded(TokenShape::Lognormal { mu, sigma })
    }

    fn pareto_lognormal(&mut self) -> Result<TokenDistribution, InputError> {
        let shape = TokenShape::ParetoLognormal {
            alpha: self.take("alpha", 1e-3..=1e6)?,
            xm: self.take("xm", 1e-3..=*TOKENS.end())?,
            mu: self.take("mu", LOG_MEANS)?,
            sigma: self.take("sigma", LOG_DEVIATIONS)?,
            mix_weight: self.take("mix_weight", 0.0..=1.0)?,
        };
        Ok(TokenDistribution::new(shape, 1, MAX_TOKENS))
    }

    fn constant(&mut self) -> Result<TokenDistribution, InputError> {
        let value = self.take("value", TOKENS)? as u32;
        Ok(TokenDistribution::new(TokenShape::Constant(value), 1, MAX_TOKENS))
    }

    fn empirical(&mut self) -> Result<TokenDistribution, InputError> {
        let mut table = Vec::new();
        for (key, weight) in std::mem::take(&mut self.unread) {
            let place = self.place.key(key);
            let Some(tokens) = key.parse().ok().filter(|&tokens| tokens <= MAX_TOKENS) else {
                let remedy = format!("write `TOKENS: WEIGHT`, with at most {MAX_TOKENS} tokens");
                return Err(place.error("is not a token count", remedy));
            };
            if weight > 0.0 {
                table.push((tokens, place.within(weight, 0.0..=1e18)?));
            }
        }
        table.sort_by_key(|&(tokens, _)| tokens);
        let Some(&(min, _)) = table.first() else {
            return Err(self.place.error("has no positive weight", "list `TOKENS: WEIGHT` pairs"));
        };
        let total: f64 = table.iter().map(|(_, weight)| weight).sum();
        let mut so_far = 0.0;
        for (_, weight) in &mut table {
            so_far += *weight;
            *weight = so_far / total;
        }
        Ok(TokenDistribution { shape: TokenShape::Empirical(table), min, max: MAX_TOKENS })
    }

    /// Either bound may be absent or 0, which mean the same.
    fn optionally_bounded(&mut self, shape: TokenShape) -> Result<TokenDistribution, InputError> {
        self.unread.entry("min").or_insert(0.0);
        let max = self.unread.entry("max").or_insert(0.0);
        if *max == 0.0 {
            *max = *TOKENS.end();
        }
        let (min, max) = (self.take("min", TOKENS)?, self.take_max()?);
        self.bounded(shape, min, max.max(1.0))
    }

    fn bounded(
        &self,
        shape: TokenShape,
        min: f64,
        max: f64,
    ) -> Result<TokenDistribution, InputError> {
        if min > max {
            let problem = format!("{min} is above `max`, which is {max}");
            return Err(self.place.key("min").error(problem, "lower `min` or raise `max`"));
        }
        Ok(TokenDistribution::new(shape, min as u32, max as u32))
    }

    /// A huge `max` is a way to ask for no bound, so it is lowered and not refused.
    fn take_max(&mut self) -> Result<f64, InputError> {
        self.unread.entry("max").and_modify(|max| *max = max.min(*TOKENS.end()));
        self.take("max", TOKENS)
    }

    fn take(&mut self, key: &str, range: RangeInclusive<f64>) -> Result<f64, InputError> {
        let place = self.place.key(key);
        place.within(*place.required(&self.unread.remove(key))?, range)
    }
}
