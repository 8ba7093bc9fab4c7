//! Applies the router's model rewrites to the workload's clients.
//!
//! A pool serves one base model, so all that a rewrite can change is a request's LoRA adapter.

use std::collections::{BTreeMap, BTreeSet};

use fleetwarp_router::spec::RouterSpec;
use fleetwarp_workload::Client;

use crate::lora::LoraSpec;
use crate::processes::Rewrites;

/// Gives each client that is rewritten its first target, and appends a copy for each other one.
/// Also gives each such client's target, by its index.
pub fn rewrite_models(
    spec: &mut RouterSpec,
    base_model: &str,
    lora: Option<&LoraSpec>,
    clients: &mut Vec<Client>,
) -> (Rewrites, BTreeMap<usize, String>) {
    let is_adapter = |name: &str| lora.iter().flat_map(|it| &it.adapters).any(|it| it.id == name);
    let (mut rewrites, mut warnings) = (Rewrites::default(), BTreeSet::new());
    let mut targets = BTreeMap::new();
    for index in 0..clients.len() {
        let Client { adapter, model, .. } = &clients[index];
        let asked = [adapter, model].into_iter().find(|name| !name.is_empty());
        let Some(rule) = spec.rewrites.of(asked.map_or(base_model, String::as_str)) else {
            continue;
        };
        let mut shares = Vec::new();
        for (target, weight) in &rule.targets {
            let adapter = if is_adapter(target) { target.clone() } else { String::new() };
            if adapter.is_empty() && target != base_model {
                let warning =
                    format!("`{target}` is not a LoRA adapter, so it is taken for a base model");
                warnings.insert(format!("{}: {warning}", rule.origin));
            }
            let served = Client { adapter, ..clients[index].clone() };
            targets.insert(if shares.is_empty() { index } else { clients.len() }, target.clone());
            if shares.is_empty() {
                clients[index] = served;
                shares.push((index as u32, *weight));
            } else {
                shares.push((clients.len() as u32, *weight));
                clients.push(served);
            }
        }
        rewrites.split(index as u32, shares);
    }
    spec.warnings.extend(warnings);
    (rewrites, targets)
}
