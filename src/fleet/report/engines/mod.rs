//! What only some fleets have to report: pools, KV transfers, offload tiers and adapters.

mod adapters;
mod pools;
mod tiers;
mod transfers;

use serde::Serialize;

pub(super) use adapters::AdapterMetrics;
pub use pools::PoolFacts;

use super::Results;
use super::throughput::Work;
use crate::fleet::processes::{Fleet, Record, RequestRecord};
use adapters::AdapterTotals;
use transfers::HandoverTotals;

/// One worker's totals, or a run's. A fleet has only those that it can add to.
pub(super) struct EngineTotals {
    handovers: Option<HandoverTotals>,
    adapters: Option<AdapterTotals>,
}

impl EngineTotals {
    pub fn new(fleet: &Fleet) -> EngineTotals {
        EngineTotals {
            handovers: fleet.transfers.as_ref().map(|_| HandoverTotals::new(fleet)),
            adapters: AdapterTotals::new(fleet),
        }
    }

    #[inline]
    pub fn add(&mut self, record: &Record) {
        match (record, &mut self.handovers, &mut self.adapters) {
            (Record::Handover { instance, record }, Some(totals), _) => {
                totals.add(*instance, record)
            }
            (Record::Request(request), _, Some(totals)) => totals.add(request),
            _ => {}
        }
    }

    /// Adds the `work` of a request that an edge of the measured window cut.
    pub fn add_cut(&mut self, request: &RequestRecord, work: Work) {
        self.adapters.iter_mut().for_each(|totals| totals.add_cut(request, work));
    }

    pub fn merge(&mut self, other: &EngineTotals) {
        self.handovers
            .iter_mut()
            .zip(&other.handovers)
            .for_each(|(mine, theirs)| mine.merge(theirs));
        self.adapters.iter_mut().zip(&other.adapters).for_each(|(mine, theirs)| mine.merge(theirs));
    }
}

/// The keys that `--format json` and the metrics file gain.
#[derive(Serialize)]
pub(super) struct EngineMetrics {
    #[serde(skip_serializing_if = "Option::is_none")]
    cpu_tier_hit_rate: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    kv_tiers: Vec<tiers::TierMetrics>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pd: Option<transfers::TransferMetrics>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pools: Vec<pools::PoolMetrics>,
}

impl Results {
    pub(super) fn engine_metrics(&self) -> EngineMetrics {
        EngineMetrics {
            cpu_tier_hit_rate: self.cpu_tier_hit_rate(|_| true),
            kv_tiers: self.tier_metrics(),
            pd: self.transfer_metrics(),
            pools: self.pool_metrics(),
        }
    }

    /// Lines for the table's summary.
    pub(super) fn engine_lines(&self) -> Vec<(&'static str, String)> {
        let lines = [
            ("KV tiers", self.tier_line()),
            ("Transfers", self.transfer_line()),
            ("Adapters", self.adapter_line()),
        ];
        lines.into_iter().filter_map(|(label, line)| Some((label, line?))).collect()
    }

    /// The throughput window.
    fn window_s(&self) -> f64 {
        self.duration_s(&self.totals.fleet_counts())
    }
}

/// Zero if there is nothing to divide by.
fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}
