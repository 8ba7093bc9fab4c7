//! Serves the flow that has had the least service, with some regard for how long its head waited.

use crate::plugins::prelude::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
struct Parameters {
    _strategy: Option<Strategy>,
    las_weight_service: f64,
    las_weight_head_wait: f64,
    las_half_life_seconds: f64,
    eviction_ttl_seconds: f64,
    _eviction_sweep_seconds: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Strategy {
    /// Least attained service.
    Las,
}

impl Default for Parameters {
    fn default() -> Self {
        Parameters {
            _strategy: None,
            las_weight_service: 0.8,
            las_weight_head_wait: 0.2,
            las_half_life_seconds: 60.0,
            eviction_ttl_seconds: 3_600.0,
            _eviction_sweep_seconds: None,
        }
    }
}

/// Its memory holds each flow's service, as the bits of a float.
struct ProgramAware {
    service_weight: f64,
    wait_weight: f64,
    /// Halvings of the service in a microsecond.
    decay: f64,
    idle_limit: Option<SimDuration>,
}

pub fn build(setup: &mut Setup) -> Built {
    let parameters: Parameters = setup.parameters()?;
    let half_life = setup.at_least_zero("lasHalfLifeSeconds", parameters.las_half_life_seconds)?;
    let idle_limit = setup.at_least_zero("evictionTtlSeconds", parameters.eviction_ttl_seconds)?;
    Ok(vec![Role::Fairness(Arc::new(ProgramAware {
        service_weight: setup.at_least_zero("lasWeightService", parameters.las_weight_service)?,
        wait_weight: setup.at_least_zero("lasWeightHeadWait", parameters.las_weight_head_wait)?,
        decay: if half_life > 0.0 { 1.0 / (half_life * 1e6).max(1.0) } else { 0.0 },
        idle_limit: (idle_limit > 0.0).then(|| SimDuration::from_micros_f64(idle_limit * 1e6)),
    }))])
}

impl ProgramAware {
    /// A flow's service as it was last written, and until when that is kept.
    fn recall(&self, flow: FlowId, memory: &Memory) -> (Service, SimTime) {
        memory.get(flow).map_or((Service::NONE, SimTime::NEVER), |entry| {
            let (amount, at) = (f64::from_bits(entry.value), entry.written);
            let level = libm::log2(amount) + at.micros() as f64 * self.decay;
            (Service { amount, at, level }, self.idle_limit.map_or(SimTime::NEVER, |it| at + it))
        })
    }

    fn decayed(&self, Service { amount, at, .. }: Service, now: SimTime) -> f64 {
        amount * libm::exp2(-((now - at).micros() as f64 * self.decay))
    }
}

/// Places a value from 0 at `least` to 1 at `most`.
fn relative(value: f64, [least, most]: [f64; 2]) -> f64 {
    if least >= most { 0.5 } else { (value - least) / (most - least) }
}

impl FairnessPolicy for ProgramAware {
    fn pick(&self, queues: &BandQueues, now: SimTime, _: &Memory) -> FlowId {
        let wait = |queued: SimTime| (now - queued).micros() as f64;
        let best = queues.standings.extremes(queues.band).and_then(|all| {
            let services = [all.least, all.most].map(|service| self.decayed(service, now));
            let waits = [all.latest, all.earliest].map(wait);
            queues.standings.best(queues.band, |service, queued| {
                self.service_weight * (1.0 - relative(self.decayed(service, now), services))
                    + self.wait_weight * relative(wait(queued), waits)
            })
        });
        best.unwrap_or_else(|| queues.best().flow)
    }

    fn standing(&self, Head { flow, queued }: Head, memory: &Memory) -> Option<Standing> {
        let (service, kept_until) = self.recall(flow, memory);
        // Where waits do not count, flows tie often, and are best kept in the order that breaks ties.
        let queued = if self.wait_weight > 0.0 { queued } else { SimTime::ZERO };
        Some(Standing { flow, queued, service, kept_until })
    }

    fn served(&self, flow: FlowId, (prompt, reply): (u32, u32), memory: &mut MemoryMut) {
        let (service, kept_until) = self.recall(flow, memory);
        let kept = if memory.now <= kept_until { self.decayed(service, memory.now) } else { 0.0 };
        let service = kept + f64::from(prompt) + 2.0 * f64::from(reply);
        memory.set(flow, service.to_bits());
        if let Some(limit) = self.idle_limit {
            memory.forget_older_than(limit);
        }
    }
}
