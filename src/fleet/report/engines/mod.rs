//! What only some fleets have to report: pools, KV transfers, offload tiers and adapters.

mod adapters;
mod pools;
mod tiers;
mod transfers;

use serde::Serialize;

pub use adapters::AdapterFigures;
pub use pools::{PoolFacts, PoolFigures};
pub use transfers::TransferFigures;

use super::throughput::Work;
use super::{Report, ratio};
use crate::processes::{Fleet, Record, RequestRecord};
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
pub struct EngineFigures {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_tier_hit_rate: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kv_tiers: Vec<tiers::TierFigures>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pd: Option<TransferFigures>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pools: Vec<PoolFigures>,
    #[serde(skip)]
    pub thrashing_rate: f64,
}

impl Report {
    pub(super) fn engine_figures(&self) -> EngineFigures {
        EngineFigures {
            cpu_tier_hit_rate: self.cpu_tier_hit_rate(|_| true),
            kv_tiers: self.tier_figures(),
            pd: self.transfer_figures(),
            pools: self.pool_figures(),
            thrashing_rate: self.thrashing_rate(),
        }
    }
}
