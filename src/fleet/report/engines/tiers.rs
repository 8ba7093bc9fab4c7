//! What each offload tier stored and supplied.

use fleetwarp_engine::TierCounts;
use serde::Serialize;

use super::{PoolFacts, Report, ratio};

/// One storage class, over all engines. The first entry is the GPUs' own cache.
#[derive(Default, Serialize)]
pub struct TierFigures {
    pub tier: String,
    /// Its share of the prompt tokens looked up. The tiers' add up to `cache_hit_rate`.
    pub hit_rate: f64,
    #[serde(flatten)]
    sums: Option<Sums>,
    #[serde(skip_serializing_if = "Option::is_none")]
    read_time_mean_ms: Option<f64>,
}

/// Over some engines' tiers.
#[derive(Default, Serialize)]
struct Sums {
    stored_tokens: u64,
    evicted_tokens: u64,
    reads: u64,
    refused_reads: u64,
    #[serde(skip)]
    hit_tokens: u64,
    #[serde(skip)]
    read_us: u64,
}

impl Report {
    /// Nothing for a fleet without offload.
    pub(super) fn tier_figures(&self) -> Vec<TierFigures> {
        let fleet = self.totals.fleet_counts();
        let (looked_up, mut gpu_tokens) = (fleet.looked_up_tokens as f64, fleet.hit_tokens);
        let mut tiers = Vec::<TierFigures>::new();
        for class in self.deployment.pools.iter().flat_map(|pool| &pool.tiers) {
            if tiers.iter().any(|tier| tier.tier == *class) {
                continue;
            }
            let sums = self.tier_sums(|pool, place| pool.tiers[place] == *class);
            gpu_tokens -= sums.hit_tokens;
            tiers.push(TierFigures {
                tier: class.clone(),
                hit_rate: ratio(sums.hit_tokens as f64, looked_up),
                read_time_mean_ms: Some(ratio(sums.read_us as f64 / 1e3, sums.reads as f64)),
                sums: Some(sums),
            });
        }
        if !tiers.is_empty() {
            let hit_rate = ratio(gpu_tokens as f64, looked_up);
            tiers.insert(0, TierFigures { tier: "gpu".into(), hit_rate, ..Default::default() });
        }
        tiers
    }

    /// The share of some pools' lookups that their first tier supplied, if they have tiers.
    pub(super) fn cpu_tier_hit_rate(&self, is_counted: impl Fn(&PoolFacts) -> bool) -> Option<f64> {
        self.deployment.pools.iter().find(|pool| is_counted(pool) && !pool.tiers.is_empty())?;
        let instances = self.totals.counts.iter().enumerate();
        let counted =
            instances.filter(|(instance, _)| is_counted(self.deployment.pool_of(*instance)));
        let looked_up: u64 = counted.map(|(_, counts)| counts.looked_up_tokens).sum();
        let sums = self.tier_sums(|pool, place| is_counted(pool) && place == 0);
        Some(ratio(sums.hit_tokens as f64, looked_up as f64))
    }

    /// BLIS's measure: with storage tiers, the share of fetches that found no room in the CPU tier,
    /// and with that tier alone, the share of what it stored that it has evicted.
    pub(super) fn thrashing_rate(&self) -> f64 {
        if self.deployment.pools.iter().any(|pool| pool.tiers.len() > 1) {
            let Sums { reads, refused_reads, .. } = self.tier_sums(|_, place| place > 0);
            return ratio(refused_reads as f64, (reads + refused_reads) as f64);
        }
        let sums = self.tier_sums(|_, _| true);
        ratio(sums.evicted_tokens as f64, sums.stored_tokens as f64)
    }

    /// `is_counted` gets a pool and a place in its list of tiers.
    fn tier_sums(&self, is_counted: impl Fn(&PoolFacts, usize) -> bool) -> Sums {
        let mut sums = Sums::default();
        for (instance, summary) in self.summaries.iter().enumerate() {
            let pool = self.deployment.pool_of(instance);
            let counted = summary.tiers.iter().filter(|(place, _)| is_counted(pool, *place));
            counted.for_each(|(_, counts)| sums.add(counts, pool.block_size.into()));
        }
        sums
    }
}

impl Sums {
    fn add(&mut self, counts: &TierCounts, block_size: u64) {
        self.hit_tokens += counts.hit * block_size;
        self.stored_tokens += counts.stored * block_size;
        self.evicted_tokens += counts.evicted * block_size;
        self.reads += counts.reads;
        self.refused_reads += counts.refused_reads;
        self.read_us = self.read_us.saturating_add(counts.read_time.micros());
    }
}
