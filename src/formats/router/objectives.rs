//! The priority of each request, from `InferenceObjective`s or the retired `InferenceModel`s.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::bundle::Manifest;
use super::helm::Objective;
use crate::base::InputError;
use crate::router::spec::Priorities;

const SPEC_KEYS: [&str; 4] = ["priority", "poolRef", "poolRefs", "poolSelector"];

#[derive(Clone, Copy, Deserialize)]
enum Criticality {
    Critical = 1,
    Standard = 0,
    Sheddable = -1,
}

pub fn read(
    rendered: Vec<Objective>,
    objectives: &[&Manifest],
    models: &[&Manifest],
    warnings: &mut Vec<String>,
) -> Result<Priorities, InputError> {
    let mut by_objective: BTreeMap<String, i32> =
        rendered.into_iter().map(|it| (it.name, it.priority.unwrap_or(0))).collect();
    for objective in objectives {
        let keys = objective.at("spec").as_mapping().into_iter().flat_map(|it| it.keys());
        for key in keys.filter_map(|key| key.as_str()).filter(|key| !SPEC_KEYS.contains(key)) {
            warnings.push(format!("{}: spec.{key}: is not a key of the kind", objective.origin));
        }
        let priority = objective.read("spec.priority")?.unwrap_or(0);
        let earlier = by_objective.insert(objective.name().to_owned(), priority);
        if let Some(earlier) = earlier.filter(|&earlier| earlier != priority) {
            let problem = format!("an objective of the same name has priority {earlier}");
            return Err(objective.error("spec.priority", problem, "keep one"));
        }
    }
    let mut by_model = BTreeMap::new();
    for model in models {
        let name: String = model.read("spec.modelName")?.unwrap_or_default();
        let priority = model.read("spec.criticality")?.unwrap_or(Criticality::Standard) as i32;
        let reading = format!("requests for `{name}` are given priority {priority}");
        warnings.push(format!("{}: the kind is retired; {reading}", model.origin));
        by_model.insert(name, priority);
    }
    let stated = !(by_objective.is_empty() && by_model.is_empty());
    Ok(Priorities { stated, by_objective, by_model })
}
