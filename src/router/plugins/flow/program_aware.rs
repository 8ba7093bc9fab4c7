//! Serves the flow that has had the least service, with some regard for how long its head waited.

use smallvec::SmallVec;

use crate::router::plugins::prelude::*;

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
    fn service(&self, flow: FlowId, now: SimTime, memory: &Memory) -> f64 {
        let is_kept = |idle| self.idle_limit.is_none_or(|limit| idle <= limit);
        memory.get(flow).filter(|entry| is_kept(now - entry.written)).map_or(0.0, |entry| {
            let halvings = (now - entry.written).micros() as f64 * self.decay;
            f64::from_bits(entry.value) * libm::exp2(-halvings)
        })
    }
}

/// Places a value from 0 at the least of `values` to 1 at the greatest.
fn normaliser(values: impl Iterator<Item = f64>) -> impl Fn(f64) -> f64 {
    let (least, most) =
        values.fold((f64::MAX, f64::MIN), |(low, high), it| (low.min(it), high.max(it)));
    move |value| if least == most { 0.5 } else { (value - least) / (most - least) }
}

impl FairnessPolicy for ProgramAware {
    fn pick(&self, band: &BandQueues, now: SimTime, memory: &Memory) -> FlowId {
        let flows: SmallVec<[(FlowId, f64, f64); 16]> = (band.heads_from(0))
            .map(|it| {
                (it.flow, self.service(it.flow, now, memory), (now - it.queued).micros() as f64)
            })
            .collect();
        let relative_service = normaliser(flows.iter().map(|&(_, service, _)| service));
        let relative_wait = normaliser(flows.iter().map(|&(_, _, wait)| wait));
        let scored = flows.iter().map(|&(flow, service, wait)| {
            let need = self.service_weight * (1.0 - relative_service(service));
            (flow, need + self.wait_weight * relative_wait(wait))
        });
        let best = scored.reduce(|best, next| if next.1 > best.1 { next } else { best });
        best.map_or_else(|| band.best().flow, |(flow, _)| flow)
    }

    fn served(&self, flow: FlowId, (prompt, reply): (u32, u32), memory: &mut MemoryMut) {
        let service =
            self.service(flow, memory.now, memory) + f64::from(prompt) + 2.0 * f64::from(reply);
        memory.set(flow, service.to_bits());
        if let Some(limit) = self.idle_limit {
            memory.forget_older_than(limit);
        }
    }
}
