//! Goodput, under BLIS's keys.

use std::collections::BTreeMap;

use fleetwarp_workload::spec::Target;
use serde::Serialize;

use super::Class;
use crate::report::Report;

/// Over the classes that have targets.
#[derive(Serialize)]
pub struct Goodput {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goodput_rps: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slo_attainment: Option<f64>,
    pub per_class: BTreeMap<String, ClassGoodput>,
}

#[derive(Serialize)]
pub struct ClassGoodput {
    count: u64,
    #[serde(skip_serializing_if = "is_zero")]
    e2e_p99_ms: f64,
    goodput_rps: f64,
    #[serde(skip_serializing_if = "is_zero")]
    itl_mean_ms: f64,
    pub slo_attainment: f64,
    slo_attainment_by_dim: BTreeMap<&'static str, f64>,
    #[serde(skip_serializing_if = "is_zero")]
    ttft_p99_ms: f64,
}

impl Report {
    pub(in crate::report) fn goodput(&self) -> Option<Goodput> {
        let classes = self.measure.classes.iter().zip(&self.totals.breakdown.classes);
        let (mut per_class, mut good, mut early, mut judged) = (BTreeMap::new(), 0, 0, 0);
        for ((name, class), target) in classes.zip(&self.measure.targets) {
            let Some(target) = *target else { continue };
            per_class.insert(name.clone(), self.class_goodput(class, target));
            (good, early) = (good + class.good, early + class.good_from_warmup);
            judged += class.arrivals - class.undecided;
        }
        let (goodput_rps, slo_attainment) =
            (Some(self.per_second(good + early)), Some(share(good, judged)));
        (!per_class.is_empty()).then_some(Goodput { goodput_rps, slo_attainment, per_class })
    }

    fn class_goodput(&self, class: &Class, target: Target) -> ClassGoodput {
        let dimensions = [("ttft", target.ttft_ms), ("itl", target.itl_ms), ("e2e", target.e2e_ms)];
        let checked =
            dimensions.into_iter().zip(class.met).filter(|((_, target_ms), _)| *target_ms > 0.0);
        let completed = class.end_to_end.count();
        ClassGoodput {
            count: class.arrivals,
            e2e_p99_ms: class.end_to_end.percentile_ms(99.0),
            goodput_rps: self.per_second(class.good + class.good_from_warmup),
            itl_mean_ms: class.itl.mean_ms(),
            slo_attainment: share(class.good, class.arrivals - class.undecided),
            slo_attainment_by_dim: checked
                .map(|((name, _), met)| (name, share(met, completed)))
                .collect(),
            ttft_p99_ms: class.ttft.percentile_ms(99.0),
        }
    }
}

fn share(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

fn is_zero(figure: &f64) -> bool {
    *figure == 0.0
}
