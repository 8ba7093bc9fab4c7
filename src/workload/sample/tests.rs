use super::*;
use crate::random::{Purpose, stream};
use crate::spec::MAX_TOKENS;

const DRAWS: usize = 50_000;

/// Kolmogorov-Smirnov at the 0.1% level, on up to 500 of the drawn values.
#[track_caller]
fn check(mut draw: impl FnMut(&mut Sampler) -> f64, cdf: impl Fn(f64) -> f64) {
    let mut sampler = Sampler::new(stream(7, Purpose::Lengths, 0));
    let mut values: Vec<f64> = (0..DRAWS).map(|_| draw(&mut sampler)).collect();
    values.sort_by(f64::total_cmp);
    for &value in values.iter().step_by(100) {
        let found = values.partition_point(|&other| other <= value) as f64 / DRAWS as f64;
        let gap = (found - cdf(value)).abs();
        assert!(gap < 1.95 / (DRAWS as f64).sqrt(), "at {value}: {found}, not {}", cdf(value));
    }
}

#[track_caller]
fn check_gaps(gaps: Gaps, cdf: impl Fn(f64) -> f64) {
    check(|sampler| sampler.gap_us(gaps), cdf);
}

/// `cdf` is that of the draw before it is rounded and clamped.
#[track_caller]
fn check_tokens(shape: TokenShape, min: u32, max: u32, cdf: impl Fn(f64) -> f64) {
    let distribution = TokenDistribution { shape, min, max };
    let draw = |sampler: &mut Sampler| {
        let tokens = sampler.tokens(&distribution);
        assert!((min..=max).contains(&tokens));
        f64::from(tokens)
    };
    check(draw, |tokens| if tokens == f64::from(max) { 1.0 } else { cdf(tokens + 0.5) });
}

fn normal_cdf(z: f64) -> f64 {
    libm::erfc(-z / std::f64::consts::SQRT_2) / 2.0
}

/// The regularised lower incomplete gamma function, by its power series.
fn gamma_cdf(shape: f64, x: f64) -> f64 {
    let power = |n| shape + f64::from(n);
    (0..500).map(|n| (power(n) * x.ln() - x - libm::lgamma(power(n) + 1.0)).exp()).sum()
}

#[test]
fn poisson_gaps() {
    check_gaps(Gaps::Exponential { mean_us: 80.0 }, |gap| 1.0 - (-gap / 80.0).exp());
}

#[test]
fn gamma_gaps() {
    for shape in [0.04, 0.25, 1.0, 4.0, 100.0] {
        check_gaps(Gaps::Gamma { shape, scale_us: 3.0 }, |gap| gamma_cdf(shape, gap / 3.0));
    }
}

#[test]
fn weibull_gaps() {
    for shape in [0.3, 1.0, 5.0] {
        let cdf = |gap: f64| 1.0 - (-(gap / 9.0).powf(shape)).exp();
        check_gaps(Gaps::Weibull { shape, scale_us: 9.0 }, cdf);
    }
}

#[test]
fn gaussian_tokens_are_rounded_and_clamped() {
    for (mean, std_dev, min, max) in [(256.0, 64.0, 16, 1024), (10.0, 3.0, 7, 12)] {
        let shape = TokenShape::Gaussian { mean, std_dev };
        check_tokens(shape, min, max, |x| normal_cdf((x - mean) / std_dev));
    }
}

#[test]
fn exponential_tokens() {
    check_tokens(TokenShape::Exponential { mean: 60.0 }, 1, 200, |x| 1.0 - (-x / 60.0).exp());
}

#[test]
fn lognormal_tokens_stop_at_the_bound() {
    for sigma in [0.5, 20.0] {
        let shape = TokenShape::Lognormal { mu: 6.0, sigma };
        check_tokens(shape, 1, MAX_TOKENS, |x| normal_cdf((x.ln() - 6.0) / sigma));
    }
}

#[test]
fn pareto_lognormal_tokens() {
    let shape =
        TokenShape::ParetoLognormal { alpha: 1.5, xm: 50.0, mu: 5.5, sigma: 1.2, mix_weight: 0.3 };
    check_tokens(shape, 1, MAX_TOKENS, |x| {
        0.3 * (1.0 - (50.0 / x).powf(1.5)).max(0.0) + 0.7 * normal_cdf((x.ln() - 5.5) / 1.2)
    });
}

#[test]
fn empirical_and_constant_tokens() {
    let shape = TokenShape::Empirical(vec![(10, 0.2), (20, 0.3), (90, 1.0)]);
    check_tokens(shape, 10, 90, |x| if x < 20.0 { 0.2 } else { 0.3 });
    check_tokens(TokenShape::Constant(33), 1, 90, |x| f64::from(x == 33.5));
}

#[test]
fn the_two_normals_of_a_pair_are_independent() {
    let sum = |sampler: &mut Sampler| sampler.normal() + sampler.normal();
    check(sum, |sum| normal_cdf(sum / std::f64::consts::SQRT_2));
}
