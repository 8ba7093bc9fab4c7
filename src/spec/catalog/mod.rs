//! The catalog: model graphs, chips, fabrics and workload presets, each found by name.

mod graph;
mod hardware;
mod node;
mod preset;
#[cfg(test)]
mod tests;

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_yaml::Value;

pub use graph::ModelGraph;
pub use hardware::{Chip, Fabric, GIB};
pub use node::{Attention, Collective, Dtype, Gemm, Node, Op, WeightFormat};
pub use preset::{Lengths, Preset};

use super::source::{Folder, LookupError, Source};
use super::{InputError, Scenario, yaml};

/// A folder in BLIS's catalog layout. Files are read when they are asked for, so an entry that
/// cannot be simulated troubles only the scenarios that name it.
#[derive(Clone, Debug)]
pub struct Catalog {
    folder: Folder,
}

/// The catalog entries that a scenario names.
#[derive(Clone, Debug)]
pub struct Platform {
    pub graph: ModelGraph,
    pub chip: Chip,
    pub fabric: Option<Fabric>,
}

impl Catalog {
    /// The catalog at `folder`, or the built-in one.
    pub fn open(folder: Option<&Path>) -> Result<Catalog, InputError> {
        Ok(Catalog { folder: Folder::open("--catalog", folder, "models", "catalog/")? })
    }

    /// Reads the model, chip and fabric of `scenario`.
    pub fn platform(&self, scenario: &Scenario) -> Result<Platform, InputError> {
        let at = |key| move |error| scenario.lookup_error(key, error, "--catalog");
        let fabric = scenario.cluster.fabric.as_deref().map(|name| self.fabric(name));
        let graph = match &scenario.model_config {
            Some(config) => ModelGraph::derive(config)?,
            None => self.graph(&scenario.model).map_err(at("model"))?,
        };
        Ok(Platform {
            graph,
            chip: self.chip(&scenario.cluster.hardware).map_err(at("cluster.hardware"))?,
            fabric: fabric.transpose().map_err(at("cluster.fabric"))?,
        })
    }

    /// Reads the workload preset called `name`.
    pub fn preset(&self, name: &str) -> Result<Preset, InputError> {
        let source = self.folder.entry("workloads/", name, ".yaml");
        Preset::parse(&source.map_err(|error| error.asked_at("workload preset", "", "--catalog"))?)
    }

    fn graph(&self, name: &str) -> Result<ModelGraph, LookupError> {
        let [graph, config] = ["/graph.yaml", "/config.json"].map(|f| format!("models/{name}{f}"));
        if self.folder.contains(&graph) {
            return Ok(ModelGraph::parse(&self.folder.read(&graph)?)?);
        }
        if self.folder.contains(&config) {
            return Ok(ModelGraph::derive(&self.folder.read(&config)?)?);
        }
        let problem = format!("`{name}` is not in {}models/", self.folder);
        Err(LookupError::Unknown { problem, known: self.model_names() })
    }

    pub fn model_names(&self) -> Vec<String> {
        let files = ["/graph.yaml", "/config.json"];
        let mut names = files.map(|file| self.folder.names("models/", file)).concat();
        names.sort();
        names.dedup();
        names
    }

    fn chip(&self, name: &str) -> Result<Chip, LookupError> {
        Ok(Chip::parse(name, &self.folder.entry("hardware/", name, ".yaml")?)?)
    }

    fn fabric(&self, name: &str) -> Result<Fabric, LookupError> {
        Ok(Fabric::parse(&self.folder.entry("networks/", name, ".yaml")?)?)
    }
}

/// Parses a file that may hold BLIS's `_comment` and `_comment_*` keys.
fn parse_commented<T: DeserializeOwned>(source: &Source) -> Result<T, InputError> {
    let mut document: Value = yaml::parse(&source.origin, &source.text)?;
    drop_comments(&mut document);
    yaml::decode(&source.origin, "", document)
}

fn drop_comments(value: &mut Value) {
    if let Value::Mapping(map) = value {
        let is_comment = |key: &str| key == "_comment" || key.starts_with("_comment_");
        map.retain(|key, _| !key.as_str().is_some_and(is_comment));
        map.values_mut().for_each(drop_comments);
    }
}
