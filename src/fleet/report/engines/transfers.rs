//! Disaggregated requests: their prefills, their KV transfers and their first tokens.

use std::io::{self, Write};

use serde::Serialize;

use super::ratio;
use crate::fleet::processes::{Fleet, HandoverRecord, TransferCounts};
use crate::fleet::report::Results;
use crate::fleet::report::latency::{Fine, Latencies};
use crate::fleet::report::metrics::Metrics;
use crate::warp::SimTime;

pub(super) struct HandoverTotals {
    is_contended: bool,
    horizon: SimTime,
    /// One for each instance.
    prefills: Vec<Prefills>,
    transfers: u64,
    transferred_tokens: u64,
    decodes: u64,
    wait: Latencies<Fine>,
    time: Latencies<Fine>,
    ttft: Latencies<Fine>,
}

#[derive(Clone, Copy, Default)]
struct Prefills {
    count: u64,
    tokens: u64,
    last_end: SimTime,
}

/// BLIS's keys, and then ours.
#[derive(Serialize)]
pub(super) struct TransferMetrics {
    transfers: u64,
    transfer_time_p50_ms: f64,
    transfer_time_p90_ms: f64,
    transfer_queue_delay_mean_ms: f64,
    transfer_queue_delay_p90_ms: f64,
    prefill_kv_hold_peak_tokens: u64,
    link_peak_concurrent_transfers: u64,
    cpu_tier_hit_rate: f64,
    disaggregated_requests: u64,
    dropped_at_decode: u64,
    transfers_started: u64,
    transfers_in_flight: u64,
    transferred_tokens: u64,
    /// When the run ended.
    prefill_kv_held_tokens: u64,
}

impl HandoverTotals {
    pub fn new(fleet: &Fleet) -> HandoverTotals {
        HandoverTotals {
            is_contended: fleet.transfers.as_ref().is_some_and(|transfers| transfers.contend),
            horizon: fleet.horizon,
            prefills: vec![Prefills::default(); fleet.topology.instances() as usize],
            transfers: 0,
            transferred_tokens: 0,
            decodes: 0,
            wait: Latencies::default(),
            time: Latencies::default(),
            ttft: Latencies::default(),
        }
    }

    pub fn add(&mut self, instance: u32, record: &HandoverRecord) {
        match *record {
            // A step is announced when it starts, and so may end after the run.
            HandoverRecord::Prefill { end, .. } if end > self.horizon => {}
            HandoverRecord::Prefill { end, tokens } => {
                self.prefills[instance as usize].add(Prefills {
                    count: 1,
                    tokens: tokens.into(),
                    last_end: end,
                });
            }
            HandoverRecord::Transfer { wait, time, tokens } => {
                self.transfers += 1;
                self.transferred_tokens += u64::from(tokens);
                self.wait.add(wait, 1);
                self.time.add(time, 1);
            }
            HandoverRecord::FirstToken { ttft } => self.ttft.add(ttft, 1),
            HandoverRecord::Decoded { end } => self.decodes += u64::from(end <= self.horizon),
        }
    }

    pub fn merge(&mut self, other: &HandoverTotals) {
        self.prefills.iter_mut().zip(&other.prefills).for_each(|(mine, theirs)| mine.add(*theirs));
        self.transfers += other.transfers;
        self.transferred_tokens += other.transferred_tokens;
        self.decodes += other.decodes;
        self.wait.merge(&other.wait);
        self.time.merge(&other.time);
        self.ttft.merge(&other.ttft);
    }

    fn prefilled(&self) -> u64 {
        self.prefills.iter().map(|prefills| prefills.count).sum()
    }
}

impl Prefills {
    fn add(&mut self, other: Prefills) {
        self.count += other.count;
        self.tokens += other.tokens;
        self.last_end = self.last_end.max(other.last_end);
    }
}

impl Results {
    /// How many prompts an instance computed for others.
    pub(in crate::fleet::report) fn prefills(&self, instance: usize) -> u64 {
        self.totals.engines.handovers.as_ref().map_or(0, |it| it.prefills[instance].count)
    }

