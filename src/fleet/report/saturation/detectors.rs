//! BLIS's four rules, each of which judges the run so far after every event.

use std::io;

use serde::{Serialize, Serializer};
use smallvec::{SmallVec, smallvec};

use super::events::{Events, LatencySum, Seen};
use super::{Detector, SaturationSpec};

/// With this many samples a verdict has full confidence, and a trend in latency counts.
const ENOUGH: u64 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Level {
    Stable,
    Backlogged,
    Overloaded,
}

#[derive(Serialize)]
pub struct Verdict {
    pub level: Level,
    score: f64,
    confidence: f64,
    #[serde(serialize_with = "as_map")]
    signals: Signals,
}

/// In order of name.
type Signals = SmallVec<[(&'static str, f64); 9]>;

pub trait Judge {
    fn judge(&mut self, seen: &Seen, spec: &SaturationSpec) -> io::Result<Verdict>;
}

pub fn judge_for(detector: Detector, events: &Events) -> Box<dyn Judge> {
    match detector {
        Detector::Composite => Box::new(Composite([(); 4].map(|()| events.latency_sum()))),
        Detector::Threshold => Box::new(Threshold),
        Detector::BacklogDrift => Box::<BacklogDrift>::default(),
        Detector::PeakRate => Box::<PeakRate>::default(),
    }
}

impl Level {
    pub const ALL: [Level; 3] = [Level::Stable, Level::Backlogged, Level::Overloaded];

    pub fn name(self) -> &'static str {
        ["STABLE", "BACKLOGGED", "OVERLOADED"][self as usize]
    }

    fn of(is_saturated: bool, is_overloaded: bool) -> Level {
        Level::ALL[usize::from(is_saturated) + usize::from(is_saturated && is_overloaded)]
    }
}

/// Completions that fall behind arrivals, or latency that rises. It holds the sums up to the end
/// of each of the first three quarters, and of the first half.
struct Composite([LatencySum; 4]);

impl Judge for Composite {
    fn judge(&mut self, seen: &Seen, spec: &SaturationSpec) -> io::Result<Verdict> {
        let (count, total) = (seen.completions, seen.latency_us);
        let (quarter, half) = (count / 4, count / 2);
        let mut sums = [0; 4];
        for (index, end) in [quarter, 2 * quarter, 3 * quarter, half].into_iter().enumerate() {
            sums[index] = self.0[index].of_first(end)?;
        }
        let mean = |sum: u128, count: u64| sum as f64 / count as f64;
        let (earlier, later) = (mean(sums[3], half), mean(total - sums[3], count - half));
        let raw_trend = if earlier > 0.0 { (later / earlier - 1.0).max(0.0) } else { 0.0 };
        let quarters =
            [sums[0], sums[1] - sums[0], sums[2] - sums[1]].map(|sum| mean(sum, quarter));
        let rises = count >= ENOUGH
            && quarters.is_sorted_by(|one, next| one < next)
            && quarters[2] < mean(total - sums[2], count - 3 * quarter);
        let trend = if rises { raw_trend.min(1.0) } else { 0.0 };
        let deficit = 1.0 - count as f64 / seen.arrivals as f64;
        let (score, floor) = (deficit.max(trend), spec.sensitivity * seen.noise_floor());
        let signals = smallvec![
            ("latency_trend", trend),
            ("latency_trend_raw", raw_trend.min(1.0)),
            ("noise_floor", floor),
            ("quartile_monotone", f64::from(rises)),
            ("rate_deficit", deficit),
        ];
        let level = Level::of(score >= floor, trend > floor);
        Ok(Verdict { level, score, confidence: confidence(seen.arrivals), signals })
    }
}

/// The mean end-to-end time against a limit.
struct Threshold;

impl Judge for Threshold {
    fn judge(&mut self, seen: &Seen, spec: &SaturationSpec) -> io::Result<Verdict> {
        let (count, limit_ms) = (seen.completions as f64, spec.threshold_ms);
        let mean_ms = seen.latency_us as f64 / 1e3 / count.max(1.0);
        let (level, score) = match mean_ms < limit_ms {
            true => (Level::Stable, mean_ms / (2.0 * limit_ms)),
            false => {
                (Level::Overloaded, 0.75 + ((mean_ms - limit_ms) / (4.0 * limit_ms)).min(0.25))
            }
        };
        let signals = [("mean_e2e", mean_ms), ("threshold", limit_ms)];
        let signals = signals.into_iter().filter(|_| count > 0.0).collect();
        Ok(Verdict { level, score, confidence: 1.0 - 1.0 / (count + 1.0).sqrt(), signals })
    }
}

/// The least-squares slope of the requests in flight at the end of each bucket of time.
#[derive(Default)]
struct BacklogDrift {
    first_bucket: Option<u64>,
    /// The bucket of the last event, counted from the first, and the backlog then.
    bucket: u64,
    backlog: u64,
    /// Over the buckets before it: the sum of the backlogs, and of each times its bucket.
    sum: i128,
    weighted_sum: i128,
}

impl Judge for BacklogDrift {
    fn judge(&mut self, seen: &Seen, spec: &SaturationSpec) -> io::Result<Verdict> {
        let bucket = seen.time_us / spec.bucket.micros();
        let bucket = bucket - *self.first_bucket.get_or_insert(bucket);
        // The buckets that have closed since the last event all ended with its backlog.
        let (from, to, held) =
            (i128::from(self.bucket), i128::from(bucket), i128::from(self.backlog));
        self.sum += held * (to - from);
        self.weighted_sum += held * ((to - from) * (from + to - 1) / 2);
        (self.bucket, self.backlog) = (bucket, seen.in_flight());

        let (backlog, buckets) = (i128::from(self.backlog), (to + 1) as f64);
        let covariance = 2 * (self.weighted_sum + backlog * to) - to * (self.sum + backlog);
        let variance = buckets * (buckets * buckets - 1.0) / 6.0;
        let slope = if bucket > 0 { covariance as f64 / variance } else { 0.0 };
        // A steady backlog wanders by about its square root, which tilts the line by chance.
        let mean = (self.sum + backlog) as f64 / buckets;
        let chance = if bucket > 0 { 3.0 * (2.0 * mean / variance).sqrt() } else { 0.0 };
        let [floor, limit] = [1.0, spec.slope_k].map(|k| chance.max(k * seen.noise_floor()));
        let signals = smallvec![
            ("arrivals", seen.arrivals as f64),
            ("completions", seen.completions as f64),
            ("in_flight", seen.in_flight() as f64),
            ("noise_floor", seen.noise_floor()),
            ("running_slope", slope),
        ];
        let (level, score) =
            (Level::of(slope > floor, slope > limit), (slope / limit).clamp(0.0, 1.0));
        Ok(Verdict { level, score, confidence: confidence(seen.arrivals), signals })
    }
}

/// The highest backlog so far over the time so far, which falls to 0 in a fleet that keeps up.
#[derive(Default)]
struct PeakRate {
    first_us: Option<u64>,
    peak: u64,
    consecutive: u64,
}

impl Judge for PeakRate {
    fn judge(&mut self, seen: &Seen, spec: &SaturationSpec) -> io::Result<Verdict> {
        let (rule, observations) = (spec.peak_rate, seen.arrivals + seen.completions);
        let elapsed_us = seen.time_us - *self.first_us.get_or_insert(seen.time_us);
        let elapsed_s = elapsed_us as f64 / 1e6;
        self.peak = self.peak.max(seen.in_flight());
        let rate = if elapsed_us > 0 { self.peak as f64 / elapsed_s } else { 0.0 };
        let is_ready = observations >= rule.min_observations && elapsed_us >= rule.warmup_us.max(1);
        self.consecutive = if is_ready && rate > rule.threshold { self.consecutive + 1 } else { 0 };
        let limit = rule.overload_multiple * rule.threshold;
        let mut signals: Signals = smallvec![
            ("consecutive", self.consecutive as f64),
            ("elapsed_sec", elapsed_s),
            ("in_flight", seen.in_flight() as f64),
            ("observations", observations as f64),
            ("overload_multiple", rule.overload_multiple),
            ("peak_backlog", self.peak as f64),
            ("peak_rate", rate),
            ("threshold", rule.threshold),
        ];
        signals.extend((rule.warmup_us > 0).then_some(("warmup_us", rule.warmup_us as f64)));
        let (score, confidence) = match is_ready {
            true => ((rate / limit).min(1.0), confidence(observations)),
            false => (0.0, 0.0),
        };
        let level = Level::of(self.consecutive >= rule.consecutive_k, rate > limit);
        Ok(Verdict { level, score, confidence, signals })
    }
}

fn confidence(samples: u64) -> f64 {
    (samples as f64 / ENOUGH as f64).min(1.0)
}

fn as_map<S: Serializer>(signals: &Signals, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(signals.iter().copied())
}
