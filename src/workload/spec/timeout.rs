//! How long a client waits for a reply when nobody says.

use fleetwarp_warp::SimDuration;

use super::{Lengths, TokenDistribution, TokenShape};

/// BLIS's default.
const LEAST_US: u64 = 300_000_000;
/// Slower than any usual target, so that the target decides what is too slow.
const US_A_TOKEN: u64 = 100_000;
/// The share of replies that are longer than a long one, and its standard normal deviate.
const TAIL: f64 = 0.01;
const TAIL_DEVIATE: f64 = 2.326;

impl Lengths {
    /// It leaves room for a long reply at a slow pace.
    pub fn default_timeout(&self) -> SimDuration {
        SimDuration::from_micros((u64::from(long(&self.output)) * US_A_TOKEN).max(LEAST_US))
    }
}

/// The 99th percentile. For a mixture it is the larger of its parts'.
fn long(tokens: &TokenDistribution) -> u32 {
    let lognormal = |mu: f64, sigma: f64| libm::exp(mu + TAIL_DEVIATE * sigma);
    let count = match tokens.shape {
        TokenShape::Constant(count) => count.into(),
        TokenShape::Uniform => tokens.max.into(),
        TokenShape::Gaussian { mean, std_dev } => mean + TAIL_DEVIATE * std_dev,
        TokenShape::Exponential { mean } => -mean * libm::log(TAIL),
        TokenShape::Lognormal { mu, sigma } => lognormal(mu, sigma),
        TokenShape::ParetoLognormal { alpha, xm, mu, sigma, mix_weight } => {
            lognormal(mu, sigma).max(xm * libm::pow(mix_weight / TAIL, 1.0 / alpha))
        }
        TokenShape::Empirical(ref counts) => {
            let long = counts.iter().find(|(_, share)| *share >= 1.0 - TAIL);
            long.map_or(tokens.max, |(count, _)| *count).into()
        }
    };
    (count as u32).clamp(tokens.min, tokens.max)
}
