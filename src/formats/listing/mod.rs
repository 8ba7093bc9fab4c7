//! Summaries of the scenarios, catalog entries and coefficient sets that can be named.
//!
//! Only the keys that are shown are read. Whether an entry can be simulated depends on the
//! deployment that names it, and is checked there.

mod model;

use std::path::Path;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::catalog::ModelFiles;
use super::source::{Folder, Source};
use crate::base::{InputError, yaml};

/// A catalog and a registry, with the built-in scenarios.
pub struct Inventory {
    catalog: Folder,
    registry: Folder,
}

/// Something that can be named. One unreadable file does not hide the others.
pub struct Entry {
    pub name: String,
    pub facts: Facts,
}

/// Figures by name, each name with its unit.
type Facts = Result<Map<String, Value>, InputError>;

#[derive(Deserialize)]
struct ScenarioKeys {
    model: String,
    cluster: ClusterKeys,
}

#[derive(Deserialize)]
struct ClusterKeys {
    hardware: String,
    nodes: u64,
    gpus_per_node: u64,
}

#[derive(Deserialize, Serialize)]
struct Chip {
    #[serde(alias = "MemoryGiB")]
    memory_gib: f64,
    #[serde(alias = "BwPeakTBs")]
    memory_tb_s: f64,
    #[serde(alias = "TFlopsPeak")]
    bf16_tflops: f64,
    #[serde(alias = "TFlopsFP8")]
    fp8_tflops: Option<f64>,
    #[serde(alias = "TFlopsNVFP4")]
    fp4_tflops: Option<f64>,
    #[serde(alias = "IntraNodeBwGBps")]
    link_gb_s: f64,
}

#[derive(Deserialize, Serialize)]
struct Fabric {
    #[serde(alias = "InterNodeBwGBps")]
    gb_s_per_gpu: f64,
}

#[derive(Deserialize, Serialize)]
struct Device {
    #[serde(alias = "read_bandwidth_mb_s", alias = "read_bandwidth")]
    read_mb_s: f64,
    #[serde(alias = "write_bandwidth_mb_s", alias = "write_bandwidth")]
    write_mb_s: f64,
    #[serde(alias = "base_latency_us", alias = "base_latency")]
    latency_us: f64,
}

/// A replay preset has no lengths.
#[derive(Deserialize)]
struct PresetKeys {
    prompt: Option<LengthKeys>,
    output: Option<LengthKeys>,
}

#[derive(Deserialize)]
struct LengthKeys {
    tokens: u64,
}

#[derive(Deserialize)]
struct SetKeys {
    coefficients: Vec<IgnoredAny>,
}

impl Inventory {
    /// The folders that `--catalog` and `--registry` gave, or the built-in ones.
    pub fn open(catalog: Option<&Path>, registry: Option<&Path>) -> Result<Inventory, InputError> {
        Ok(Inventory {
            catalog: Folder::open("--catalog", catalog, "models", "catalog/")?,
            registry: Folder::open("--registry", registry, "coefficients", "registry/")?,
        })
    }

    pub fn scenarios(&self) -> Vec<Entry> {
        shelf(&Folder::BuiltIn(""), "", ".yaml", |source| {
            let first = yaml::documents(&source.origin, &source.text)?.into_iter().next();
            let ScenarioKeys { model, cluster } =
                yaml::decode(&source.origin, "", first.unwrap_or_default())?;
            let gpus = cluster.nodes * cluster.gpus_per_node;
            facts(json!({"model": model, "chip": cluster.hardware, "gpus": gpus}))
        })
    }

    pub fn models(&self) -> Vec<Entry> {
        let mut entries = shelf(&self.catalog, "models/", "/graph.yaml", model::of_graph);
        entries.extend(self.catalog.names("models/", "/config.json").into_iter().map(|name| {
            let files = ModelFiles::in_folder(&self.catalog, &format!("models/{name}/config.json"));
            Entry { name, facts: files.and_then(|files| model::of_config(&files)) }
        }));
        // The sort is stable, so a model with both files keeps its graph.
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        entries.dedup_by(|a, b| a.name == b.name);
        entries
    }

    pub fn chips(&self) -> Vec<Entry> {
        shelf(&self.catalog, "hardware/", ".yaml", |source| facts(parse::<Chip>(source)?))
    }

    pub fn fabrics(&self) -> Vec<Entry> {
        shelf(&self.catalog, "networks/", ".yaml", |source| facts(parse::<Fabric>(source)?))
    }

    pub fn devices(&self) -> Vec<Entry> {
        const FILE: &str = "devices/storage.yaml";
        if !self.catalog.contains(FILE) {
            return Vec::new();
        }
        let entries = self.catalog.read(FILE).and_then(|source| {
            let classes: std::collections::BTreeMap<String, serde_yaml::Value> = parse(&source)?;
            let entry = |(name, keys): (String, _)| Entry {
                facts: yaml::decode::<Device>(&source.origin, &name, keys).and_then(facts),
                name,
            };
            Ok(classes.into_iter().map(entry).collect())
        });
        entries.unwrap_or_else(|error| vec![Entry { name: FILE.to_owned(), facts: Err(error) }])
    }

    pub fn presets(&self) -> Vec<Entry> {
        shelf(&self.catalog, "workloads/", ".yaml", |source| {
            let PresetKeys { prompt, output } = parse(source)?;
            let [prompt, output] = [prompt, output].map(|lengths| lengths.map(|it| it.tokens));
            facts(json!({"mean_prompt_tokens": prompt, "mean_output_tokens": output}))
        })
    }

    pub fn coefficient_sets(&self) -> Vec<Entry> {
        shelf(&self.registry, "coefficients/", ".yaml", |source| {
            facts(json!({"entries": parse::<SetKeys>(source)?.coefficients.len()}))
        })
    }
}

/// An entry for each file `<shelf><name><suffix>`.
fn shelf(folder: &Folder, shelf: &str, suffix: &str, summary: fn(&Source) -> Facts) -> Vec<Entry> {
    let entry = |name| {
        let source = folder.read(&format!("{shelf}{name}{suffix}"));
        Entry { name, facts: source.and_then(|source| summary(&source)) }
    };
    folder.names(shelf, suffix).into_iter().map(entry).collect()
}

fn parse<T: DeserializeOwned>(source: &Source) -> Result<T, InputError> {
    yaml::parse(&source.origin, &source.text)
}

fn facts(summary: impl Serialize) -> Facts {
    match json!(summary) {
        Value::Object(facts) => Ok(facts),
        _ => unreachable!("every summary has named fields"),
    }
}
