//! What a group's instances have to tell when the run has ended.

use super::{Group, Rank, TransferCounts};
use crate::engine::{AdapterCounts, Gauges, HeldTokens, TierCounts};
use crate::warp::SimTime;

/// One instance's counters, over all its ranks.
#[derive(Clone, Debug, Default)]
pub struct InstanceSummary {
    /// Its queue's mean length over its steps.
    pub mean_queue_length: f64,
    pub running: u32,
    pub used_blocks: u64,
    /// One for each rank. A plain fleet does not keep it.
    pub usage: Vec<Usage>,
    /// The sum over its ranks, and the peak of the fullest.
    pub held_tokens: HeldTokens,
    /// A group's are all with its first instance.
    pub transfers: TransferCounts,
    /// Each rank's tiers in turn, with their places in its list of tiers.
    pub tiers: Vec<(usize, TierCounts)>,
    pub adapters: Vec<(u32, AdapterCounts)>,
}

/// A rank's gauges, each summed over the microseconds of the run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// The time in steps.
    pub busy_us: u64,
    pub running: u128,
    pub waiting: u128,
    pub used_blocks: u128,
    latest: Gauges,
    until: SimTime,
}

impl Usage {
    /// Notes a step from `now` to `end`, after which the gauges read `gauges`.
    pub(super) fn note(&mut self, gauges: Gauges, now: SimTime, end: SimTime) {
        let span_us = u128::from((end - self.until).micros());
        // A request that begins or ends in the step is in only one of the two readings.
        let [idle_us, step_us] =
            [span_us.saturating_sub((end - now).micros().into()), (end - now).micros().into()];
        let sum = |before: u32, after: u32| {
            idle_us * u128::from(before) + step_us * u128::from(before.max(after))
        };
        self.running += sum(self.latest.running, gauges.running);
        self.used_blocks += sum(self.latest.used_blocks, gauges.used_blocks);
        self.waiting +=
            idle_us * u128::from(self.latest.waiting) + step_us * u128::from(gauges.waiting);
        self.busy_us += (end - now).micros();
        (self.latest, self.until) = (gauges, end);
    }
}

impl Group {
    pub fn summaries(&self) -> Vec<InstanceSummary> {
        let instances = self.ranks.chunks(self.pool().ranks_per_instance as usize);
        let mut summaries: Vec<_> = instances.map(summarise).collect();
        if let Some(handovers) = &self.handovers {
            summaries[0].transfers = handovers.counts();
        }
        summaries
    }
}

fn summarise(ranks: &[Rank]) -> InstanceSummary {
    let mut summary = InstanceSummary::default();
    for Rank { state, extras, engine, .. } in ranks {
        summary.mean_queue_length += state.queued as f64 / state.steps.max(1) as f64;
        summary.running += engine.gauges().running;
        summary.used_blocks += u64::from(engine.gauges().used_blocks);
        summary.usage.extend(extras.as_ref().map(|extras| extras.usage));
        summary.held_tokens.now += engine.held_tokens().now;
        summary.held_tokens.peak = summary.held_tokens.peak.max(engine.held_tokens().peak);
        summary.tiers.extend(engine.tier_counts().enumerate());
        summary.adapters.extend(engine.adapter_counts());
    }
    summary
}
