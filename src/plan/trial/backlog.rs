//! Tells whether a fleet is falling behind its traffic.

use fleetwarp_fleet::report::Intervals;
use fleetwarp_warp::SimTime;

use crate::statistics::mean;

/// Enough for a trend, and few enough that neighbours are nearly independent.
const SLICES: usize = 12;
/// How many standard errors from zero a slope must be to be more than chance.
const SIGNIFICANCE: f64 = 3.0;

/// A straight line through some counts over time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trend {
    pub mean: f64,
    /// From the start to the end.
    pub rise: f64,
    is_significant: bool,
}

impl Trend {
    pub fn of_requests_in_flight(intervals: &Intervals, from: SimTime) -> Trend {
        let counts = intervals.in_flight().filter(|(end, _)| *end > from);
        Trend::of(&counts.map(|(_, count)| count as f64).collect::<Vec<_>>())
    }

    pub fn of_arrivals(intervals: &Intervals, from: SimTime) -> Trend {
        let counts = intervals.iter().filter(|(end, _)| *end > from);
        Trend::of(&counts.map(|(_, interval)| interval.arrivals as f64).collect::<Vec<_>>())
    }

    /// A count wanders by about its square root, so a smaller rise than that says nothing.
    pub fn is_rising(&self) -> bool {
        self.is_significant && self.rise > 2.0 * self.mean.sqrt() + 0.01 * self.mean + 1.0
    }

    fn of(counts: &[f64]) -> Trend {
        if counts.len() < SLICES {
            return Trend { mean: mean(counts), ..Trend::default() };
        }
        let start = |index: usize| index * counts.len() / SLICES;
        let slice = |index: usize| mean(&counts[start(index)..start(index + 1)]);
        let middle = (SLICES - 1) as f64 / 2.0;
        let points: Vec<_> =
            (0..SLICES).map(|index| (index as f64 - middle, slice(index))).collect();
        let level = points.iter().map(|(_, y)| y).sum::<f64>() / SLICES as f64;
        let spread: f64 = points.iter().map(|(x, _)| x * x).sum();
        let slope = points.iter().map(|(x, y)| x * y).sum::<f64>() / spread;
        let residue: f64 = points.iter().map(|(x, y)| (y - level - slope * x).powi(2)).sum();
        let standard_error = (residue / (SLICES - 2) as f64 / spread).sqrt();
        let is_significant = slope > SIGNIFICANCE * standard_error;
        Trend { mean: level, rise: slope * SLICES as f64, is_significant }
    }
}

#[cfg(test)]
mod tests {
    use super::Trend;

    fn is_rising(count: impl Fn(f64) -> f64) -> bool {
        Trend::of(&(0..120).map(|step| count(f64::from(step))).collect::<Vec<_>>()).is_rising()
    }

    #[test]
    fn a_steady_climb_is_a_rise_but_a_burst_or_a_small_drift_is_not() {
        assert!(is_rising(|step| 10_000.0 + 5.0 * step));
        assert!(!is_rising(|step| 10_000.0 + step));
        assert!(!is_rising(|step| if step > 110.0 { 900.0 } else { 100.0 }));
        assert!(!is_rising(|step| 500.0 - step));
    }
}
