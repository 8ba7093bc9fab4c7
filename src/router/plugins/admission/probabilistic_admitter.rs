//! Turns sheddable requests away with a chance that climbs steeply with the pool's scraped load.

use super::utilization_detector::Thresholds;
use crate::plugins::prelude::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Parameters {
    queue_depth_threshold: Option<f64>,
    kv_cache_util_threshold: Option<f64>,
    power: Option<f64>,
    k: Option<f64>,
}

struct ProbabilisticAdmitter {
    thresholds: Thresholds,
    power: f64,
    factor: f64,
}

pub fn build(setup: &mut Setup) -> Built {
    let parameters: Parameters = setup.parameters()?;
    let queue = parameters.queue_depth_threshold.unwrap_or(Thresholds::USUAL.queue);
    let kv_usage = parameters.kv_cache_util_threshold.unwrap_or(Thresholds::USUAL.kv_usage);
    Ok(vec![Role::Admitter(Arc::new(ProbabilisticAdmitter {
        thresholds: Thresholds::checked(setup, queue, kv_usage)?,
        power: setup.positive("power", parameters.power.unwrap_or(5.0))?,
        factor: setup.positive("k", parameters.k.unwrap_or(300.0))?,
    }))])
}

impl Admitter for ProbabilisticAdmitter {
    fn admits(&self, decision: &Decision, _: &Memory) -> bool {
        if decision.sender.priority >= 0 {
            return true;
        }
        let endpoints = decision.endpoints;
        let pressures = endpoints.listed().iter().map(|it| self.thresholds.pressure(endpoints, it));
        let saturation = pressures.sum::<f64>() / endpoints.listed().len().max(1) as f64;
        decision.draw("admission") >= self.factor * libm::pow(saturation, self.power)
    }
}
