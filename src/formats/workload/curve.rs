//! The keys of a rate curve.

use std::f64::consts::TAU;

use fleetwarp_base::InputError;
use fleetwarp_base::scalar::{Duration, Real};
use fleetwarp_workload::spec::RateCurve;
use serde::Deserialize;

use super::place::Place;

const DAY_US: u64 = 86_400_000_000;
/// With a point each minute, the lines stay within 3 parts in a million of the cosine.
const DAILY_POINTS: u32 = 1_440;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `daily` or `points`")]
pub struct CurveKeys {
    daily: Option<DailyKeys>,
    points: Option<Vec<PointKeys>>,
    repeat: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `peak_hour` and `peak_to_trough_ratio`")]
struct DailyKeys {
    peak_hour: Real,
    peak_to_trough_ratio: Real,
    day: Option<Duration>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map such as `{at: 6h, factor: 0.5}`")]
struct PointKeys {
    at: Duration,
    factor: Real,
}

impl CurveKeys {
    pub fn validate(&self, place: &Place) -> Result<RateCurve, InputError> {
        let (corners, repeats) = match (&self.daily, &self.points) {
            (Some(_), None) if self.repeat == Some(false) => {
                return Err(place.key("repeat").error("is always true of `daily`", "remove it"));
            }
            (Some(daily), None) => (daily.corners(&place.key("daily"))?, true),
            (None, Some(points)) => {
                (corners(points, &place.key("points"))?, self.repeat == Some(true))
            }
            _ => return Err(place.error("needs exactly one shape", "give `daily` or `points`")),
        };
        if repeats && corners.iter().all(|&(time_us, _)| time_us == 0.0) {
            return Err(place.key("repeat").error("has no time to repeat", "add a later point"));
        }
        let curve = RateCurve::through(&corners, repeats);
        if curve.is_zero() {
            return Err(place.error("is never above 0", "give a factor above 0 for some time"));
        }
        Ok(curve)
    }
}

impl DailyKeys {
    /// A cosine whose mean is 1.
    fn corners(&self, place: &Place) -> Result<Vec<(f64, f64)>, InputError> {
        let peak = place.key("peak_hour").within(self.peak_hour.0, 0.0..=24.0)? / 24.0;
        let ratio = place.key("peak_to_trough_ratio");
        let ratio = ratio.within(self.peak_to_trough_ratio.0, 1.0..=1e9)?;
        let day_us = self.day.map_or(DAY_US, |day| day.0.micros()) as f64;
        if day_us == 0.0 {
            return Err(place.key("day").error("is 0", "give a length, such as 24h or 10m"));
        }
        let corner = |index: u32| {
            let part = f64::from(index) / f64::from(DAILY_POINTS);
            (part * day_us, 1.0 + (ratio - 1.0) / (ratio + 1.0) * libm::cos(TAU * (part - peak)))
        };
        Ok((0..=DAILY_POINTS).map(corner).collect())
    }
}

fn corners(points: &[PointKeys], list: &Place) -> Result<Vec<(f64, f64)>, InputError> {
    if points.is_empty() {
        return Err(list.error("is empty", "list points such as `{at: 6h, factor: 0.5}`"));
    }
    if let Some(before) = points.windows(2).position(|pair| pair[1].at.0 < pair[0].at.0) {
        let place = list.index(before + 1).key("at");
        return Err(place.error("is before the point above it", "list the points by time"));
    }
    let corner = |(index, point): (usize, &PointKeys)| {
        let factor = list.index(index).key("factor").within(point.factor.0, 0.0..=1e6)?;
        Ok((point.at.0.micros() as f64, factor))
    };
    points.iter().enumerate().map(corner).collect()
}
