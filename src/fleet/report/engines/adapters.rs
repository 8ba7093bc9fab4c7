//! Each LoRA adapter's loads, latency and throughput.

use std::collections::BTreeMap;

use serde::Serialize;

use super::ratio;
use crate::processes::{Fleet, RequestRecord};
use crate::report::Report;
use crate::report::latency::{Coarse, Latencies};
use crate::report::throughput::Work;

pub(super) struct AdapterTotals {
    /// Each client's adapter, counted from 1.
    of_clients: Vec<u32>,
    /// Only the adapters that requests have used.
    served: BTreeMap<u32, Served>,
}

#[derive(Default)]
struct Served {
    ttft: Latencies<Coarse>,
    output_tokens: u64,
}

/// BLIS's keys.
#[derive(Default, Serialize)]
pub struct AdapterFigures {
    pub load_count: u64,
    pub eviction_count: u64,
    pub ttft_p50_us: f64,
    pub ttft_p99_us: f64,
    pub throughput_tok_per_s: f64,
}

impl AdapterTotals {
    pub fn new(fleet: &Fleet) -> Option<AdapterTotals> {
        let of_clients = Some(&fleet.adapters).filter(|adapters| !adapters.is_empty())?.clone();
        Some(AdapterTotals { of_clients, served: BTreeMap::new() })
    }

    pub fn add(&mut self, request: &RequestRecord) {
        let adapter @ 1.. = self.of_clients[request.client as usize] else { return };
        let served = self.served.entry(adapter).or_default();
        served.ttft.add_some(request.ttft());
        served.output_tokens += Work::of(request).output_tokens;
    }

    pub fn add_cut(&mut self, request: &RequestRecord, work: Work) {
        let adapter @ 1.. = self.of_clients[request.client as usize] else { return };
        self.served.entry(adapter).or_default().output_tokens += work.output_tokens;
    }

    pub fn merge(&mut self, other: &AdapterTotals) {
        for (adapter, theirs) in &other.served {
            let mine = self.served.entry(*adapter).or_default();
            mine.ttft.merge(&theirs.ttft);
            mine.output_tokens += theirs.output_tokens;
        }
    }
}

impl Report {
    /// By id, for the adapters that requests have used.
    pub(in crate::report) fn adapter_figures(&self) -> BTreeMap<String, AdapterFigures> {
        let Some(totals) = &self.totals.engines.adapters else { return BTreeMap::new() };
        let (mut all, seconds) = (BTreeMap::<u32, AdapterFigures>::new(), self.duration_s());
        for (adapter, served) in &totals.served {
            let figures = all.entry(*adapter).or_default();
            [figures.ttft_p50_us, figures.ttft_p99_us] =
                [50.0, 99.0].map(|percent| (1e3 * served.ttft.percentile_ms(percent)).round());
            figures.throughput_tok_per_s = ratio(served.output_tokens as f64, seconds);
        }
        for (adapter, counts) in self.summaries.iter().flat_map(|summary| &summary.adapters) {
            let figures = all.entry(*adapter).or_default();
            figures.load_count += counts.loads;
            figures.eviction_count += counts.evictions;
        }
        let id = |adapter: u32| self.deployment.adapters[adapter as usize - 1].clone();
        all.into_iter().map(|(adapter, figures)| (id(adapter), figures)).collect()
    }
}
