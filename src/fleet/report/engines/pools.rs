//! How hard each pool worked, which tells the one that limits a fleet.

use fleetwarp_warp::SimDuration;
use serde::Serialize;

use super::ratio;
use crate::processes::{InstanceSummary, Usage};
use crate::report::{Cost, FleetFacts, Report};
use crate::scaling::Census;

/// One pool, as far as the results tell of it.
#[derive(Clone)]
pub struct PoolFacts {
    pub name: String,
    pub role: &'static str,
    pub hardware: String,
    pub at_start: Census,
    /// The mean time that a replica takes to start, in a fleet that changes.
    pub startup: Option<SimDuration>,
    pub gpu_hour_usd: Option<f64>,
    /// Of one instance, over all its ranks.
    pub kv_capacity_tokens: u64,
    /// These describe one rank.
    pub block_size: u32,
    pub usable_blocks: u32,
    /// The storage class of each offload tier.
    pub tiers: Vec<String>,
}

/// The means are for one engine, over the time that it served.
#[derive(Serialize)]
pub struct PoolFigures {
    pub name: String,
    pub role: &'static str,
    pub hardware: String,
    /// The most that were ready, and paid for, at one time.
    pub instances: u64,
    pub gpus: u64,
    pub busy_fraction: f64,
    pub running_requests_mean: f64,
    pub waiting_requests_mean: f64,
    pub kv_usage_mean: f64,
    /// When the run ended.
    pub kv_used_blocks: u64,
    #[serde(flatten)]
    pub cost: Cost,
}

impl FleetFacts {
    pub fn pool_of(&self, instance: usize) -> &PoolFacts {
        &self.pools[self.topology.location(instance as u32).pool as usize]
    }

    /// That of the smallest instance.
    pub fn kv_capacity_tokens(&self) -> u64 {
        self.pools.iter().map(|pool| pool.kv_capacity_tokens).min().unwrap_or(0)
    }
}

impl Report {
    /// Nothing for a fleet of one pool.
    pub(super) fn pool_figures(&self) -> Vec<PoolFigures> {
        let pools = &self.deployment.pools;
        let figures = |(index, pool): (usize, &PoolFacts)| {
            let is_member = |(instance, _): &(u32, _)| {
                self.deployment.topology.location(*instance).pool as usize == index
            };
            let members: Vec<&InstanceSummary> =
                (0..).zip(&self.summaries).filter(is_member).map(|it| it.1).collect();
            let ranks = || members.iter().flat_map(|summary| &summary.usage);
            let serving = self.extent(|all| u64::from(all[index].ready + all[index].draining));
            let engines = serving.mean * (ranks().count() / members.len()) as f64;
            let engine_us = engines * self.duration_s() * 1e6;
            let mean =
                |sum: fn(&Usage) -> u128| ratio(ranks().map(sum).sum::<u128>() as f64, engine_us);
            PoolFigures {
                name: pool.name.clone(),
                role: pool.role,
                hardware: pool.hardware.clone(),
                instances: self.extent(|all| all[index].ready.into()).max,
                gpus: self.paid_gpus(index..index + 1).max,
                // An engine may finish a step after the last request has timed out.
                busy_fraction: mean(|usage| usage.busy_us.into()).min(1.0),
                running_requests_mean: mean(|usage| usage.running),
                waiting_requests_mean: mean(|usage| usage.waiting),
                kv_usage_mean: (mean(|usage| usage.used_blocks) / f64::from(pool.usable_blocks))
                    .min(1.0),
                kv_used_blocks: members.iter().map(|summary| summary.used_blocks).sum(),
                cost: self.pool_cost(index),
            }
        };
        (0..).zip(pools).filter(|_| pools.len() > 1).map(figures).collect()
    }
}
