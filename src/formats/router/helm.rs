//! The values of the router's Helm chart. Keys that bear on no decision are passed over.

use fleetwarp_base::InputError;
use fleetwarp_base::yaml::text_of;
use fleetwarp_router::spec::{Labels, PodSelection};
use serde::Deserialize;
use serde_yaml::Value;

use super::EppFlags;
use super::bundle::{DeployedRouter, FoundConfig, Manifest};
use super::flags::ConfigFlag;
use super::inference_pool::count_ports;

/// The chart's own configuration, which is the router's default.
pub const DEFAULT_FILE: &str = "default-plugins.yaml";

/// Where one generation of the chart keeps each setting.
struct Chart {
    router: &'static str,
    servers: &'static str,
    ports: &'static str,
    objectives: &'static str,
}

const CURRENT: Chart = Chart {
    router: "router.epp",
    servers: "router.modelServers.matchLabels",
    ports: "router.modelServers.targetPorts",
    objectives: "router.inferenceObjectives",
};
const OLDER: Chart = Chart {
    router: "inferenceExtension",
    servers: "inferencePool.modelServers.matchLabels",
    ports: "inferencePool.targetPorts",
    objectives: "inferenceObjectives",
};

/// What the chart would render.
pub struct Release {
    pub router: DeployedRouter,
    pub configs: Vec<FoundConfig>,
    pub pods: PodSelection,
    pub objectives: Vec<Objective>,
}

#[derive(Deserialize)]
pub struct Objective {
    pub name: String,
    pub priority: Option<i32>,
}

pub fn are_values(document: &Value) -> bool {
    ["router", OLDER.router, "inferencePool"].iter().any(|key| document[key].is_mapping())
}

/// Merges as Helm does: maps key by key, and anything else whole.
pub fn overlay(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Mapping(base), Value::Mapping(over)) => {
            for (key, value) in over {
                overlay(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}

pub fn render(values: &Manifest) -> Result<Release, InputError> {
    let chart = if values.at("router").is_mapping() { CURRENT } else { OLDER };
    let key = |key| format!("{}.{key}", chart.router);
    let mut flags =
        EppFlags::deployed(&values.origin, &key("flags"), &words(values, &key("flags"))?)?;
    // The chart elects a leader among several replicas unless it is told not to.
    flags.leader_election.get_or_insert(true);
    if let Some(path) = values.read(&key("pluginsConfigFile"))? {
        let origin = format!("{}: {}", values.origin, key("pluginsConfigFile"));
        flags.config.get_or_insert(ConfigFlag::File { origin, path });
    }
    let replicas = values.read(&key("replicas"))?.unwrap_or(1);
    Ok(Release {
        router: DeployedRouter { origin: values.origin.clone(), flags, replicas },
        configs: values.configs_at(&key("pluginsCustomConfig")),
        pods: PodSelection {
            origin: format!("{}: {}", values.origin, chart.servers),
            selector: values.read::<Labels>(chart.servers)?.unwrap_or_default().into(),
            ports: count_ports(values, chart.ports)?,
        },
        objectives: values.list(chart.objectives)?,
    })
}

/// Flags are a map, or in the older chart a list of names and values.
fn words(values: &Manifest, path: &str) -> Result<Vec<String>, InputError> {
    let pairs: Vec<(&Value, &Value)> = match values.at(path) {
        Value::Null => Vec::new(),
        Value::Mapping(flags) => flags.iter().collect(),
        Value::Sequence(flags) => flags.iter().map(|it| (&it["name"], &it["value"])).collect(),
        _ => return Err(values.error(path, "is not a map", "write each flag as `name: value`")),
    };
    let word = |(name, value)| {
        let word =
            text_of(name).zip(text_of(value)).map(|(name, value)| format!("--{name}={value}"));
        word.ok_or_else(|| values.error(path, "holds a list or a map", "write `name: value`"))
    };
    // Helm drops a key whose value is null.
    pairs.into_iter().filter(|(_, value)| !value.is_null()).map(word).collect()
}
