//! The keys of a client's arrival process.

use std::ops::RangeInclusive;

use fleetwarp_base::InputError;
use fleetwarp_base::scalar::Real;
use fleetwarp_workload::spec::Gaps;
use serde::Deserialize;

use super::place::Place;

/// Requests per second. The upper bound ensures that a client's clock reaches any horizon.
pub const RATES: RangeInclusive<f64> = 1e-9..=1e9;
const SCALES_US: RangeInclusive<f64> = 1e-3..=1e18;
const GAMMA_SHAPES: RangeInclusive<f64> = 1e-6..=1e12;
const WEIBULL_SHAPES: RangeInclusive<f64> = 0.01..=1e6;
const WEIBULL_CVS: RangeInclusive<f64> = 0.01..=10.4;
const GAMMA_CVS: RangeInclusive<f64> = 1e-6..=1e3;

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
        Ok(Gaps::weibull(mean_us, place.key("cv").within(self.cv(), WEIBULL_CVS)?))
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
