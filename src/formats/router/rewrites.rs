//! `InferenceModelRewrite`s: the model that is served in place of the one that a request names.

use fleetwarp_base::InputError;
use fleetwarp_router::spec::{ModelRewrites, Rewrite};
use serde::Deserialize;

use super::bundle::Manifest;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleKeys {
    matches: Option<Vec<MatchKeys>>,
    targets: Vec<TargetKeys>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MatchKeys {
    model: ModelKeys,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ModelKeys {
    #[serde(rename = "type")]
    _kind: Option<MatchKind>,
    value: String,
}

#[derive(Deserialize)]
enum MatchKind {
    Exact,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct TargetKeys {
    model_rewrite: String,
    weight: Option<u32>,
}

pub fn read(rewrites: &[&Manifest]) -> Result<ModelRewrites, InputError> {
    let mut rules = Vec::new();
    for object in rewrites {
        for (index, rule) in object.list::<RuleKeys>("spec.rules")?.into_iter().enumerate() {
            let names = rule.matches.into_iter().flatten().map(|it| it.model.value).collect();
            let path = format!("spec.rules[{index}].targets");
            rules.push(rewrite(object, &path, names, rule.targets)?);
        }
    }
    Ok(ModelRewrites(rules))
}

fn rewrite(
    object: &Manifest,
    path: &str,
    models: Vec<String>,
    targets: Vec<TargetKeys>,
) -> Result<Rewrite, InputError> {
    let weighted = targets.iter().filter(|target| target.weight.is_some()).count();
    if weighted != 0 && weighted != targets.len() {
        return Err(object.error(path, "only some have a `weight`", "give one to all or none"));
    }
    let targets = targets.into_iter().map(|it| (it.model_rewrite, it.weight.unwrap_or(1)));
    let targets: Vec<(String, u32)> = targets.filter(|&(_, weight)| weight > 0).collect();
    if targets.is_empty() {
        return Err(object.error(path, "none can be drawn", "give one with a weight above 0"));
    }
    Ok(Rewrite { origin: format!("{}: {path}", object.origin), models, targets })
}
