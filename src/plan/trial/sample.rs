//! Some of a run's requests, as one target sees them.

use fleetwarp_fleet::report::{Buckets, Latencies, Losses, Metric, Statistic};
use fleetwarp_warp::SimDuration;

use super::target::Target;

/// A mean has no room for misses, yet one stray request should not condemn a fleet.
pub const LOSS_ALLOWED_IN_A_MEAN: f64 = 0.001;
/// A low percentile says that many requests may be slow, and not that they may be lost.
const LOSS_ALLOWED_IN_A_PERCENTILE: f64 = 0.01;

#[derive(Default)]
pub struct Sample<B> {
    pub latencies: Latencies<B>,
    pub requests: u64,
    pub lost: u64,
    /// Including the lost.
    pub misses: u64,
}

/// What one request adds to a sample.
#[derive(Clone, Copy)]
pub struct Reading {
    pub latency: Option<SimDuration>,
    pub is_lost: bool,
    pub is_miss: bool,
}

impl<B: Buckets> Sample<B> {
    pub fn add(&mut self, reading: Reading) {
        self.latencies.add_some(reading.latency);
        self.requests += 1;
        self.lost += u64::from(reading.is_lost);
        self.misses += u64::from(reading.is_miss);
    }

    pub fn merge(&mut self, other: &Self) {
        self.latencies.merge(&other.latencies);
        self.requests += other.requests;
        self.lost += other.lost;
        self.misses += other.misses;
    }

    /// Infinite if the lost requests alone miss the target. `latencies` are the served ones'.
    pub fn figure(&self, target: &Target, latencies: &Latencies<B>) -> f64 {
        let lost = Losses { requests: self.requests, lost: self.lost }.per(1.0);
        let served = 1.0 - lost;
        let Metric::Latency(_, statistic) = target.metric else {
            return 100.0 * (1.0 - self.misses as f64 / self.requests.max(1) as f64);
        };
        match statistic {
            Statistic::Mean if lost <= LOSS_ALLOWED_IN_A_MEAN => latencies.mean_ms(),
            Statistic::Percentile(percent)
                if percent <= 100.0 * served && lost <= LOSS_ALLOWED_IN_A_PERCENTILE =>
            {
                latencies.percentile_ms((percent / served).min(100.0))
            }
            _ => f64::INFINITY,
        }
    }
}