    /// Counts an instance's prefills for others among its own requests, as BLIS does. The cluster
    /// counts each request once, with its decoder.
    pub(in crate::fleet::report) fn with_prefills(
        &self,
        instance: usize,
        mut metrics: Metrics,
    ) -> Metrics {
        let prefills = self.totals.engines.handovers.as_ref().map(|it| it.prefills[instance]);
        if let Some(Prefills { count: count @ 1.., tokens, last_end }) = prefills {
            let prefilling_s = (last_end - self.measure.start).micros() as f64 / 1e6;
            let seconds = metrics.vllm_estimated_duration_s.max(prefilling_s);
            metrics.completed_requests += count;
            metrics.injected_requests += count;
            metrics.total_input_tokens += tokens;
            metrics.vllm_estimated_duration_s = seconds;
            let work = self.totals.counts[instance].work;
            metrics.responses_per_sec = ratio((work.responses + count) as f64, seconds);
            metrics.tokens_per_sec = ratio(work.output_tokens as f64, seconds);
        }
        metrics
    }

    pub(super) fn transfer_metrics(&self) -> Option<TransferMetrics> {
        let (totals, counts) = (self.totals.engines.handovers.as_ref()?, self.transfer_counts());
        let held = || self.summaries.iter().map(|summary| summary.held_tokens);
        Some(TransferMetrics {
            transfers: totals.transfers,
            transfer_time_p50_ms: totals.time.percentile_ms(50.0),
            transfer_time_p90_ms: totals.time.percentile_ms(90.0),
            transfer_queue_delay_mean_ms: totals.wait.mean_ms(),
            transfer_queue_delay_p90_ms: totals.wait.percentile_ms(90.0),
            prefill_kv_hold_peak_tokens: held().map(|tokens| tokens.peak).max().unwrap_or(0),
            link_peak_concurrent_transfers: counts.sharing.peak,
            cpu_tier_hit_rate: self.cpu_tier_hit_rate(|pool| pool.role == "prefill").unwrap_or(0.0),
            disaggregated_requests: totals.prefilled(),
            dropped_at_decode: counts.dropped,
            transfers_started: counts.started,
            transfers_in_flight: counts.in_flight,
            transferred_tokens: totals.transferred_tokens,
            prefill_kv_held_tokens: held().map(|tokens| tokens.now).sum(),
        })
    }

    pub(super) fn transfer_line(&self) -> Option<String> {
        let totals = self.totals.engines.handovers.as_ref()?;
        Some(format!(
            "{}, on average {:.1} ms long and {:.1} ms after their prefill",
            indicatif::HumanCount(totals.transfers),
            totals.time.mean_ms(),
            totals.wait.mean_ms(),
        ))
    }

    /// BLIS's section, if any request was disaggregated.
    pub(in crate::fleet::report) fn write_pd_section(&self, out: &mut dyn Write) -> io::Result<()> {
        let Some(totals) = self.totals.engines.handovers.as_ref().filter(|it| it.prefilled() > 0)
        else {
            return Ok(());
        };
        let (counts, done) = (self.transfer_counts(), [totals.prefilled(), totals.decodes]);
        let [prefill, decode] = done.map(|count| ratio(count as f64, self.window_s()));
        writeln!(out, "=== PD Metrics ===")?;
        writeln!(out, "Disaggregated Requests: {}", totals.prefilled())?;
        writeln!(out, "Dropped at Decode KV: {}", counts.dropped)?;
        writeln!(out, "Prefill Throughput: {prefill:.4} sub-req/s")?;
        writeln!(out, "Decode Throughput: {decode:.4} sub-req/s")?;
        match prefill.min(decode) {
            0.0 => writeln!(out, "Load Imbalance Ratio: inf (one pool idle)")?,
            smaller => writeln!(out, "Load Imbalance Ratio: {:.4}", prefill.max(decode) / smaller)?,
        }
        for (label, times) in
            [("Parent TTFT", &totals.ttft), ("KV Transfer Duration", &totals.time)]
        {
            let [p50, p95, p99] =
                [50.0, 95.0, 99.0].map(|percent| 1e3 * times.percentile_ms(percent));
            let mean = 1e3 * times.mean_ms();
            writeln!(out, "{label} (us): mean={mean:.1} p50={p50:.1} p95={p95:.1} p99={p99:.1}")?;
        }
        if totals.is_contended {
            let depth = ratio(counts.sharing.depths as f64, counts.sharing.joins as f64);
            writeln!(out, "Peak Concurrent Transfers: {}", counts.sharing.peak)?;
            writeln!(out, "Mean Transfer Queue Depth: {depth:.4}")?;
        }
        Ok(())
    }

    fn transfer_counts(&self) -> TransferCounts {
        let mut counts = TransferCounts::default();
        self.summaries.iter().for_each(|summary| counts.add(summary.transfers));
        counts
    }
}
