//! A mean over seeds, with its 95% confidence interval.

use serde::Serialize;

/// The 97.5th percentile of Student's t, for 1 to 10 degrees of freedom.
const T_QUANTILES: [f64; 10] =
    [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228];
const NORMAL_QUANTILE: f64 = 1.959_964;

/// A mean over seeds, with its 95% confidence interval. One seed gives no interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// Infinite if too many requests were lost to give one.
    pub mean: f64,
    /// The lower bound.
    pub low: Option<f64>,
    /// The upper bound.
    pub high: Option<f64>,
}

impl Estimate {
    pub(crate) fn of(samples: impl Iterator<Item = f64> + Clone) -> Estimate {
        let count = samples.clone().count();
        let mean = samples.clone().sum::<f64>() / count as f64;
        let reach = (count > 1 && mean.is_finite()).then(|| {
            let variance = samples.map(|it| (it - mean).powi(2)).sum::<f64>() / (count - 1) as f64;
            t_quantile(count - 1) * (variance / count as f64).sqrt()
        });
        Estimate { mean, low: reach.map(|it| mean - it), high: reach.map(|it| mean + it) }
    }

    pub(crate) fn bounds(&self) -> Option<(f64, f64)> {
        self.low.zip(self.high)
    }
}

fn t_quantile(freedom: usize) -> f64 {
    // Past the table, Fisher's expansion is right to three digits.
    let (z, n) = (NORMAL_QUANTILE, freedom as f64);
    let first = (z.powi(3) + z) / 4.0;
    let second = (5.0 * z.powi(5) + 16.0 * z.powi(3) + 3.0 * z) / 96.0;
    T_QUANTILES.get(freedom - 1).copied().unwrap_or(z + first / n + second / (n * n))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_students() {
        let (low, high) = Estimate::of([1.0, 2.0, 3.0, 4.0, 5.0].into_iter()).bounds().unwrap();
        assert!((low - 1.037).abs() < 1e-3 && (high - 4.963).abs() < 1e-3, "{low} to {high}");
        assert!((t_quantile(11) - 2.201).abs() < 3e-3 && (t_quantile(30) - 2.042).abs() < 1e-3);
        assert_eq!(Estimate::of([7.0].into_iter()), Estimate { mean: 7.0, low: None, high: None });
    }
}
