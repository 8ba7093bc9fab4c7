//! A row's routing policy, as a scenario's `router` block.

use serde_json::{Map, Value, json};

use super::scenario::ORIGIN;
use crate::spec::InputError;
use crate::spec::serving_table::{Routing, Serving};

const APPROXIMATE: &str = "prefix-cache-scorer";
/// The table's names for llm-d's scorers. Any other is taken for llm-d's own.
const SCORERS: [(&str, &str); 4] = [
    ("kv-usage", "kv-cache-utilization-scorer"),
    ("queue", "queue-scorer"),
    ("prefix-approx", APPROXIMATE),
    ("prefix-precise", "precise-prefix-cache-scorer"),
];
/// The `router.` arguments that set up the approximate prefix index.
const INDEX_SETTINGS: [(&str, &str); 3] = [
    ("block-size", "blockSizeTokens"),
    ("max-prefix-blocks", "maxPrefixBlocksToMatch"),
    ("lru-blocks-per-instance", "lruCapacityPerServer"),
];

pub fn keys(serving: &Serving, notes: &mut Vec<String>) -> Result<Value, InputError> {
    // With no scorer every endpoint ties, and ties are broken at random.
    let scorers = match &serving.routing {
        _ if serving.instances == 1 && serving.prefill.is_none() => &[],
        Routing::Unstated => return Ok(Value::Null),
        Routing::Dynamo => {
            notes.push("Dynamo's router is simulated as llm-d's default one".to_owned());
            return Ok(Value::Null);
        }
        _ if serving.prefill.is_some() => {
            let problem = "a disaggregated row cannot state a policy";
            return Err(InputError::new(ORIGIN, "router", problem, "leave the cell empty"));
        }
        Routing::Random => &[],
        Routing::Scored(scorers) => scorers.as_slice(),
    };
    let (mut plugins, mut profile) = (Vec::new(), Vec::new());
    for (name, weight) in scorers {
        let kind = lookup(&SCORERS, name).unwrap_or(name);
        plugins.push(json!({"type": kind}));
        profile.push(json!({"pluginRef": kind, "weight": weight}));
        if kind == APPROXIMATE {
            let parameters = index_settings(serving, notes)?;
            plugins.push(json!({"type": "approx-prefix-cache-producer", "parameters": parameters}));
        }
    }
    let config = json!({
        "apiVersion": "llm-d.ai/v1alpha1",
        "kind": "EndpointPickerConfig",
        "plugins": plugins,
        "schedulingProfiles": [{"name": "default", "plugins": profile}],
    });
    Ok(json!({"epp_flags": [format!("--config-text={config}")]}))
}

fn index_settings(serving: &Serving, notes: &mut Vec<String>) -> Result<Value, InputError> {
    let mut settings = Map::new();
    for (name, value) in &serving.extra_args {
        let Some(setting) = name.strip_prefix("router.") else { continue };
        let Some(key) = lookup(&INDEX_SETTINGS, setting) else {
            notes.push(format!("extra_args: `{name}` is not modelled"));
            continue;
        };
        let count: u32 = value.parse().map_err(|_| {
            InputError::new(ORIGIN, name, format!("`{value}` is not a count"), "correct it")
        })?;
        settings.insert(key.to_owned(), count.into());
        // Otherwise the router would take its sizes from the engines, and not these.
        settings.insert("autoTune".to_owned(), false.into());
    }
    Ok(settings.into())
}

fn lookup(names: &[(&str, &'static str)], name: &str) -> Option<&'static str> {
    names.iter().find(|(ours, _)| *ours == name).map(|(_, theirs)| *theirs)
}
