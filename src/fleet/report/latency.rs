//! Distributions of durations, in memory that does not grow with the number of samples.

use fleetwarp_warp::{SimDuration, prefetch};
use hdrhistogram::Histogram;
use serde::{Serialize, Serializer};

use super::Statistic;

/// The exact mean and extremes of some durations, and their percentiles to within a bucket.
#[derive(Default)]
pub struct Latencies<B> {
    buckets: B,
    count: u64,
    sum: u128,
    /// Kept inverted, so that zero is the value for no samples.
    min_inverted: u64,
    max: u64,
}

/// Counts of microsecond values, by range.
pub trait Buckets: Default {
    fn add(&mut self, micros: u64, count: u64);

    /// Starts loading what [`Buckets::add`] will change.
    fn prefetch(&self, _micros: u64) {}

    /// The middle and the count of each bucket in use, ascending.
    fn counts(&self) -> impl Iterator<Item = (u64, u64)>;
}

impl<B: Buckets> Latencies<B> {
    #[inline]
    pub fn add(&mut self, duration: SimDuration, count: u64) {
        let micros = duration.micros();
        self.buckets.add(micros, count);
        self.count += count;
        self.sum += u128::from(micros) * u128::from(count);
        self.min_inverted = self.min_inverted.max(!micros);
        self.max = self.max.max(micros);
    }

    #[inline]
    pub fn add_some(&mut self, duration: Option<SimDuration>) {
        if let Some(duration) = duration {
            self.add(duration, 1);
        }
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    #[inline]
    pub fn prefetch(&self, duration: SimDuration) {
        self.buckets.prefetch(duration.micros());
    }

    pub fn merge(&mut self, other: &Self) {
        other.buckets.counts().for_each(|(middle, count)| self.buckets.add(middle, count));
        self.count += other.count;
        self.sum += other.sum;
        self.min_inverted = self.min_inverted.max(other.min_inverted);
        self.max = self.max.max(other.max);
    }

    /// Zero without samples, as are the percentiles.
    pub fn mean_ms(&self) -> f64 {
        self.sum as f64 / self.count.max(1) as f64 / 1e3
    }

    /// BLIS's rule, which is numpy's: interpolate at rank `percent / 100 * (count - 1)`.
    pub fn percentile_ms(&self, percent: f64) -> f64 {
        let Some(last) = self.count.checked_sub(1) else { return 0.0 };
        let rank = percent / 100.0 * last as f64;
        let (below, above) = (self.at(rank as u64), self.at((rank as u64 + 1).min(last)));
        (below + (above - below) * rank.fract()).round() / 1e3
    }

    /// `None` without samples, and for a percentile that is none.
    pub fn get(&self, statistic: Statistic) -> Option<f64> {
        match statistic {
            _ if self.count == 0 => None,
            Statistic::Mean => Some(self.mean_ms()),
            Statistic::Percentile(it) => {
                (0.0..=100.0).contains(&it).then(|| self.percentile_ms(it))
            }
        }
    }

    /// The mean and some percentiles, under keys that start with `name`.
    pub fn statistics(&self, name: &'static str, percents: &[f64]) -> Statistics {
        let percentiles =
            percents.iter().map(|&it| (Statistic::Percentile(it), self.percentile_ms(it)));
        let figures = [(Statistic::Mean, self.mean_ms())].into_iter().chain(percentiles);
        Statistics { name, figures: figures.collect() }
    }

    pub fn spread(&self) -> Spread {
        let [p50_ms, p95_ms, p99_ms] = [50.0, 95.0, 99.0].map(|it| self.percentile_ms(it));
        Spread { count: self.count, mean_ms: self.mean_ms(), p50_ms, p95_ms, p99_ms }
    }

    fn at(&self, rank: u64) -> f64 {
        let (min, mut seen) = (!self.min_inverted, 0);
        let bucket = self.buckets.counts().find(|&(_, count)| {
            seen += count;
            seen > rank
        });
        match bucket {
            _ if rank == 0 => min as f64,
            Some((middle, _)) if rank + 1 < self.count => middle.clamp(min, self.max) as f64,
            _ => self.max as f64,
        }
    }
}

/// Figures of one latency. Its JSON has keys such as `ttft_p99_ms`, to be flattened into an object.
pub struct Statistics {
    name: &'static str,
    figures: Vec<(Statistic, f64)>,
}

impl Statistics {
    pub fn get(&self, statistic: Statistic) -> Option<f64> {
        self.figures.iter().find(|(it, _)| *it == statistic).map(|(_, ms)| *ms)
    }
}

impl Serialize for Statistics {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.figures.iter().map(|(it, ms)| (it.key(self.name), ms)))
    }
}

