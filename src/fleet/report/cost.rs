//! What the fleet and each pool cost over the measured time.

use std::ops::Range;

use serde::Serialize;

use super::Report;
use super::throughput::Work;

/// A figure in dollars is `None` if a pool has no price, or if there is no token to share it.
#[derive(Clone, Copy, Serialize)]
pub struct Cost {
    pub gpu_hours: f64,
    pub cost_usd: Option<f64>,
    pub cost_usd_per_million_output_tokens: Option<f64>,
    /// Prompts and replies.
    pub cost_usd_per_million_tokens: Option<f64>,
}

/// What the fleet is paid for at a time, over the measured part of a run.
#[derive(Clone, Copy, Debug)]
pub struct Rental {
    pub mean_gpus: f64,
    pub most_gpus: u64,
    /// The mean.
    pub usd_per_hour: Option<f64>,
}

impl Report {
    pub fn rental(&self) -> Rental {
        let pools = 0..self.deployment.pools.len();
        let gpus = self.paid_gpus(pools.clone());
        Rental { mean_gpus: gpus.mean, most_gpus: gpus.max, usd_per_hour: self.usd_per_hour(pools) }
    }

    pub(super) fn cost(&self) -> Cost {
        self.cost_of(0..self.deployment.pools.len(), self.totals.fleet_counts().work)
    }

    /// Prefill and decode pools both work on every token, so their prices add up to the fleet's.
    pub(super) fn pool_cost(&self, pool: usize) -> Cost {
        let deployment = &self.deployment;
        let shares_work = deployment.pools[pool].role != "colocated";
        let counts = (0..).zip(&self.totals.counts).filter(|(instance, _)| {
            shares_work || deployment.topology.location(*instance).pool as usize == pool
        });
        let mut work = Work::default();
        counts.for_each(|(_, counts)| work.add(counts.work));
        self.cost_of(pool..pool + 1, work)
    }

    /// The mean over the run.
    fn usd_per_hour(&self, pools: Range<usize>) -> Option<f64> {
        let of_pool = |pool: usize| {
            Some(self.deployment.pools[pool].gpu_hour_usd? * self.paid_gpus(pool..pool + 1).mean)
        };
        pools.map(of_pool).sum()
    }

    fn cost_of(&self, pools: Range<usize>, work: Work) -> Cost {
        let Work { input_tokens, output_tokens, .. } = work;
        let seconds = self.duration_s();
        let cost_usd = self.usd_per_hour(pools.clone()).map(|price| price * (seconds / 3_600.0));
        let per_million =
            |tokens: u64| cost_usd.filter(|_| tokens > 0).map(|cost| cost * 1e6 / tokens as f64);
        Cost {
            gpu_hours: self.paid_gpus(pools).mean * seconds / 3_600.0,
            cost_usd,
            cost_usd_per_million_output_tokens: per_million(output_tokens),
            cost_usd_per_million_tokens: per_million(input_tokens + output_tokens),
        }
    }
}
