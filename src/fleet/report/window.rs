//! The metrics file's own figures, over its measured window.
//!
//! They follow the benchmark tools' definitions, so that the two can be compared: the warm-up is
//! left out, time runs from the first arrival, and a request ends with its last token.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use fleetwarp_warp::SimTime;

use super::{Fine, Latencies, Measure, Report, Rows};
use crate::processes::{Outcome, RequestRecord};

/// The totals of the requests that are not warm-up. They are added in commit order.
#[derive(Default)]
pub struct Measured {
    /// These are of the completed ones.
    pub ttft: Latencies<Fine>,
    pub end_to_end: Latencies<Fine>,
    pub tpot: Latencies<Fine>,
    pub gateway_wait: Latencies<Fine>,
    output_tokens: u64,
    /// The sum and the number of the requests' decoding speeds, in tokens a second.
    pub speeds: (f64, u64),
    span: Option<Range<SimTime>>,
    /// When the last request of a warm-up phase ended.
    warmed: SimTime,
    pub cancelled: u64,
    pub overflowed: u64,
    pub failed: u64,
}

/// The measured window of a run that has ended.
pub struct Window<'a> {
    pub span: Range<SimTime>,
    pub requests: &'a Measured,
    /// With those that the requests which an edge cut made inside it.
    pub output_tokens: u64,
    pub cache_hit_rate: f64,
}

impl Measured {
    pub fn add(&mut self, request: &RequestRecord, measure: &Measure) {
        if measure.groups(request).is_warmup {
            self.warmed = self.warmed.max(request.end);
        }
        if measure.is_warmup(request) {
            return;
        }
        match request.outcome {
            outcome if outcome.is_unfinished() => self.cancelled += 1,
            // A benchmark's only deadline is the end of its grace period.
            Outcome::TimedOut if measure.benchmark.is_some() => self.cancelled += 1,
            Outcome::Completed | Outcome::LengthCapped => self.add_completed(request),
            Outcome::DroppedUnservable => self.overflowed += 1,
            _ => self.failed += 1,
        }
    }

    fn add_completed(&mut self, request: &RequestRecord) {
        self.ttft.add_some(request.ttft());
        self.end_to_end.add_some(request.ttft().map(|ttft| ttft + request.decode));
        self.tpot.add_some(request.tpot());
        self.gateway_wait.add(request.gateway_wait, 1);
        self.output_tokens += u64::from(request.output_tokens);
        if request.output_tokens > 1 && request.decode.micros() > 0 {
            self.speeds.0 +=
                f64::from(request.output_tokens - 1) * 1e6 / request.decode.micros() as f64;
            self.speeds.1 += 1;
        }
        let span = self.span.get_or_insert(request.arrival..request.end);
        *span = span.start.min(request.arrival)..span.end.max(request.end);
    }
}

impl Rows {
    /// A benchmark's runs from the end of its warm-up for its duration, and on to the last reply
    /// within its grace period.
    pub fn window(&self, report: &Report) -> Window<'_> {
        let (requests, measure) = (&*self.measured, &report.measure);
        let cut = report.totals.cut_requests.iter().filter(|(it, _)| !measure.groups(it).is_warmup);
        let spans = cut.clone().map(|(it, _)| it.arrival.max(measure.start)..it.end);
        let spans = spans.chain(requests.span.clone());
        let mut span =
            spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
        if let Some(benchmark) = &measure.benchmark {
            let end = (requests.warmed + benchmark.duration).min(measure.horizon).max(span.end);
            span = requests.warmed.max(measure.start).min(end)..end;
        }
        let cut_tokens: u64 = cut.map(|(_, work)| work.output_tokens).sum();
        let output_tokens = requests.output_tokens + cut_tokens;
        Window { span, requests, output_tokens, cache_hit_rate: report.totals.measured_hit_rate() }
    }
}

/// Counts the requests at engines during a window. It is shown them in order of arrival.
pub struct InFlight {
    window: Range<SimTime>,
    /// The dispatches (+1) and the ends (-1) that are not before the last arrival.
    changes: BinaryHeap<Reverse<(SimTime, i64)>>,
    count: i64,
    most: i64,
    total_us: u128,
}

impl InFlight {
    pub fn new(window: Range<SimTime>) -> InFlight {
        InFlight { window, changes: BinaryHeap::new(), count: 0, most: 0, total_us: 0 }
    }

    pub fn add(&mut self, request: &RequestRecord) {
        self.advance(request.arrival);
        let start = (request.arrival + request.gateway_wait).max(self.window.start);
        let end = request.end.min(self.window.end);
        if start < end {
            self.total_us += u128::from((end - start).micros());
            self.changes.extend([Reverse((start, 1)), Reverse((end, -1))]);
        }
    }

    /// The mean count and the highest, once it has been shown every request.
    pub fn finish(&mut self) -> (f64, i64) {
        self.advance(SimTime::NEVER);
        let window_us = (self.window.end - self.window.start).micros().max(1);
        (self.total_us as f64 / window_us as f64, self.most)
    }

    fn advance(&mut self, now: SimTime) {
        while let Some(&Reverse((_, change))) = self.changes.peek().filter(|next| next.0.0 < now) {
            self.changes.pop();
            self.count += change;
            self.most = self.most.max(self.count);
        }
    }
}
