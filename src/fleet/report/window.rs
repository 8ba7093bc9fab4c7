//! The metrics file's own figures, over its measured window.
//!
//! They follow the benchmark tools' definitions, so that the two can be compared: the warm-up is
//! left out, time runs from the first arrival, and a request ends with its last token.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use serde::Serialize;

use super::latency::{Fine, Latencies};
use super::measure::mean_itl;
use super::metrics::{Metrics, RequestLatencies, per_second};
use super::throughput::Work;
use super::{Measure, Results};
use crate::fleet::processes::{Outcome, RequestRecord};
use crate::formats::agentic::AgenticSpec;
use crate::warp::SimTime;

/// The totals of the requests that are not warm-up. They are added in commit order.
#[derive(Default)]
pub struct Measured {
    /// These are of the completed ones.
    ttft: Latencies<Fine>,
    end_to_end: Latencies<Fine>,
    request_itl: Latencies<Fine>,
    gateway_wait: Latencies<Fine>,
    output_tokens: u64,
    /// The sum and the number of the requests' decoding speeds, in tokens a second.
    speeds: (f64, u64),
    span: Option<Range<SimTime>>,
    /// When the last request of a warm-up phase ended.
    warmed: SimTime,
    cancelled: u64,
    overflowed: u64,
    failed: u64,
}

#[derive(Serialize)]
pub struct WindowMetrics {
    percentile_method: &'static str,
    ttft_p50_ms: f64,
    e2e_p50_ms: f64,
    request_itl_mean_ms: f64,
    request_itl_p50_ms: f64,
    request_itl_p90_ms: f64,
    request_itl_p99_ms: f64,
    interactivity_p50: f64,
    interactivity_p90: f64,
    output_tok_per_user_mean: f64,
    step_interval_mean_ms: f64,
    step_interval_p90_ms: f64,
    step_interval_p99_ms: f64,
    output_throughput_tok_s: f64,
    measured_window_s: f64,
    measured_window_source: &'static str,
    measured_completed_requests: u64,
    cancelled_requests: u64,
    context_overflow_requests: u64,
    failed_requests: u64,
    gateway_queue_delay_mean_ms: f64,
    gateway_queue_delay_p90_ms: f64,
    kv_capacity_tokens_per_replica: u64,
    whole_run: WholeRun,
    #[serde(skip_serializing_if = "Option::is_none")]
    agentic: Option<serde_json::Value>,
}

/// What stdout has for the keys that the file redefines.
#[derive(Serialize)]
struct WholeRun {
    #[serde(flatten)]
    latencies: RequestLatencies,
    cache_hit_rate: Option<f64>,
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
            Outcome::StillQueued | Outcome::StillRunning | Outcome::GatewayQueued => {
                self.cancelled += 1
            }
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
        self.request_itl.add_some(mean_itl(request));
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

    /// A benchmark's runs from the end of its warm-up for its duration, and on to the last reply
    /// within its grace period.
    pub fn window(&self, results: &Results) -> Range<SimTime> {
        let start = results.measure.start;
        let cut = cut_requests(results).map(|(it, _)| it.arrival.max(start)..it.end);
        let spans = self.span.clone().into_iter().chain(cut);
        let span = spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
        let Some(benchmark) = &results.measure.benchmark else { return span };
        let end = (self.warmed + benchmark.duration).min(results.horizon).max(span.end);
        self.warmed.max(results.measure.start).min(end)..end
    }

    /// The cluster's figures, with the window's latencies and hit rate.
    pub(super) fn cluster_metrics(&self, results: &Results) -> Metrics {
        Metrics {
            latencies: RequestLatencies::of(&self.end_to_end, &self.ttft),
            cache_hit_rate: Some(results.totals.measured_hit_rate()),
            ..results.cluster_metrics()
        }
    }

    pub fn metrics(&self, results: &Results) -> WindowMetrics {
        let (whole, window) = (results.cluster_metrics(), self.window(results));
        let seconds = (window.end - window.start).micros() as f64 / 1e6;
        let [p50, p90, p99] =
            [50.0, 90.0, 99.0].map(|percent| self.request_itl.percentile_ms(percent));
        let benchmark = results.measure.benchmark.as_ref();
        let cut_tokens: u64 = cut_requests(results).map(|(_, work)| work.output_tokens).sum();
        let capacities = results.deployment.pools.iter().map(|pool| pool.kv_capacity_tokens);
        WindowMetrics {
            percentile_method: "numpy_linear",
            ttft_p50_ms: self.ttft.percentile_ms(50.0),
            e2e_p50_ms: self.end_to_end.percentile_ms(50.0),
            request_itl_mean_ms: self.request_itl.mean_ms(),
            request_itl_p50_ms: p50,
            request_itl_p90_ms: p90,
            request_itl_p99_ms: p99,
            interactivity_p50: per_second(1_000, p50),
            interactivity_p90: per_second(1_000, p90),
            output_tok_per_user_mean: self.speeds.0 / self.speeds.1.max(1) as f64,
            step_interval_mean_ms: whole.itl_mean_ms,
            step_interval_p90_ms: whole.itl_p90_ms,
            step_interval_p99_ms: whole.itl_p99_ms,
            output_throughput_tok_s: per_second(self.output_tokens + cut_tokens, seconds),
            measured_window_s: seconds,
            measured_window_source: if benchmark.is_some() { "explicit" } else { "derived" },
            measured_completed_requests: self.gateway_wait.count(),
            cancelled_requests: self.cancelled,
            context_overflow_requests: self.overflowed,
            failed_requests: self.failed,
            gateway_queue_delay_mean_ms: self.gateway_wait.mean_ms(),
            gateway_queue_delay_p90_ms: self.gateway_wait.percentile_ms(90.0),
            kv_capacity_tokens_per_replica: capacities.min().unwrap_or(0),
            whole_run: WholeRun {
                latencies: whole.latencies,
                cache_hit_rate: whole.cache_hit_rate,
            },
            agentic: benchmark.map(AgenticSpec::provenance),
        }
    }
}

/// The requests outside a warm-up phase that `--warmup` or the horizon cut, with their work inside.
fn cut_requests(results: &Results) -> impl Iterator<Item = &(RequestRecord, Work)> {
    results.totals.cut_requests.iter().filter(|(it, _)| !results.measure.groups(it).is_warmup)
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

#[derive(Serialize)]
pub struct InFlightMetrics {
    in_flight_requests_mean: f64,
    in_flight_requests_max: i64,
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

    pub fn metrics(&mut self) -> InFlightMetrics {
        self.advance(SimTime::NEVER);
        let window_us = (self.window.end - self.window.start).micros().max(1);
        let in_flight_requests_mean = self.total_us as f64 / window_us as f64;
        InFlightMetrics { in_flight_requests_mean, in_flight_requests_max: self.most }
    }

    fn advance(&mut self, now: SimTime) {
        while let Some(&Reverse((_, change))) = self.changes.peek().filter(|next| next.0.0 < now) {
            self.changes.pop();
            self.count += change;
            self.most = self.most.max(self.count);
        }
    }
}
