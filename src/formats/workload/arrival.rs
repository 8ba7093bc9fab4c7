//! Arrival processes.

use std::ops::RangeInclusive;

use serde::Deserialize;

use super::place::Place;
use super::scalar::Real;
use crate::base::InputError;

/// Requests per second. The upper bound ensures that a client's clock reaches any horizon.
pub const RATES: RangeInclusive<f64> = 1e-9..=1e9;
const SCALES_US: RangeInclusive<f64> = 1e-3..=1e18;
const GAMMA_SHAPES: RangeInclusive<f64> = 1e-6..=1e12;
const WEIBULL_SHAPES: RangeInclusive<f64> = 0.01..=1e6;
const WEIBULL_CVS: RangeInclusive<f64> = 0.01..=10.4;
const GAMMA_CVS: RangeInclusive<f64> = 1e-6..=1e3;

/// The distribution of the time between one client's requests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gaps {
    Constant { gap_us: f64 },
    Exponential { mean_us: f64 },
    Gamma { shape: f64, scale_us: f64 },
    Weibull { shape: f64, scale_us: f64 },
}

impl Gaps {
    pub fn mean_us(self) -> f64 {
        match self {
            Gaps::Constant { gap_us: mean_us } | Gaps::Exponential { mean_us } => mean_us,
            Gaps::Gamma { shape, scale_us } => shape * scale_us,
            Gaps::Weibull { shape, scale_us } => scale_us * libm::tgamma(1.0 + 1.0 / shape),
        }
    }

    pub(super) fn shorten(&mut self, factor: f64) {
        let (Gaps::Constant { gap_us: scale_us }
        | Gaps::Exponential { mean_us: scale_us }
        | Gaps::Gamma { scale_us, .. }
        | Gaps::Weibull { scale_us, .. }) = self;
        *scale_us /= factor;
    }

    /// The square of the coefficient of variation.
    pub fn squared_cv(self) -> f64 {
        match self {
            Gaps::Constant { .. } => 0.0,
            Gaps::Exponential { .. } => 1.0,
            Gaps::Gamma { shape, .. } => 1.0 / shape,
            Gaps::Weibull { shape, .. } => libm::expm1(weibull_spread(shape)),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map such as `{process: poisson}`")]
pub struct ArrivalKeys {
    process: Process,
    cv: Option<Real>,
    shape: Option<Real>,
    scale: Option<Real>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Process {
    Poisson,
    Constant,
    Gamma,
    Weibull,
}

impl ArrivalKeys {
    /// The gaps of a client that sends `rate` requests a second.
    pub fn validate(&self, rate: f64, place: &Place) -> Result<Gaps, InputError> {
        let mean_us = 1e6 / rate;
        match self.process {
            Process::Poisson => Ok(self.unshaped(Gaps::Exponential { mean_us }, place)),
            Process::Constant => Ok(self.unshaped(Gaps::Constant { gap_us: mean_us }, place)),
            Process::Gamma => self.gamma(mean_us, place),
            Process::Weibull => self.weibull(mean_us, place),
        }
    }

    fn unshaped(&self, gaps: Gaps, place: &Place) -> Gaps {
        if self.cv.or(self.shape).or(self.scale).is_some() {
            place.warn("`cv`, `shape` and `scale` affect only `gamma` and `weibull`");
        }
        gaps
    }

    fn gamma(&self, mean_us: f64, place: &Place) -> Result<Gaps, InputError> {
        if let Some((shape, scale_us)) = self.shape_and_scale(GAMMA_SHAPES, place)? {
            return Ok(Gaps::Gamma { shape, scale_us });
        }
        let cv = place.key("cv").within(self.cv(), GAMMA_CVS)?;
        Ok(Gaps::Gamma { shape: 1.0 / (cv * cv), scale_us: mean_us * cv * cv })
    }

    fn weibull(&self, mean_us: f64, place: &Place) -> Result<Gaps, InputError> {
        if let Some((shape, scale_us)) = self.shape_and_scale(WEIBULL_SHAPES, place)? {
            return Ok(Gaps::Weibull { shape, scale_us });
        }
        let shape = weibull_shape(place.key("cv").within(self.cv(), WEIBULL_CVS)?);
        Ok(Gaps::Weibull { shape, scale_us: mean_us / libm::tgamma(1.0 + 1.0 / shape) })
    }

    fn cv(&self) -> f64 {
        self.cv.map_or(1.0, |cv| cv.0)
    }

    /// The two together replace `cv` and the client's rate. Zero stands for absent.
    fn shape_and_scale(
        &self,
        shapes: RangeInclusive<f64>,
        place: &Place,
    ) -> Result<Option<(f64, f64)>, InputError> {
        let given = |key: Option<Real>| key.map(|value| value.0).filter(|&value| value != 0.0);
        match (given(self.shape), given(self.scale)) {
            (Some(shape), Some(scale)) => Ok(Some((
                place.key("shape").within(shape, shapes)?,
                place.key("scale").within(scale, SCALES_US)?,
            ))),
            (None, None) => Ok(None),
            _ => {
                place.warn("`shape` and `scale` have no effect unless both are given");
                Ok(None)
            }
        }
    }
}

/// ln(cv² + 1), which is ln(Γ(1 + 2/k) / Γ(1 + 1/k)²) at shape k and falls as k rises.
fn weibull_spread(shape: f64) -> f64 {
    libm::lgamma(1.0 + 2.0 / shape) - 2.0 * libm::lgamma(1.0 + 1.0 / shape)
}

/// The shape that has this `cv`, by bisection.
fn weibull_shape(cv: f64) -> f64 {
    let target = libm::log1p(cv * cv);
    let (mut low, mut high) = (0.1, 200.0);
    for _ in 0..60 {
        let shape = (low + high) / 2.0;
        if weibull_spread(shape) > target {
            low = shape;
        } else {
            high = shape;
        }
    }
    low
}
