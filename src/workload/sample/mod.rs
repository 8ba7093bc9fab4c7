//! Draws gaps and token counts.
//!
//! The variates are built on `libm` so that every platform draws the same bits. `rand_distr` cannot
//! promise that: it calls the platform's `exp`, `ln` and `powf` as soon as any crate in the build
//! enables `num-traits/std`, and `hdrhistogram` does.

#[cfg(test)]
mod tests;

use rand::distr::Open01;
use rand::{Rng, RngExt};

use crate::spec::workload::{Gaps, TokenDistribution, TokenShape};

/// The time to a client's next request, in microseconds. It may be infinite, but is never NaN.
pub fn gap_us(gaps: Gaps, rng: &mut impl Rng) -> f64 {
    match gaps {
        Gaps::Constant { gap_us } => gap_us,
        Gaps::Exponential { mean_us } => mean_us * exponential(rng),
        Gaps::Gamma { shape, scale_us } => scale_us * gamma(shape, rng),
        Gaps::Weibull { shape, scale_us } => scale_us * libm::pow(exponential(rng), 1.0 / shape),
    }
}

pub fn tokens(distribution: &TokenDistribution, rng: &mut impl Rng) -> u32 {
    let drawn = match distribution.shape {
        TokenShape::Constant(tokens) => tokens.into(),
        TokenShape::Gaussian { mean, std_dev } => mean + std_dev * normal(rng),
        TokenShape::Exponential { mean } => mean * exponential(rng),
        TokenShape::Lognormal { mu, sigma } => libm::exp(mu + sigma * normal(rng)),
        TokenShape::ParetoLognormal { alpha, xm, mu, sigma, mix_weight } => {
            if uniform(rng) < mix_weight {
                xm * libm::exp(exponential(rng) / alpha)
            } else {
                libm::exp(mu + sigma * normal(rng))
            }
        }
        TokenShape::Empirical(ref table) => {
            let quantile = uniform(rng);
            table[table.partition_point(|&(_, up_to)| up_to < quantile)].0.into()
        }
    };
    // The cast saturates, so a draw of any size ends within the bounds.
    ((drawn + 0.5) as u32).clamp(distribution.min, distribution.max)
}

/// Uniform between 0 and 1, both excluded.
fn uniform(rng: &mut impl Rng) -> f64 {
    rng.sample(Open01)
}

fn exponential(rng: &mut impl Rng) -> f64 {
    -libm::log(uniform(rng))
}

/// Marsaglia's polar method. Coordinates of 32 bits reach 9 standard deviations.
fn normal(rng: &mut impl Rng) -> f64 {
    // The half keeps the point off the origin, and the range symmetric.
    let coordinate = |bits: u64| (f64::from(bits as i32) + 0.5) / f64::from(1u32 << 31);
    loop {
        let bits = rng.next_u64();
        let (x, y) = (coordinate(bits), coordinate(bits >> 32));
        let square = x * x + y * y;
        if square < 1.0 {
            return x * (-2.0 * libm::log(square) / square).sqrt();
        }
    }
}

/// Marsaglia and Tsang's method (2000), at scale 1.
fn gamma(shape: f64, rng: &mut impl Rng) -> f64 {
    if shape < 1.0 {
        return gamma(shape + 1.0, rng) * libm::pow(uniform(rng), 1.0 / shape);
    }
    let d = shape - 1.0 / 3.0;
    loop {
        let z = normal(rng);
        let root = 1.0 + z / (9.0 * d).sqrt();
        let v = root * root * root;
        if v > 0.0 && -exponential(rng) < 0.5 * z * z + d * (1.0 - v + libm::log(v)) {
            return d * v;
        }
    }
}
