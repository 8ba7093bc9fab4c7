//! The token counts that a mean, a spread and bounds ask for.
//!
//! Draws keep the stated mean. Only a bound that was typed, against a spread that was typed too,
//! can move it.

use std::f64::consts::{SQRT_2, TAU};

use fleetwarp_base::InputError;
use fleetwarp_base::bounded::within;
use fleetwarp_workload::spec::{MAX_TOKENS, TokenDistribution, TokenShape};

use super::tokens::TOKENS;
use crate::catalog::Lengths;

/// A bound that is this many standard deviations from the centre moves no mean.
const REACH: f64 = 8.0;

/// Those of the four settings that were given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LengthOptions {
    pub mean: Option<u32>,
    pub stdev: Option<u32>,
    pub min: Option<u32>,
    pub max: Option<u32>,
}

impl LengthOptions {
    /// `base` is a preset's lengths, or the default ones. `setting` is the mean's.
    pub(super) fn over(
        self,
        base: Lengths,
        setting: &str,
        warnings: &mut Vec<String>,
    ) -> Result<TokenDistribution, InputError> {
        let (typed_min, typed_max) = (self.min.unwrap_or(0), self.max.unwrap_or(MAX_TOKENS));
        self.check(setting, (typed_min, typed_max), warnings)?;
        let mean = self.mean.unwrap_or(base.mean);
        // A preset's bounds suit its own mean and spread, and no others.
        let is_base = self.mean.is_none() && self.stdev.is_none();
        let (floor, ceiling) =
            if is_base { (base.min, base.max) } else { (mean.min(1), MAX_TOKENS) };
        let stdev = self.stdev.unwrap_or_else(|| {
            let spread = if is_base { base.stdev } else { base.stdev.min(mean / 2) };
            let below = self.min.map(|min| mean.saturating_sub(min) / 2);
            let above = self.max.map(|max| max.saturating_sub(mean) / 2);
            below.into_iter().chain(above).fold(spread, u32::min)
        });
        let min = self.min.unwrap_or(floor.min(typed_max));
        let max = self.max.unwrap_or(if mean == 0 && stdev == 0 { min } else { ceiling.max(min) });
        let untyped = [(self.min, min, f64::NEG_INFINITY), (self.max, max, f64::INFINITY)]
            .map(|(typed, bound, none)| if typed.is_some() { none } else { bound.into() });
        let (mean, std_dev) = (f64::from(mean), f64::from(stdev));
        let shape = TokenShape::Gaussian { mean: centre_for(mean, std_dev, untyped), std_dev };
        Ok(TokenDistribution::new(shape, min, max))
    }

    fn check(
        self,
        setting: &str,
        (min, max): (u32, u32),
        warnings: &mut Vec<String>,
    ) -> Result<(), InputError> {
        let (min_setting, max_setting) =
            (setting.replace('›', "_min›"), setting.replace('›', "_max›"));
        within(setting, "", self.mean.unwrap_or(0).into(), TOKENS)?;
        within(&max_setting, "", max.into(), 1.0..=MAX_TOKENS.into())?;
        if min > max {
            let problem = format!("{min} is above {max_setting}, which is {max}");
            let remedy = format!("lower it or raise {max_setting}");
            return Err(InputError::new(min_setting, "", problem, remedy));
        }
        if let Some(mean) = self.mean.filter(|mean| !(min..=max).contains(mean)) {
            let (side, bound) =
                if mean < min { ("below", min_setting) } else { ("above", max_setting) };
            warnings.push(format!("{setting}: {mean} is {side} {bound}, which wins"));
        }
        Ok(())
    }
}

/// Where to centre a Gaussian so that its draws have `mean` once they are clamped to the bounds.
pub(super) fn centre_for(mean: f64, stdev: f64, [min, max]: [f64; 2]) -> f64 {
    let reach = REACH * stdev;
    if min <= mean - reach && mean + reach <= max {
        return mean;
    }
    let (min, max) = (min.max(mean - 2.0 * reach), max.min(mean + 2.0 * reach));
    // The mean of max(0, z + Z), where Z is standard normal.
    let excess = |z: f64| z * libm::erfc(-z / SQRT_2) / 2.0 + libm::exp(-z * z / 2.0) / TAU.sqrt();
    let clamped_mean =
        |at: f64| at + stdev * (excess((min - at) / stdev) - excess((at - max) / stdev));
    let (mut low, mut high) = (mean - reach, mean + reach);
    for _ in 0..60 {
        let centre = (low + high) / 2.0;
        if clamped_mean(centre) < mean {
            low = centre;
        } else {
            high = centre;
        }
    }
    high
}
