//! How hard each pool worked, which tells the one that limits a fleet.

use comfy_table::Table;
use serde::Serialize;

use super::ratio;
use crate::cluster::{InstanceSummary, Usage};
use crate::report::{Deployment, Results, printable, table};

/// One pool, as far as the results tell of it.
#[derive(Clone)]
pub struct PoolFacts {
    pub role: &'static str,
    pub hardware: String,
    pub gpus: u64,
    pub gpu_hour_usd: Option<f64>,
    /// Of one instance, over all its ranks.
    pub kv_capacity_tokens: u64,
    /// These describe one rank.
    pub block_size: u32,
    pub usable_blocks: u32,
    /// The storage class of each offload tier.
    pub tiers: Vec<String>,
}

/// The means are for one engine, over the run.
#[derive(Serialize)]
pub(super) struct PoolMetrics {
    role: &'static str,
    hardware: String,
    instances: usize,
    gpus: u64,
    busy_fraction: f64,
    running_requests_mean: f64,
    waiting_requests_mean: f64,
    kv_usage_mean: f64,
    /// When the run ended.
    kv_used_blocks: u64,
}

impl Deployment {
    pub fn pool_of(&self, instance: usize) -> &PoolFacts {
        &self.pools[self.topology.seat(instance as u32).pool as usize]
    }

    pub fn gpus(&self) -> u64 {
        self.pools.iter().map(|pool| pool.gpus).sum()
    }

    /// What the whole fleet costs, if every pool has a price.
    pub fn usd_per_hour(&self) -> Option<f64> {
        self.pools.iter().map(|pool| Some(pool.gpu_hour_usd? * pool.gpus as f64)).sum()
    }

    /// That of the smallest instance.
    pub fn kv_capacity_tokens(&self) -> u64 {
        self.pools.iter().map(|pool| pool.kv_capacity_tokens).min().unwrap_or(0)
    }

    /// Such as `8 x h100`, with a term for each chip.
    pub fn machines(&self) -> String {
        let chips = self.pools.chunk_by(|one, other| one.hardware == other.hardware);
        let term = |pools: &[PoolFacts]| {
            let gpus = indicatif::HumanCount(pools.iter().map(|pool| pool.gpus).sum());
            format!("{gpus} x {}", printable(&pools[0].hardware))
        };
        chips.map(term).collect::<Vec<_>>().join(" and ")
    }
}

impl Results {
    /// Nothing for a fleet of one pool.
    pub(super) fn pool_metrics(&self) -> Vec<PoolMetrics> {
        let pools = &self.deployment.pools;
        let metrics = |(index, pool): (u32, &PoolFacts)| {
            let is_member =
                |(instance, _): &(u32, _)| self.deployment.topology.seat(*instance).pool == index;
            let members: Vec<&InstanceSummary> =
                (0..).zip(&self.summaries).filter(is_member).map(|it| it.1).collect();
            let ranks = || members.iter().flat_map(|summary| &summary.usage);
            let engine_us = ranks().count() as f64 * self.window_s() * 1e6;
            let mean =
                |sum: fn(&Usage) -> u128| ratio(ranks().map(sum).sum::<u128>() as f64, engine_us);
            PoolMetrics {
                role: pool.role,
                hardware: pool.hardware.clone(),
                instances: members.len(),
                gpus: pool.gpus,
                // An engine may finish a step after the last request has timed out.
                busy_fraction: mean(|usage| usage.busy_us.into()).min(1.0),
                running_requests_mean: mean(|usage| usage.running),
                waiting_requests_mean: mean(|usage| usage.waiting),
                kv_usage_mean: (mean(|usage| usage.used_blocks) / f64::from(pool.usable_blocks))
                    .min(1.0),
                kv_used_blocks: members.iter().map(|summary| summary.used_blocks).sum(),
            }
        };
        (0..).zip(pools).filter(|_| pools.len() > 1).map(metrics).collect()
    }

    pub(in crate::report) fn pool_table(&self) -> Option<Table> {
        let row = |pool: PoolMetrics| {
            vec![
                pool.role.to_owned(),
                pool.instances.to_string(),
                pool.gpus.to_string(),
                format!("{:.0}%", 100.0 * pool.busy_fraction),
                format!("{:.1}", pool.running_requests_mean),
                format!("{:.1}", pool.waiting_requests_mean),
                format!("{:.0}%", 100.0 * pool.kv_usage_mean),
            ]
        };
        let header = ["Pool", "instances", "GPUs", "busy", "running", "waiting", "KV in use"];
        let pools = self.pool_metrics();
        (!pools.is_empty()).then(|| table(&header, pools.into_iter().map(row)))
    }
}
