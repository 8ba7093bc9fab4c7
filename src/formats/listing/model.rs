//! A model's size, counted over its embedding, layers and head. Drafters, lookup tables, norms and
//! biases are left out.

use serde::Deserialize;
use serde_json::json;

use super::{Facts, facts, parse};
use crate::base::{InputError, yaml};
use crate::formats::catalog::ModelFiles;
use crate::formats::{Source, hf};

#[derive(Deserialize)]
struct Graph {
    global: Global,
    layer_kinds: Vec<LayerKind>,
    stack: Stack,
    #[serde(default)]
    head: Vec<Node>,
}

#[derive(Deserialize)]
struct Global {
    hidden_size: f64,
    vocab_size: f64,
    weight_dtype: String,
    #[serde(default)]
    tie_word_embeddings: bool,
    context_window: Option<u64>,
}

#[derive(Deserialize)]
struct LayerKind {
    id: String,
    nodes: Vec<Node>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stack {
    prologue: Vec<String>,
    pattern: Vec<String>,
    repeat: u32,
    epilogue: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    op: String,
    n: f64,
    k: f64,
    experts: f64,
    top_k: f64,
    latent_size: Option<f64>,
    shared_experts: f64,
    shared_intermediate_size: Option<f64>,
    aliases: Option<String>,
}

pub fn of_graph(source: &Source) -> Facts {
    parse::<Graph>(source)?.summary(&source.origin)
}

pub fn of_config(files: &ModelFiles) -> Facts {
    let origin = &files.description.origin;
    yaml::decode::<Graph>(origin, "", hf::graph(files)?)?.summary(origin)
}

impl Graph {
    fn summary(&self, origin: &str) -> Facts {
        let (global, layers) = (&self.global, self.layers(origin)?);
        let tables = f64::from(!global.tie_word_embeddings);
        let billions = |experts: fn(&Node) -> f64| {
            let of = |nodes: &[Node]| nodes.iter().map(|n| n.weights(experts(n))).sum::<f64>();
            let stack: f64 =
                layers.iter().map(|(count, nodes)| f64::from(*count) * of(nodes)).sum();
            let weights = tables * global.vocab_size * global.hidden_size + stack + of(&self.head);
            (weights / 1e7).round() / 100.0
        };
        facts(json!({
            "billion_weights": billions(|node| node.experts),
            "billion_active": billions(|node| node.top_k),
            "dtype": global.weight_dtype,
            "layers": layers.iter().map(|(count, _)| u64::from(*count)).sum::<u64>(),
            "context_tokens": global.context_window,
        }))
    }

    /// The nodes of each entry of the stack, with the number of layers that it stands for.
    fn layers(&self, origin: &str) -> Result<Vec<(u32, &[Node])>, InputError> {
        let Stack { prologue, pattern, repeat, epilogue } = &self.stack;
        let once = prologue.iter().chain(epilogue).map(|id| (1, id));
        let resolve = |(count, id): (u32, &String)| {
            let kind = self.layer_kinds.iter().find(|kind| kind.id == *id);
            kind.map(|kind| (count, kind.nodes.as_slice())).ok_or_else(|| {
                InputError::new(origin, "stack", format!("`{id}` is no layer kind"), "define it")
            })
        };
        once.chain(pattern.iter().map(|id| (*repeat, id))).map(resolve).collect()
    }
}

impl Node {
    /// Its weights, with `routed` of its experts if it has any.
    fn weights(&self, routed: f64) -> f64 {
        match self.op.as_str() {
            "GEMM" if self.aliases.is_none() => self.n * self.k,
            "GroupedGEMM" => {
                let shared = self.shared_experts * self.shared_intermediate_size.unwrap_or(self.n);
                3.0 * (routed * self.n * self.latent_size.unwrap_or(self.k) + shared * self.k)
            }
            _ => 0.0,
        }
    }
}
