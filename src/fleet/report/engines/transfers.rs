//! Disaggregated requests: their prefills, their KV transfers and their first tokens.

use fleetwarp_warp::SimTime;
use serde::Serialize;

use super::ratio;
use crate::processes::{Fleet, HandoverRecord, TransferCounts};
use crate::report::{Fine, Latencies, MainFigures, Report, Spread};

#[derive(Default)]
pub(super) struct HandoverTotals {
    is_contended: bool,
    horizon: SimTime,
    /// One for each instance.
    prefills: Vec<Prefills>,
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
pub struct TransferFigures {
    pub transfers: u64,
    pub transfer_time_p50_ms: f64,
    pub transfer_time_p90_ms: f64,
    pub transfer_queue_delay_mean_ms: f64,
    pub transfer_queue_delay_p90_ms: f64,
    pub prefill_kv_hold_peak_tokens: u64,
    pub link_peak_concurrent_transfers: u64,
    pub cpu_tier_hit_rate: f64,
    pub disaggregated_requests: u64,
    pub dropped_at_decode: u64,
    pub transfers_started: u64,
    pub transfers_in_flight: u64,
    pub transferred_tokens: u64,
    /// When the run ended.
    pub prefill_kv_held_tokens: u64,
    /// The disaggregated requests that were decoded to their end.
    #[serde(skip)]
    pub decodes: u64,
    #[serde(skip)]
    pub ttft: Spread,
    #[serde(skip)]
    pub transfer_time: Spread,
    /// The mean depth of a link's queue, if transfers contend for links.
    #[serde(skip)]
    pub link_queue_depth: Option<f64>,
}

impl HandoverTotals {
    pub fn new(fleet: &Fleet) -> HandoverTotals {
        HandoverTotals {
            is_contended: fleet.transfers.as_ref().is_some_and(|transfers| transfers.contend),
            horizon: fleet.horizon,
            prefills: vec![Prefills::default(); fleet.topology.instances() as usize],
            ..HandoverTotals::default()
        }
    }

    pub fn add(&mut self, instance: u32, record: &HandoverRecord) {
        match *record {
            // A step is announced when it starts, and so may end after the run.
            HandoverRecord::Prefill { end, .. } if end > self.horizon => {}
            HandoverRecord::Prefill { end, tokens } => {
                let prefill = Prefills { count: 1, tokens: tokens.into(), last_end: end };
                self.prefills[instance as usize].add(prefill);
            }
            HandoverRecord::Transfer { wait, time, tokens } => {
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
        self.transferred_tokens += other.transferred_tokens;
        self.decodes += other.decodes;
        self.wait.merge(&other.wait);
        self.time.merge(&other.time);
        self.ttft.merge(&other.ttft);
    }
}

impl Prefills {
    fn add(&mut self, other: Prefills) {
        self.count += other.count;
        self.tokens += other.tokens;
        self.last_end = self.last_end.max(other.last_end);
    }
}

impl Report {
    /// How many prompts an instance computed for others.
    pub(in crate::report) fn prefills(&self, instance: usize) -> u64 {
        self.totals.engines.handovers.as_ref().map_or(0, |it| it.prefills[instance].count)
    }

    /// Counts an instance's prefills for others among its own requests, as BLIS does. The cluster
    /// counts each request once, with its decoder.
    pub(in crate::report) fn with_prefills(
        &self,
        instance: usize,
        mut figures: MainFigures,
    ) -> MainFigures {
        let prefills = self.totals.engines.handovers.as_ref().map(|it| it.prefills[instance]);
        if let Some(Prefills { count: count @ 1.., tokens, last_end }) = prefills {
            let prefilling_s = (last_end - self.measure.start).micros() as f64 / 1e6;
            let seconds = figures.vllm_estimated_duration_s.max(prefilling_s);
            figures.completed_requests += count;
            figures.injected_requests += count;
            figures.total_input_tokens += tokens;
            figures.vllm_estimated_duration_s = seconds;
            let work = self.totals.counts[instance].work;
            figures.responses_per_sec = ratio((work.responses + count) as f64, seconds);
            figures.tokens_per_sec = ratio(work.output_tokens as f64, seconds);
        }
        figures
    }

    pub(super) fn transfer_figures(&self) -> Option<TransferFigures> {
        let totals = self.totals.engines.handovers.as_ref()?;
        let mut counts = TransferCounts::default();
        self.summaries.iter().for_each(|summary| counts.add(summary.transfers));
        let queue_depth = ratio(counts.sharing.depths as f64, counts.sharing.joins as f64);
        let held = || self.summaries.iter().map(|summary| summary.held_tokens);
        Some(TransferFigures {
            transfers: totals.time.count(),
            transfer_time_p50_ms: totals.time.percentile_ms(50.0),
            transfer_time_p90_ms: totals.time.percentile_ms(90.0),
            transfer_queue_delay_mean_ms: totals.wait.mean_ms(),
            transfer_queue_delay_p90_ms: totals.wait.percentile_ms(90.0),
            prefill_kv_hold_peak_tokens: held().map(|tokens| tokens.peak).max().unwrap_or(0),
            link_peak_concurrent_transfers: counts.sharing.peak,
            cpu_tier_hit_rate: self.cpu_tier_hit_rate(|pool| pool.role == "prefill").unwrap_or(0.0),
            disaggregated_requests: totals.prefills.iter().map(|it| it.count).sum(),
            dropped_at_decode: counts.dropped,
            transfers_started: counts.started,
            transfers_in_flight: counts.in_flight,
            transferred_tokens: totals.transferred_tokens,
            prefill_kv_held_tokens: held().map(|tokens| tokens.now).sum(),
            decodes: totals.decodes,
            ttft: totals.ttft.spread(),
            transfer_time: totals.time.spread(),
            link_queue_depth: totals.is_contended.then_some(queue_depth),
        })
    }
}