/// Figures of one latency, as an object of their own.
#[derive(Clone, Copy, Serialize)]
pub struct Spread {
    pub count: u64,
    pub mean_ms: f64,
    pub p50_ms: f64,
    pub p95_ms: f64,
    pub p99_ms: f64,
}

/// Within 0.1%, for the whole fleet.
pub struct Fine(Histogram<u64>);

impl Default for Fine {
    fn default() -> Fine {
        Fine(Histogram::new(3).expect("three digits are within the histogram's range"))
    }
}

impl Buckets for Fine {
    #[inline]
    fn add(&mut self, micros: u64, count: u64) {
        // The histogram grows to hold anything up to half of the largest value.
        let micros = micros.min(u64::MAX >> 2);
        self.0.record_n(micros, count).expect("the histogram resizes itself");
    }

    fn counts(&self) -> impl Iterator<Item = (u64, u64)> {
        let buckets = self.0.iter_recorded();
        buckets.map(|it| (self.0.median_equivalent(it.value_iterated_to()), it.count_at_value()))
    }
}

/// Within 2%, for one instance.
pub type Coarse = Dense<5>;
/// Within 0.4%, for one slice of a run.
pub type Medium = Dense<7>;

/// A run has tens of thousands of these, so unlike an hdrhistogram it stores only the stretch of
/// buckets between its least and greatest value. Each doubling has 2^`BITS` buckets.
#[derive(Default)]
pub struct Dense<const BITS: u32> {
    first: usize,
    counts: Vec<u64>,
}

impl<const BITS: u32> Buckets for Dense<BITS> {
    #[inline]
    fn add(&mut self, micros: u64, count: u64) {
        let bucket = Self::bucket_of(micros);
        if bucket.wrapping_sub(self.first) >= self.counts.len() {
            self.widen(bucket);
        }
        self.counts[bucket - self.first] += count;
    }

    #[inline]
    fn prefetch(&self, micros: u64) {
        if let Some(count) = self.counts.get(Self::bucket_of(micros).wrapping_sub(self.first)) {
            prefetch(count);
        }
    }

    fn counts(&self) -> impl Iterator<Item = (u64, u64)> {
        (self.first..).zip(&self.counts).filter(|(_, count)| **count > 0).map(|(bucket, &count)| {
            let shift = (bucket >> BITS).saturating_sub(1);
            let lowest = ((bucket - (shift << BITS)) as u64) << shift;
            (lowest + (1 << shift) / 2, count)
        })
    }
}

impl<const BITS: u32> Dense<BITS> {
    #[inline]
    pub(super) fn bucket_of(micros: u64) -> usize {
        let shift = (micros | 1).ilog2().saturating_sub(BITS);
        ((shift as usize) << BITS) + (micros >> shift) as usize
    }

    #[cold]
    fn widen(&mut self, bucket: usize) {
        if self.counts.is_empty() {
            self.first = bucket;
        }
        let earlier = self.first.saturating_sub(bucket);
        self.counts.splice(..0, std::iter::repeat_n(0, earlier));
        self.first -= earlier;
        self.counts.resize(self.counts.len().max(bucket + 1 - self.first), 0);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Adds the samples to two histograms, merges them and compares with exact figures.
    fn check<B: Buckets>(mut samples: Vec<u64>, tolerance: f64) {
        let mut halves = [Latencies::<B>::default(), Latencies::default()];
        for (index, &micros) in samples.iter().enumerate() {
            halves[index % 2].add(SimDuration::from_micros(micros), 1);
        }
        let [mut all, other] = halves;
        all.merge(&other);
        samples.sort_unstable();
        assert_eq!(all.mean_ms(), samples.iter().sum::<u64>() as f64 / samples.len() as f64 / 1e3);
        for percent in [0.0, 50.0, 90.0, 99.0, 100.0] {
            let rank = percent / 100.0 * (samples.len() - 1) as f64;
            let (below, above) =
                (samples[rank as usize] as f64, samples[rank.ceil() as usize] as f64);
            let exact = below + (above - below) * rank.fract();
            let error = (all.percentile_ms(percent) * 1e3 - exact).abs();
            assert!(error <= exact * tolerance + 0.501, "p{percent} is {error} from {exact}");
        }
    }

    proptest! {
        #[test]
        fn percentiles_follow_the_rank_rule_within_their_precision(
            samples in prop::collection::vec((0..36u32, any::<u64>()).prop_map(|(bits, draw)| draw % (1 << bits)), 1..200),
        ) {
            check::<Fine>(samples.clone(), 0.001);
            check::<Medium>(samples.clone(), 0.004);
            check::<Coarse>(samples, 0.02);
        }
    }

    #[test]
    fn without_samples_every_figure_is_zero() {
        let none = Latencies::<Fine>::default();
        assert_eq!((none.mean_ms(), none.percentile_ms(99.0)), (0.0, 0.0));
    }
}
