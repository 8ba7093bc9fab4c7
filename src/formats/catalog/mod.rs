//! The catalog: model graphs, chips, fabrics and workload presets, each found by name.

mod draft_model;
mod format;
mod graph;
mod graph_file;
mod hardware;
mod method;
mod model_files;
mod node;
mod ops;
mod preset;
mod storage;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_yaml::Value;

pub use format::{Dtype, KvFormat, WeightFormat};
pub use graph::{ModelGraph, Speculator};
pub use hardware::{Chip, Fabric, GIB};
pub use method::QuantizationMethod;
pub use model_files::ModelFiles;
pub use node::{Emit, Node, Op, Split};
pub use ops::{
    Attention, AttentionKind, Cache, CacheKind, Collective, Elementwise, Experts, Gather, Gemm,
    Per, Recurrent, RecurrentKind, Residency, TableShard,
};
pub use preset::{Lengths, Preset};
pub use storage::StorageDevice;

use super::source::{Folder, LookupError, Source};
use super::{Pool, Scenario, hf};
use crate::base::{InputError, yaml};

/// What may describe a model, in order of preference.
const MODEL_FILES: [&str; 2] = ["/graph.yaml", "/config.json"];

/// A folder in BLIS's catalog layout. Files are read when they are asked for, so an entry that
/// cannot be simulated troubles only the scenarios that name it.
#[derive(Clone, Debug)]
pub struct Catalog {
    folder: Folder,
    graphs: Arc<Mutex<Graphs>>,
}

/// The graphs read so far, by their files' texts and the chip's family.
type Graphs = HashMap<(String, Option<String>, Option<u32>), Arc<ModelGraph>>;

/// The catalog entries that a scenario names.
#[derive(Clone, Debug)]
pub struct Platform {
    pub graph: Arc<ModelGraph>,
    pub chip: Chip,
    pub fabric: Option<Fabric>,
}

impl Catalog {
    /// The catalog at `folder`, or the built-in one.
    pub fn open(folder: Option<&Path>) -> Result<Catalog, InputError> {
        let folder = Folder::open("--catalog", folder, "models", "catalog/")?;
        Ok(Catalog { folder, graphs: Arc::default() })
    }

    /// Reads the model, chip and fabric of one of `scenario`'s pools.
    pub fn platform(&self, scenario: &Scenario, pool: &Pool) -> Result<Platform, InputError> {
        let at = |key| move |error| scenario.lookup_error(key, error, "--catalog");
        let fabric = scenario.cluster.fabric.as_deref().map(|name| self.fabric(name));
        let is_usual = pool.hardware == scenario.cluster.hardware;
        let place = format!("{}.hardware", if is_usual { "cluster" } else { &pool.place });
        let chip = self.chip(&pool.hardware);
        let chip = chip.map_err(|error| scenario.lookup_error(&place, error, "--catalog"))?;
        let model = scenario.model_config.clone().map_or_else(|| self.model(&scenario.model), Ok);
        let model = model.map_err(at("model"))?;
        let names = [&model.description.origin, &scenario.model];
        let named = names.into_iter().find_map(|name| hf::named_format(name));
        let named = named.filter(|_| model.is_config() && pool.quantization().is_none());
        let mut graph = self.graph(model, chip.family())?;
        // Such a config has lost its declaration, and the name does not say which layers it covered.
        if let Some(format) = named.filter(|_| !graph.is_quantised()) {
            let problem = format!("is named for {format}, but its config declares no quantisation");
            let remedy = format!(
                "give the checkpoint's whole config.json with any hf_quant_config.json beside it, \
                 set `{}.engine.quantization` to {format}, or rename a 16-bit model",
                pool.place
            );
            return Err(scenario.error("model", problem, remedy));
        }
        if let Some((place, name)) = pool.draft_model() {
            let draft = self.graph(self.model(name).map_err(at(place))?, chip.family())?;
            graph = Arc::new(graph.drafted_by(&draft));
        }
        if let Some(drafter) = pool.drafting_network().filter(|_| graph.speculator.is_none()) {
            graph = Arc::new(graph.with_assumed(drafter));
        }
        Ok(Platform { graph, chip, fabric: fabric.transpose().map_err(at("cluster.fabric"))? })
    }

    /// Reads the storage class that `scenario` calls `name` at the key path `place`.
    pub fn storage(
        &self,
        scenario: &Scenario,
        place: &str,
        name: &str,
    ) -> Result<StorageDevice, InputError> {
        let devices = storage::parse(&self.folder.read("devices/storage.yaml")?)?;
        devices.iter().find(|device| device.name == name).cloned().ok_or_else(|| {
            let problem = format!("`{name}` is not in {}devices/storage.yaml", self.folder);
            let known = devices.iter().map(|device| device.name.clone()).collect();
            scenario.lookup_error(place, LookupError::Unknown { problem, known }, "--catalog")
        })
    }

    /// Reads the workload preset called `name`.
    pub fn preset(&self, name: &str) -> Result<Preset, InputError> {
        let source = self.folder.entry("workloads/", name, ".yaml");
        Preset::parse(&source.map_err(|error| error.asked_at("workload preset", "", "--catalog"))?)
    }

    /// The graph of `model`, a graph file or a Hugging Face config, on one family of chips.
    fn graph(&self, model: ModelFiles, family: Option<u32>) -> Result<Arc<ModelGraph>, InputError> {
        let Source { origin, text } = &model.description;
        let key = (text.clone(), model.quantisation.as_ref().map(|file| file.text.clone()), family);
        if let Some(graph) = self.graphs.lock().get(&key) {
            return Ok(Arc::clone(graph));
        }
        let document =
            if model.is_config() { hf::graph(&model)? } else { yaml::parse(origin, text)? };
        let graph = Arc::new(graph_file::read(origin, document, family)?);
        self.graphs.lock().insert(key, Arc::clone(&graph));
        Ok(graph)
    }

    fn model(&self, name: &str) -> Result<ModelFiles, LookupError> {
        let files = MODEL_FILES.map(|file| format!("models/{name}{file}"));
        match files.iter().find(|file| self.folder.contains(file)) {
            Some(file) => Ok(ModelFiles::in_folder(&self.folder, file)?),
            None => Err(LookupError::Unknown {
                problem: format!("`{name}` is not in {}models/", self.folder),
                known: self.model_names(),
            }),
        }
    }

    pub fn model_names(&self) -> Vec<String> {
        let mut names = MODEL_FILES.map(|file| self.folder.names("models/", file)).concat();
        names.sort();
        names.dedup();
        names
    }

    pub fn chips(&self) -> Result<Vec<Chip>, InputError> {
        let read =
            |name: String| Chip::parse(&name, &self.folder.read(&format!("hardware/{name}.yaml"))?);
        self.folder.names("hardware/", ".yaml").into_iter().map(read).collect()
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
