//! Measures a run against one target. A lost request is a miss, whatever the target.

use std::ops::Range;

use fleetwarp_fleet::processes::{Outcome, RequestRecord};
use fleetwarp_fleet::report::{Fate, Fine, Latency, Report};
use fleetwarp_fleet::run::Run;
use fleetwarp_warp::{SimDuration, SimTime};

use super::sample::{LOSS_ALLOWED_IN_A_MEAN, Reading, Sample};
use super::target::Target;
use super::worst_window::Slices;

pub struct Meter<'a> {
    target: &'a Target,
    run: &'a Run,
    /// By client: whether its requests count.
    counts: Vec<bool>,
    whole: Sample<Fine>,
    /// Present if the target must hold in every window.
    slices: Option<Slices>,
}

impl<'a> Meter<'a> {
    pub fn new(target: &'a Target, run: &'a Run, window: Option<SimDuration>) -> Meter<'a> {
        let is_judged = |class| target.latency().is_some() || run.measure.has_target(class);
        let counts =
            run.clients().iter().map(|it| target.covers(it) && is_judged(it.class())).collect();
        Meter { target, run, counts, whole: Sample::default(), slices: window.map(Slices::new) }
    }

    pub fn add(&mut self, request: &RequestRecord, fate: Fate) {
        let has_no_gap = self.target.is_between_tokens() && request.planned_tokens < 2;
        if !self.counts[request.client as usize] || (has_no_gap && fate != Fate::Lost) {
            return;
        }
        let reading = self.read(request, fate == Fate::Lost);
        self.whole.add(reading);
        if let Some(slices) = &mut self.slices {
            slices.at(request.arrival).add(reading);
        }
    }

    fn read(&self, request: &RequestRecord, is_lost: bool) -> Reading {
        let (latency, is_miss) = match self.target.latency() {
            _ if is_lost => (None, true),
            Some(latency) => {
                let taken = duration(latency, request);
                (taken, taken.is_some_and(|it| it.micros() as f64 / 1e3 > self.target.limit))
            }
            None => {
                // A request that is still open is judged on what it has shown so far.
                let so_far = RequestRecord { outcome: Outcome::Completed, ..*request };
                (None, self.run.measure.is_good(&so_far) != Some(true))
            }
        };
        Reading { latency, is_lost, is_miss }
    }

    pub fn requests(&self) -> u64 {
        self.whole.requests
    }

    /// Whether it is about all gaps between tokens, which the results have and no request does.
    pub fn reads_gaps(&self) -> bool {
        self.target.latency() == Some(Latency::Itl)
    }

    /// Whether the target is missed even if the rest of `most` requests take no time at all.
    pub fn is_hopeless(&self, most: f64) -> bool {
        let Sample { latencies, lost, misses, .. } = &self.whole;
        match self.target.allowance() {
            Some(allowance) => *misses as f64 > allowance * most + 1.0,
            None => {
                latencies.mean_ms() * latencies.count() as f64 > self.target.limit * most
                    || *lost as f64 > LOSS_ALLOWED_IN_A_MEAN * most
            }
        }
    }

    /// The figure of the whole run, or of a window that is worse, with that window's times.
    pub fn figure(&mut self, report: &Report) -> (f64, Option<Range<SimTime>>) {
        let (target, reads_gaps) = (self.target, self.reads_gaps());
        let latencies =
            if reads_gaps { report.latencies(Latency::Itl) } else { &self.whole.latencies };
        let whole = self.whole.figure(target, latencies);
        let worst = self.slices.take().and_then(|mut slices| {
            if reads_gaps {
                slices.add_gaps(&report.totals.gap_slices);
            }
            slices.worst(target)
        });
        let worse = worst.filter(|(figure, _)| target.margin(*figure) < target.margin(whole));
        worse.map_or((whole, None), |(figure, times)| (figure, Some(times)))
    }
}

/// A request that is still open counts with the time that it has taken so far.
fn duration(latency: Latency, request: &RequestRecord) -> Option<SimDuration> {
    let so_far = request.end - request.arrival;
    match latency {
        Latency::Ttft => Some(request.ttft().unwrap_or(so_far)),
        Latency::EndToEnd => Some(so_far),
        Latency::Tpot => request.tpot(),
        Latency::Itl => None,
    }
}
