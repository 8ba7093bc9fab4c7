//! The figures of each class, model and tenant, and of the sessions.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::report::{Report, Spread};

/// Each part is left out if the traffic has nothing to put in it.
#[derive(Serialize)]
pub struct BreakdownFigures<'a> {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub classes: BTreeMap<&'a str, ClassFigures>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub models: BTreeMap<&'a str, ModelFigures>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tenants: BTreeMap<&'a str, TenantFigures>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jain_fairness_index: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sessions: Option<SessionFigures>,
    /// The requests that admission turned away, for each class that has any.
    #[serde(skip)]
    pub shed: BTreeMap<&'a str, u64>,
    #[serde(skip)]
    pub priority_inversions: u64,
}

#[derive(Serialize)]
pub struct ClassFigures {
    pub generated_requests: u64,
    pub ttft: Spread,
    pub request_itl: Spread,
    pub e2e: Spread,
}

#[derive(Serialize)]
pub struct ModelFigures {
    pub responses_per_sec: f64,
    pub tokens_per_sec: f64,
    pub ttft: Spread,
    pub e2e: Spread,
}

#[derive(Serialize)]
pub struct TenantFigures {
    pub completed_requests: u64,
    pub output_tokens: u64,
}

#[derive(Serialize)]
pub struct SessionFigures {
    pub count: u64,
    pub cold_ttft: Spread,
    pub warm_ttft: Spread,
    pub duration: Spread,
}

impl Report {
    pub(in crate::report) fn breakdown(&self) -> BreakdownFigures<'_> {
        let (measure, totals) = (&self.measure, &self.totals.breakdown);
        let classes = named(&measure.classes, &totals.classes, |class| {
            (class.arrivals > 0).then(|| ClassFigures {
                generated_requests: class.arrivals,
                ttft: class.ttft.spread(),
                request_itl: class.itl.spread(),
                e2e: class.end_to_end.spread(),
            })
        });
        let models = named(&measure.models, &totals.models, |model| {
            (model.ttft.count() > 0).then(|| ModelFigures {
                responses_per_sec: self.per_second(model.work.responses),
                tokens_per_sec: self.per_second(model.work.output_tokens),
                ttft: model.ttft.spread(),
                e2e: model.end_to_end.spread(),
            })
        });
        let tenants = named(&measure.tenants, &totals.tenants, |tenant| {
            let (completed_requests, output_tokens) = (tenant.responses, tenant.output_tokens);
            (completed_requests > 0).then_some(TenantFigures { completed_requests, output_tokens })
        });
        let sessions = Some(&totals.sessions).filter(|it| it.count > 0).map(|it| SessionFigures {
            count: it.count,
            cold_ttft: it.cold.spread(),
            warm_ttft: it.warm.spread(),
            duration: it.duration.spread(),
        });
        BreakdownFigures {
            classes,
            models,
            jain_fairness_index: jain_index(&tenants),
            tenants,
            sessions,
            shed: named(&measure.classes, &totals.shed, |&shed| (shed > 0).then_some(shed)),
            priority_inversions: totals.inversions.count,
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
fn jain_index(tenants: &BTreeMap<&str, TenantFigures>) -> Option<f64> {
    let tokens = tenants.values().map(|tenant| tenant.output_tokens as f64);
    let (sum, squares) = (tokens.clone().sum::<f64>(), tokens.map(|it| it * it).sum::<f64>());
    let index = if squares > 0.0 { sum * sum / (tenants.len() as f64 * squares) } else { 1.0 };
    (!tenants.is_empty()).then_some(index)
}
