//! Summaries of the scenarios, catalog entries and coefficient sets that can be named.
//!
//! Whether an entry can be simulated depends on the deployment that names it, and is checked there.

use fleetwarp_base::{InputError, yaml};
use fleetwarp_pricing::catalog::{Experts, ModelGraph, Node, Op, StorageDevice};
use serde_json::{Value, json};

use super::catalog::hardware::{ChipFile, FabricFile};
use super::catalog::{Preset, STORAGE_FILE, parse_commented};
use super::registry::{SETS, Set};
use super::scenario::{ClusterKeys, Library};
use super::source::{Folder, Source};

/// Something that can be named. One unreadable file does not hide the others.
pub struct Entry {
    pub name: String,
    pub facts: Facts,
}

/// An object of figures by name, each name with its unit.
type Facts = Result<Value, InputError>;

impl Entry {
    /// An unreadable entry has none.
    pub fn figures(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.facts.iter().filter_map(Value::as_object).flatten()
    }
}

pub fn scenarios() -> Vec<Entry> {
    entries(&Folder::BuiltIn(""), "", |source| {
        let scenario = yaml::documents(&source.origin, &source.text)?.swap_remove(0);
        let cluster: ClusterKeys =
            yaml::decode(&source.origin, "cluster", scenario["cluster"].clone())?;
        let gpus = u64::from(cluster.nodes.0) * u64::from(cluster.gpus_per_node.0);
        Ok(json!({"model": scenario["model"], "chip": cluster.hardware, "gpus": gpus}))
    })
}

pub fn models(Library { catalog, .. }: &Library) -> Vec<Entry> {
    let facts = |graph: ModelGraph| {
        json!({
            "billion_weights": billion_weights(&graph, |layer| layer.experts),
            "billion_active": billion_weights(&graph, |layer| layer.top_k),
            "dtype": graph.weights.dtype,
            "layers": graph.stack.len(),
            "context_tokens": graph.context_window,
        })
    };
    let entry = |name: String| Entry { facts: catalog.base_graph(&name).map(facts), name };
    catalog.model_names().into_iter().map(entry).collect()
}

pub fn chips(library: &Library) -> Vec<Entry> {
    entries(&library.catalog.folder, "hardware/", |source| {
        let chip: ChipFile = parse_commented(&source)?;
        Ok(json!({
            "memory_gib": chip.memory_gib.0,
            "memory_tb_s": chip.memory_tb_s.0,
            "bf16_tflops": chip.tflops_bf16.0,
            "fp8_tflops": chip.tflops_fp8.map(|rate| rate.0),
            "fp4_tflops": chip.tflops_fp4.map(|rate| rate.0),
            "link_gb_s": chip.nvlink_gb_s.0,
        }))
    })
}

pub fn fabrics(library: &Library) -> Vec<Entry> {
    entries(&library.catalog.folder, "networks/", |source| {
        Ok(json!({"gb_s_per_gpu": parse_commented::<FabricFile>(&source)?.gb_s.0}))
    })
}

pub fn devices(Library { catalog, .. }: &Library) -> Vec<Entry> {
    let entry = |StorageDevice { name, read_rate, write_rate, latency_us }| {
        let facts =
            json!({"read_mb_s": read_rate, "write_mb_s": write_rate, "latency_us": latency_us});
        Entry { name, facts: Ok(facts) }
    };
    match catalog.folder.contains(STORAGE_FILE).then(|| catalog.devices()) {
        None => Vec::new(),
        Some(Ok(devices)) => devices.into_iter().map(entry).collect(),
        Some(Err(error)) => vec![Entry { name: STORAGE_FILE.to_owned(), facts: Err(error) }],
    }
}

pub fn presets(library: &Library) -> Vec<Entry> {
    entries(&library.catalog.folder, "workloads/", |source| {
        let preset = Preset::unless_replay(&source)?;
        let (prompt, output) = preset.map(|it| (it.prompt.mean, it.output.mean)).unzip();
        Ok(json!({"mean_prompt_tokens": prompt, "mean_output_tokens": output}))
    })
}

pub fn coefficient_sets(library: &Library) -> Vec<Entry> {
    entries(&library.registry.folder, SETS, |source| {
        Ok(json!({"entries": Set::parse(source)?.entries.len()}))
    })
}

/// An entry for each YAML file in `subfolder`.
fn entries(folder: &Folder, subfolder: &str, summary: fn(Source) -> Facts) -> Vec<Entry> {
    let entry = |name| {
        let facts = folder.read(&format!("{subfolder}{name}.yaml")).and_then(summary);
        Entry { name, facts }
    };
    folder.names(subfolder, ".yaml").into_iter().map(entry).collect()
}

/// The weights of a model's embedding, layers and head, with `routed` of each layer's experts.
/// Drafters, lookup tables, norms and biases are left out.
fn billion_weights(graph: &ModelGraph, routed: fn(&Experts) -> u32) -> f64 {
    let of_node = |node: &Node| match &node.op {
        Op::Gemm(gemm) if node.aliases.is_none() => gemm.weights(),
        Op::Experts(layer) => {
            let routed = f64::from(node.routed_experts().map_or(0, routed));
            routed * layer.expert_weights() + layer.shared_weights()
        }
        _ => 0.0,
    };
    let nodes = graph.layer_nodes().chain(graph.head.iter().map(|node| (1.0, node)));
    let weights: f64 = nodes.map(|(count, node)| count * of_node(node)).sum();
    let table = f64::from(graph.vocab_size) * f64::from(graph.hidden_size);
    let untied = if graph.tied_embeddings { 0.0 } else { table };
    ((untied + weights) / 1e7).round() / 100.0
}
