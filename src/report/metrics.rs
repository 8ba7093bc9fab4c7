//! The figures of a run, under BLIS's keys and in BLIS's order.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Results;
use super::breakdown::Goodput;
use super::engines::AdapterMetrics;
use super::latency::{Buckets, Latencies};
use super::totals::{Counts, Timings};
use crate::cluster::Outcome;
use crate::warp::SimTime;

/// The figures of the cluster or of one instance.
#[derive(Serialize)]
pub(super) struct Metrics {
    pub instance_id: String,
    pub completed_requests: u64,
    pub still_queued: u64,
    pub still_running: u64,
    pub injected_requests: u64,
    pub total_input_tokens: u64,
    pub total_output_tokens: u64,
    pub vllm_estimated_duration_s: f64,
    pub responses_per_sec: f64,
    pub tokens_per_sec: f64,
    #[serde(flatten)]
    pub latencies: RequestLatencies,
    pub itl_mean_ms: f64,
    pub itl_p90_ms: f64,
    pub itl_p95_ms: f64,
    pub itl_p99_ms: f64,
    pub scheduling_delay_p99_ms: f64,
    pub preemption_count: u64,
    /// BLIS has this in the metrics file only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_hit_rate: Option<f64>,
    pub dropped_unservable: u64,
    pub length_capped_requests: u64,
    pub timed_out_requests: u64,
}

/// The figures that stdout gives of the whole run, and the metrics file of its measured window.
#[derive(Serialize)]
pub(super) struct RequestLatencies {
    e2e_mean_ms: f64,
    e2e_p90_ms: f64,
    e2e_p95_ms: f64,
    e2e_p99_ms: f64,
    ttft_mean_ms: f64,
    ttft_p90_ms: f64,
    ttft_p95_ms: f64,
    pub ttft_p99_ms: f64,
}

impl RequestLatencies {
    pub fn of<B: Buckets>(end_to_end: &Latencies<B>, ttft: &Latencies<B>) -> RequestLatencies {
        RequestLatencies {
            e2e_mean_ms: end_to_end.mean_ms(),
            e2e_p90_ms: end_to_end.percentile_ms(90.0),
            e2e_p95_ms: end_to_end.percentile_ms(95.0),
            e2e_p99_ms: end_to_end.percentile_ms(99.0),
            ttft_mean_ms: ttft.mean_ms(),
            ttft_p90_ms: ttft.percentile_ms(90.0),
            ttft_p95_ms: ttft.percentile_ms(95.0),
            ttft_p99_ms: ttft.percentile_ms(99.0),
        }
    }
}

/// The keys that follow the cluster's [`Metrics`] when a run has something to put in them.
#[derive(Serialize)]
pub(super) struct Additions {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub saturation: super::saturation::Labels,
    #[serde(flatten)]
    pub goodput: Option<Goodput>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub adapters: BTreeMap<String, AdapterMetrics>,
}

impl Results {
    pub(super) fn cluster_metrics(&self) -> Metrics {
        self.metrics("cluster".to_owned(), &self.totals.fleet_counts(), &self.totals.fleet)
    }

    /// As BLIS writes them.
    pub(super) fn additions(&self) -> Additions {
        Additions {
            saturation: self.saturation.clone(),
            goodput: self.goodput().map(Goodput::without_zeros),
            adapters: self.adapter_metrics(),
        }
    }

    /// `None` if there was no warm-up.
    pub(super) fn warmup_requests(&self) -> Option<u64> {
        (self.measure.start > SimTime::ZERO).then_some(self.totals.warmup_requests)
    }

    /// Whether the warm-up took every request.
    pub fn is_all_warmup(&self) -> bool {
        self.totals.warmup_requests > 0 && self.totals.fleet_counts().requests() == 0
    }

    /// Each instance that ever served, with its number.
    pub(super) fn instance_metrics(&self) -> impl Iterator<Item = (usize, Metrics)> {
        self.started_instances().into_iter().filter_map(|instance| {
            let (counts, timings) =
                (&self.totals.counts[instance], self.totals.instances.get(instance)?);
            let metrics = self.metrics(instance_name(instance), counts, timings);
            Some((instance, self.with_prefills(instance, metrics)))
        })
    }

    /// The throughput window: from the warm-up's end until the last request ended, at most the horizon.
    pub(super) fn duration_s(&self, counts: &Counts) -> f64 {
        (counts.clock.min(self.horizon) - self.measure.start).micros() as f64 / 1e6
    }

    pub fn output_tokens_per_s(&self) -> f64 {
        self.per_second(self.totals.fleet_counts().work.output_tokens)
    }

    /// `count` over the fleet's throughput window.
    pub(super) fn per_second(&self, count: u64) -> f64 {
        per_second(count, self.duration_s(&self.totals.fleet_counts()))
    }

    /// BLIS's sign of head-of-line blocking: instances whose mean queue is over twice the fleet's.
    pub(super) fn blocked_instances(&self) -> u64 {
        let queues: Vec<f64> = self
            .started_instances()
            .iter()
            .map(|it| self.summaries[*it].mean_queue_length)
            .collect();
        let mean = queues.iter().sum::<f64>() / queues.len() as f64;
        queues.iter().filter(|&&queue| queue > 2.0 * mean).count() as u64
    }

    fn metrics<B: Buckets>(&self, name: String, counts: &Counts, timings: &Timings<B>) -> Metrics {
        let Timings { itl, ttft, end_to_end, scheduling_delay } = timings;
        let seconds = self.duration_s(counts);
        let per_second = |count| per_second(count, seconds);
        Metrics {
            instance_id: name,
            completed_requests: counts.completed(),
            still_queued: counts.of(Outcome::StillQueued),
            still_running: counts.of(Outcome::StillRunning),
            injected_requests: counts.injected(),
            total_input_tokens: counts.input_tokens,
            total_output_tokens: counts.output_tokens,
            vllm_estimated_duration_s: seconds,
            responses_per_sec: per_second(counts.work.responses),
            tokens_per_sec: per_second(counts.work.output_tokens),
            latencies: RequestLatencies::of(end_to_end, ttft),
            itl_mean_ms: itl.mean_ms(),
            itl_p90_ms: itl.percentile_ms(90.0),
            itl_p95_ms: itl.percentile_ms(95.0),
            itl_p99_ms: itl.percentile_ms(99.0),
            scheduling_delay_p99_ms: scheduling_delay.percentile_ms(99.0),
            preemption_count: counts.preemptions,
            cache_hit_rate: Some(counts.cache_hit_rate()),
            dropped_unservable: counts.of(Outcome::DroppedUnservable),
            length_capped_requests: counts.of(Outcome::LengthCapped),
            timed_out_requests: counts.of(Outcome::TimedOut),
        }
    }
}

pub(super) fn per_second(count: u64, seconds: f64) -> f64 {
    if seconds > 0.0 { count as f64 / seconds } else { 0.0 }
}

pub(super) fn instance_name(instance: usize) -> String {
    format!("instance_{instance}")
}
