//! The figures of each class, model and tenant, and of the sessions.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::fleet::report::Results;
use crate::fleet::report::latency::{Fine, Latencies};

/// Each part is left out if the traffic has nothing to put in it.
#[derive(Serialize)]
pub struct BreakdownMetrics<'a> {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub classes: BTreeMap<&'a str, ClassMetrics>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub models: BTreeMap<&'a str, ModelMetrics>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tenants: BTreeMap<&'a str, TenantMetrics>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jain_fairness_index: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sessions: Option<SessionMetrics>,
}

#[derive(Serialize)]
pub struct ClassMetrics {
    pub generated_requests: u64,
    pub ttft: Spread,
    pub request_itl: Spread,
    pub e2e: Spread,
}

#[derive(Serialize)]
pub struct ModelMetrics {
    pub responses_per_sec: f64,
    pub tokens_per_sec: f64,
    pub ttft: Spread,
    pub e2e: Spread,
}

#[derive(Serialize)]
pub struct TenantMetrics {
    pub completed_requests: u64,
    pub output_tokens: u64,
}

#[derive(Serialize)]
pub struct SessionMetrics {
    pub count: u64,
    pub cold_ttft: Spread,
    pub warm_ttft: Spread,
    pub duration: Spread,
}

#[derive(Clone, Copy, Serialize)]
pub struct Spread {
    pub count: u64,
    pub mean_ms: f64,
    pub p50_ms: f64,
    pub p95_ms: f64,
    pub p99_ms: f64,
}

impl From<&Latencies<Fine>> for Spread {
    fn from(latencies: &Latencies<Fine>) -> Spread {
        let [p50_ms, p95_ms, p99_ms] =
            [50.0, 95.0, 99.0].map(|percent| latencies.percentile_ms(percent));
        Spread { count: latencies.count(), mean_ms: latencies.mean_ms(), p50_ms, p95_ms, p99_ms }
    }
}

impl Results {
    pub(in crate::fleet::report) fn breakdown(&self) -> BreakdownMetrics<'_> {
        let (measure, totals) = (&self.measure, &self.totals.breakdown);
        let classes = named(&measure.classes, &totals.classes, |class| {
            (class.arrivals > 0).then(|| ClassMetrics {
                generated_requests: class.arrivals,
                ttft: (&class.ttft).into(),
                request_itl: (&class.itl).into(),
                e2e: (&class.end_to_end).into(),
            })
        });
        let models = named(&measure.models, &totals.models, |model| {
            (model.ttft.count() > 0).then(|| ModelMetrics {
                responses_per_sec: self.per_second(model.work.responses),
                tokens_per_sec: self.per_second(model.work.output_tokens),
                ttft: (&model.ttft).into(),
                e2e: (&model.end_to_end).into(),
            })
        });
        let tenants = named(&measure.tenants, &totals.tenants, |tenant| {
            let (completed_requests, output_tokens) = (tenant.responses, tenant.output_tokens);
            (completed_requests > 0).then_some(TenantMetrics { completed_requests, output_tokens })
        });
        let sessions = Some(&totals.sessions).filter(|it| it.count > 0).map(|it| SessionMetrics {
            count: it.count,
            cold_ttft: (&it.cold).into(),
            warm_ttft: (&it.warm).into(),
            duration: (&it.duration).into(),
        });
        BreakdownMetrics {
            classes,
            models,
            jain_fairness_index: jain_index(&tenants),
            tenants,
            sessions,
        }
    }
}

fn named<'a, T, M>(
    names: &'a [String],
    totals: &[T],
    of: impl Fn(&T) -> Option<M>,
) -> BTreeMap<&'a str, M> {
    names
        .iter()
        .zip(totals)
        .filter_map(|(name, totals)| Some((name.as_str(), of(totals)?)))
        .collect()
}

/// 1 if all tenants got as many tokens, and 1/n if one of n got them all.
fn jain_index(tenants: &BTreeMap<&str, TenantMetrics>) -> Option<f64> {
    let tokens = tenants.values().map(|tenant| tenant.output_tokens as f64);
    let (sum, squares) = (tokens.clone().sum::<f64>(), tokens.map(|it| it * it).sum::<f64>());
    let index = if squares > 0.0 { sum * sum / (tenants.len() as f64 * squares) } else { 1.0 };
    (!tenants.is_empty()).then_some(index)
}
