//! A run's requests by interval of time, in memory that does not grow with the run's length.

use fleetwarp_warp::{OutsideError, SimDuration, SimTime};

use super::latency::{Coarse, Latencies};
use crate::processes::RequestRecord;

const MAX_INTERVALS: u64 = 256;
const FIRST_WIDTH_US: u64 = 1_000;
/// A wait that has grown by less is no sign of overload.
const LEAST_ADDED_WAIT_MS: f64 = 1_000.0;

/// Equal intervals from time 0. Their width doubles whenever the run outgrows them.
pub struct Intervals {
    width_us: u64,
    horizon: SimTime,
    intervals: Vec<Interval>,
}

#[derive(Default)]
pub struct Interval {
    pub arrivals: u64,
    pub completions: u64,
    /// Requests that ended without completing.
    pub losses: u64,
    /// Of the requests that arrived in it. One that is still waiting counts with its wait so far.
    pub ttft: Latencies<Coarse>,
}

/// How a request stands when the run is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Completed,
    /// Rejected, timed out, failed or stuck for ever.
    Lost,
    /// Cut off by the horizon.
    Open,
}

impl Fate {
    pub fn of(request: &RequestRecord, horizon: SimTime) -> Fate {
        if request.outcome.is_completed() {
            Fate::Completed
        } else if horizon != SimTime::NEVER && request.end >= horizon {
            Fate::Open
        } else {
            Fate::Lost
        }
    }
}

/// How many of some requests were lost.
#[derive(Clone, Copy, Debug, Default)]
pub struct Losses {
    pub requests: u64,
    pub lost: u64,
}

impl Losses {
    #[inline]
    pub fn add(&mut self, fate: Fate) {
        self.merge(Losses { requests: 1, lost: u64::from(fate == Fate::Lost) });
    }

    #[inline]
    pub fn merge(&mut self, other: Losses) {
        self.requests += other.requests;
        self.lost += other.lost;
    }

    /// The lost in every so many `requests`: 1 gives a share, and 100 a percentage.
    pub fn per(self, requests: f64) -> f64 {
        requests * self.lost as f64 / self.requests.max(1) as f64
    }
}

impl Intervals {
    pub fn new(horizon: SimTime) -> Intervals {
        Intervals { width_us: FIRST_WIDTH_US, horizon, intervals: Vec::new() }
    }

    pub fn add(&mut self, request: &RequestRecord) {
        let fate = Fate::of(request, self.horizon);
        let so_far = (fate == Fate::Open).then(|| self.horizon - request.arrival);
        let interval = self.at(request.arrival);
        interval.arrivals += 1;
        if let Some(ttft) = request.ttft().or(so_far) {
            interval.ttft.add(ttft, 1);
        }
        match fate {
            Fate::Completed => self.at(request.end).completions += 1,
            Fate::Lost if request.end != SimTime::NEVER => self.at(request.end).losses += 1,
            Fate::Lost | Fate::Open => {}
        }
    }

    /// Adds each request that it is shown, and never stops the run.
    pub fn visitor(&mut self) -> impl FnMut(&RequestRecord) -> Result<(), OutsideError> + Send {
        |request| {
            self.add(request);
            Ok(())
        }
    }

    pub fn width(&self) -> SimDuration {
        SimDuration::from_micros(self.width_us)
    }

    /// Each interval that the horizon does not cut short, with the time of its end.
    pub fn iter(&self) -> impl Iterator<Item = (SimTime, &Interval)> {
        let ends = (1..).map(|count| SimTime::from_micros(self.width_us.saturating_mul(count)));
        ends.zip(&self.intervals).take_while(|(end, _)| *end <= self.horizon)
    }

    /// The requests in flight at the end of each interval.
    pub fn in_flight(&self) -> impl Iterator<Item = (SimTime, u64)> {
        self.iter().scan(0, |open, (end, interval)| {
            *open = *open + interval.arrivals - interval.completions - interval.losses;
            Some((end, *open))
        })
    }

    /// For traffic whose rate may change, where more requests in flight prove nothing: whether the
    /// wait for a first token grew through every quarter of the arrivals, and more than doubled.
    pub fn waits_keep_growing(&self) -> bool {
        let waits = self.iter().map(|(_, interval)| interval.ttft.mean_ms());
        let waits: Vec<f64> = waits.filter(|wait| *wait > 0.0).collect();
        let quarters = [0, 1, 2, 3].map(|index| {
            let quarter = &waits[index * waits.len() / 4..(index + 1) * waits.len() / 4];
            quarter.iter().sum::<f64>() / quarter.len().max(1) as f64
        });
        let has_grown = quarters[3] > 2.0 * quarters[0] + LEAST_ADDED_WAIT_MS;
        waits.len() >= 4 && quarters.is_sorted() && has_grown
    }

    /// Merges neighbours until there are at most `count` intervals.
    pub fn coarsen_to(&mut self, count: usize) {
        while self.intervals.len() > count.max(1) {
            self.double_width();
        }
    }

    fn at(&mut self, time: SimTime) -> &mut Interval {
        while time.micros() / self.width_us >= MAX_INTERVALS {
            self.double_width();
        }
        let index = (time.micros() / self.width_us) as usize;
        if index >= self.intervals.len() {
            self.intervals.resize_with(index + 1, Interval::default);
        }
        &mut self.intervals[index]
    }

    fn double_width(&mut self) {
        self.width_us *= 2;
        self.intervals = self.intervals.chunks(2).map(Interval::sum).collect();
    }
}

impl Interval {
    fn sum(parts: &[Interval]) -> Interval {
        let mut sum = Interval::default();
        for part in parts {
            sum.arrivals += part.arrivals;
            sum.completions += part.completions;
            sum.losses += part.losses;
            sum.ttft.merge(&part.ttft);
        }
        sum
    }
}
