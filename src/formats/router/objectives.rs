//! The priority of each request, from `InferenceObjective`s.

use std::collections::BTreeMap;

use fleetwarp_base::InputError;
use fleetwarp_router::spec::Priorities;

use super::bundle::Manifest;
use super::helm::Objective;

const SPEC_KEYS: [&str; 4] = ["priority", "poolRef", "poolRefs", "poolSelector"];

pub fn read(
    rendered: Vec<Objective>,
    objectives: &[&Manifest],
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
    Ok(Priorities { stated: !by_objective.is_empty(), by_objective })
}
