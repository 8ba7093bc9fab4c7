//! Rate curves: a factor on a client's rate that changes with time.
//!
//! A client under a curve draws its gaps as if its rate were steady, on a clock that runs at the
//! curve's factor. So any arrival process keeps its burstiness, and no draw is thrown away.

use std::f64::consts::TAU;

use serde::Deserialize;

use super::place::Place;
use super::scalar::{Duration, Real};
use crate::base::InputError;
use crate::warp::SimTime;

const DAY_US: u64 = 86_400_000_000;
/// With a point each minute, the lines stay within 3 parts in a million of the cosine.
const DAILY_POINTS: u32 = 1_440;

/// Straight lines between points. After the last it repeats, or keeps its factor.
#[derive(Debug, PartialEq)]
pub struct RateCurve {
    /// Never empty. The first is at time 0, and none is before the one before it.
    points: Vec<Point>,
    repeats: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Point {
    time_us: f64,
    factor: f64,
    /// The area under the curve up to here: what a client's own clock reads.
    steady_us: f64,
}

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

impl RateCurve {
    /// Whether it stays at 0 from some time on.
    pub fn ends(&self) -> bool {
        !self.repeats && self.last().factor == 0.0
    }

    /// The time of its last point.
    pub fn last_time(&self) -> SimTime {
        SimTime::from_micros(self.last().time_us as u64)
    }

    /// What a client's clock reads at a time.
    pub fn steady_us(&self, time_us: f64) -> f64 {
        let last = self.last();
        let (cycles, time_us) = self.wrap(time_us, last.time_us);
        let (from, slope) = self.line(|point| point.time_us <= time_us);
        let elapsed = time_us - from.time_us;
        cycles * last.steady_us + from.steady_us + elapsed * (from.factor + slope * elapsed / 2.0)
    }

    /// The time at which a client's clock passes `steady_us`, if it ever does.
    pub fn time_us(&self, steady_us: f64) -> Option<f64> {
        let last = self.last();
        let (cycles, steady_us) = self.wrap(steady_us, last.steady_us);
        let (from, slope) = self.line(|point| point.steady_us <= steady_us);
        let area = steady_us - from.steady_us;
        // This form of the quadratic's root also holds for a level line.
        let reached = (from.factor * from.factor + 2.0 * slope * area).max(0.0).sqrt();
        let elapsed = if area > 0.0 { 2.0 * area / (from.factor + reached) } else { 0.0 };
        let has_ended = self.ends() && steady_us >= last.steady_us;
        (!has_ended).then_some(cycles * last.time_us + from.time_us + elapsed)
    }

    fn last(&self) -> Point {
        self.points[self.points.len() - 1]
    }

    fn wrap(&self, value: f64, cycle: f64) -> (f64, f64) {
        if !self.repeats {
            return (0.0, value);
        }
        let cycles = (value / cycle).floor();
        (cycles, (value - cycles * cycle).clamp(0.0, cycle))
    }

    /// The last point that `is_passed`, and the slope after it.
    fn line(&self, is_passed: impl Fn(&Point) -> bool) -> (Point, f64) {
        let next = self.points.partition_point(is_passed).max(1);
        let from = self.points[next - 1];
        let slope = |to: &Point| (to.factor - from.factor) / (to.time_us - from.time_us);
        (from, self.points.get(next).map_or(0.0, slope))
    }

    /// `corners` are times and factors. The first factor also holds before its time.
    fn through(corners: &[(f64, f64)], repeats: bool) -> RateCurve {
        let mut last = Point { time_us: 0.0, factor: corners[0].1, steady_us: 0.0 };
        let mut points = vec![last];
        for &(time_us, factor) in corners {
            let area = (time_us - last.time_us) * (last.factor + factor) / 2.0;
            last = Point { time_us, factor, steady_us: last.steady_us + area };
            points.push(last);
        }
        RateCurve { points, repeats }
    }
}

impl CurveKeys {
    pub fn validate(&self, place: &Place) -> Result<RateCurve, InputError> {
        let curve = match (&self.daily, &self.points) {
            (Some(_), None) if self.repeat == Some(false) => {
                return Err(place.key("repeat").error("is always true of `daily`", "remove it"));
            }
            (Some(daily), None) => RateCurve::through(&daily.corners(&place.key("daily"))?, true),
            (None, Some(points)) => RateCurve::through(
                &corners(points, &place.key("points"))?,
                self.repeat == Some(true),
            ),
            _ => return Err(place.error("needs exactly one shape", "give `daily` or `points`")),
        };
        if curve.repeats && curve.last().time_us == 0.0 {
            return Err(place.key("repeat").error("has no time to repeat", "add a later point"));
        }
        if curve.last().steady_us == 0.0 && (curve.repeats || curve.ends()) {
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
