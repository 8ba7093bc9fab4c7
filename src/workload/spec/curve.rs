//! Rate curves: a factor on a client's rate that changes with time.
//!
//! A client under a curve draws its gaps as if its rate were steady, on a clock that runs at the
//! curve's factor. So any arrival process keeps its burstiness, and no draw is thrown away.

use fleetwarp_warp::SimTime;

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

impl RateCurve {
    /// Whether it stays at 0 from some time on.
    pub fn ends(&self) -> bool {
        !self.repeats && self.last().factor == 0.0
    }

    /// Whether it is never above 0.
    pub fn is_zero(&self) -> bool {
        self.last().steady_us == 0.0 && (self.repeats || self.ends())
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
    pub fn through(corners: &[(f64, f64)], repeats: bool) -> RateCurve {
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
