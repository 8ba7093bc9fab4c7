//! What an autoscaler's query reads.

use super::{Observation, PoolLoad};
use crate::formats::keda::{Aggregate, Query, Series};
use crate::warp::SimTime;

/// The value of `query` over `pools`, or `None` if it fails, as KEDA's Prometheus scaler has it.
pub fn value(query: &Query, pools: &[u32], seen: &Observation, now: SimTime) -> Option<f64> {
    let mut load = PoolLoad::default();
    pools.iter().for_each(|pool| load.add(&seen.pools[*pool as usize]));
    let over = |count: u32, sum: u64, most: u64| match (query.aggregate, count) {
        (_, 0) => query.defaults_to_zero.then_some(0.0),
        (Some(Aggregate::Sum), _) | (None, 1) => Some(sum as f64),
        (Some(Aggregate::Max), _) => Some(most as f64),
        (Some(Aggregate::Avg), _) => Some(sum as f64 / f64::from(count)),
        // A query must return one element.
        (None, _) => None,
    };
    let value = match query.series {
        Series::Queued => seen.queued as f64,
        Series::Running => seen.running as f64,
        Series::Saturation => seen.saturation_ppm as f64 / 1e6,
        Series::HasTraffic { window } => {
            seen.last_arrival.is_some_and(|time| time + window > now).into()
        }
        Series::InFlightRequests => over(load.endpoints, load.in_flight, load.most_in_flight)?,
        Series::InFlightTokens => {
            over(load.endpoints, load.in_flight_tokens, load.in_flight_tokens)?
        }
        Series::KvUsage => over(load.engines, load.kv_usage_ppm, load.most_kv_usage_ppm)? / 1e6,
        Series::EngineWaiting => over(load.engines, load.waiting, load.most_waiting)?,
        Series::EngineRunning => over(load.engines, load.running, load.most_running)?,
    };
    Some(value / query.divisor)
}
