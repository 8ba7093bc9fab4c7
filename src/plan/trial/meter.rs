//! Measures a run against one target. A lost request is a miss, whatever the target.

use super::target::{Latency, Measure, Target};
use crate::cluster::{Outcome, RequestRecord};
use crate::report::{Fate, Fine, Latencies, Results};
use crate::run::Run;
use crate::warp::SimDuration;

/// A mean has no room for misses, yet one stray request should not condemn a fleet.
const LOSS_ALLOWED_IN_A_MEAN: f64 = 0.001;

pub struct Meter<'a> {
    target: &'a Target,
    run: &'a Run,
    /// By client: whether its requests count.
    counts: Vec<bool>,
    latencies: Latencies<Fine>,
    total_ms: f64,
    requests: u64,
    lost: u64,
    /// Including the lost.
    misses: u64,
}

impl<'a> Meter<'a> {
    pub fn new(target: &'a Target, run: &'a Run) -> Meter<'a> {
        let is_judged = |class| target.latency().is_some() || run.measure().has_target(class);
        let counts =
            run.clients().iter().map(|it| target.covers(it) && is_judged(it.class())).collect();
        let latencies = Latencies::default();
        Meter { target, run, counts, latencies, total_ms: 0.0, requests: 0, lost: 0, misses: 0 }
    }

    pub fn add(&mut self, request: &RequestRecord, fate: Fate) {
        let has_no_gap = self.target.is_between_tokens() && request.planned_tokens < 2;
        if !self.counts[request.client as usize] || (has_no_gap && fate != Fate::Lost) {
            return;
        }
        self.requests += 1;
        if fate == Fate::Lost {
            self.lost += 1;
            self.misses += 1;
        } else if let Some(latency) = self.target.latency() {
            if let Some(duration) = duration(latency, request) {
                let ms = duration.micros() as f64 / 1e3;
                self.latencies.add(duration, 1);
                self.total_ms += ms;
                self.misses += u64::from(ms > self.target.limit);
            }
        } else {
            // A request that is still open is judged on what it has shown so far.
            let so_far = RequestRecord { outcome: Outcome::Completed, ..*request };
            self.misses += u64::from(self.run.measure().is_good(&so_far) != Some(true));
        }
    }

    pub fn requests(&self) -> u64 {
        self.requests
    }

    /// Whether the target is missed even if the rest of `most` requests take no time at all.
    pub fn is_hopeless(&self, most: f64) -> bool {
        match self.target.allowance() {
            Some(allowance) => self.misses as f64 > allowance * most + 1.0,
            None => {
                self.total_ms > self.target.limit * most
                    || self.lost as f64 > LOSS_ALLOWED_IN_A_MEAN * most
            }
        }
    }

    /// Infinite if the lost requests alone miss the target.
    pub fn figure(&self, results: &Results) -> f64 {
        let share = |count: u64| count as f64 / self.requests.max(1) as f64;
        let is_itl = self.target.latency() == Some(Latency::Itl);
        let latencies = if is_itl { results.totals.token_gaps() } else { &self.latencies };
        let served = 1.0 - share(self.lost);
        match self.target.measure {
            Measure::Attainment => 100.0 * (1.0 - share(self.misses)),
            Measure::Mean(_) if share(self.lost) <= LOSS_ALLOWED_IN_A_MEAN => latencies.mean_ms(),
            Measure::Percentile(_, percent) if percent <= 100.0 * served => {
                latencies.percentile_ms((percent / served).min(100.0))
            }
            Measure::Mean(_) | Measure::Percentile(..) => f64::INFINITY,
        }
    }
}

/// A request that is still open counts with the time that it has taken so far.
fn duration(latency: Latency, request: &RequestRecord) -> Option<SimDuration> {
    let so_far = request.end - request.arrival;
    match latency {
        Latency::Ttft => Some(request.ttft().unwrap_or(so_far)),
        Latency::EndToEnd => Some(so_far),
        Latency::Tpot if request.outcome.is_completed() && request.output_tokens > 1 => {
            let gaps = f64::from(request.output_tokens - 1);
            Some(SimDuration::from_micros_f64(request.decode.micros() as f64 / gaps))
        }
        Latency::Tpot | Latency::Itl => None,
    }
}
