//! A model graph: all that pricing knows of a model.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_yaml::{Mapping, Value};

use super::node::{DENSE_ONLY, Dtype, Node, Op, Scale, Size, WeightFormat};
use crate::spec::bounded::{MAX_TOKENS, OrUnset};
use crate::spec::{InputError, Source, hf, yaml};

/// A model's operations, with shapes for the whole model, before any parallel split.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelGraph {
    pub hidden_size: u32,
    pub vocab_size: u32,
    /// The format of every weight that states none.
    pub weights: WeightFormat,
    /// Whether the head's weights are also the embedding table.
    pub tied_embeddings: bool,
    /// The longest context that the model was trained for.
    pub context_window: Option<u32>,
    /// The context limit of an engine that states none.
    pub default_context_window: Option<u32>,
    /// The kinds that the stack uses. A step's time does not depend on their order.
    pub layers: Vec<LayerKind>,
    /// What runs once, after the layers.
    pub head: Vec<Node>,
}

/// The nodes of a layer, and how many layers are like it.
#[derive(Clone, Debug, PartialEq)]
pub struct LayerKind {
    pub count: u32,
    pub nodes: Vec<Node>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GraphFile {
    #[serde(rename = "kind")]
    _kind: Kind,
    #[serde(rename = "name")]
    _name: String,
    #[serde(rename = "derived_from")]
    _derived_from: Option<IgnoredAny>,
    #[serde(rename = "modality")]
    _modality: Option<String>,
    // A drafter runs only in a deployment that speculates.
    #[serde(rename = "speculator")]
    _speculator: Option<IgnoredAny>,
    #[serde(rename = "base_capability_families")]
    _base_capability_families: Option<Vec<u32>>,
    global: Global,
    layer_kinds: Vec<LayerKindFile>,
    stack: Stack,
    #[serde(default)]
    head: Vec<Mapping>,
    #[serde(default)]
    embedding: Vec<Value>,
    #[serde(default)]
    arch_overrides: Vec<Value>,
}

#[derive(Deserialize)]
enum Kind {
    ModelGraph,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Global {
    hidden_size: Size,
    vocab_size: Size,
    weight_dtype: Dtype,
    weight_scale: Option<Scale>,
    #[serde(default)]
    tie_word_embeddings: bool,
    #[serde(default)]
    context_window: OrUnset<MAX_TOKENS>,
    #[serde(default)]
    default_context_window: OrUnset<MAX_TOKENS>,
    #[serde(rename = "architecture")]
    _architecture: Option<String>,
    #[serde(rename = "pipeline_boundary_bytes_per_token")]
    _pipeline_boundary_bytes_per_token: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LayerKindFile {
    id: String,
    nodes: Vec<Mapping>,
    // Node times are summed, so their dependencies do not matter.
    #[serde(rename = "edges")]
    _edges: Option<Vec<[u32; 2]>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stack {
    #[serde(default)]
    prologue: Vec<String>,
    #[serde(default)]
    pattern: Vec<String>,
    #[serde(default)]
    repeat: OrUnset<65536>,
    #[serde(default)]
    epilogue: Vec<String>,
}

impl ModelGraph {
    pub(super) fn parse(source: &Source) -> Result<ModelGraph, InputError> {
        ModelGraph::read(&source.origin, yaml::parse(&source.origin, &source.text)?)
    }

    /// The graph of a Hugging Face `config.json`.
    pub(super) fn derive(config: &Source) -> Result<ModelGraph, InputError> {
        ModelGraph::read(&config.origin, hf::graph(&config.origin, &config.text)?)
    }

    fn read(origin: &str, document: Value) -> Result<ModelGraph, InputError> {
        let file: GraphFile = yaml::decode(&origin, "", document)?;
        file.check_stack(origin)?;
        let global = &file.global;
        let graph = ModelGraph {
            hidden_size: global.hidden_size.0,
            vocab_size: global.vocab_size.0,
            weights: WeightFormat::new(global.weight_dtype, global.weight_scale),
            tied_embeddings: global.tie_word_embeddings,
            context_window: global.context_window.stated(),
            default_context_window: global.default_context_window.stated(),
            layers: file.layers(origin)?,
            head: parse_nodes(origin, "head", &file.head)?,
        };
        for (key, list) in
            [("embedding", &file.embedding), ("arch_overrides", &file.arch_overrides)]
        {
            if !list.is_empty() {
                return Err(InputError::new(origin, key, "cannot be priced yet", DENSE_ONLY));
            }
        }
        graph.check_attention(origin)?;
        Ok(graph)
    }

    /// The number of layers.
    pub fn depth(&self) -> f64 {
        self.layers.iter().map(|kind| f64::from(kind.count)).sum()
    }

    /// Every node of the layers, with the number of times that a step runs it.
    pub fn layer_nodes(&self) -> impl Iterator<Item = (f64, &Node)> {
        self.layers.iter().flat_map(|kind| kind.nodes.iter().map(|node| (kind.count.into(), node)))
    }

    fn check_attention(&self, origin: &str) -> Result<(), InputError> {
        let attends = |node: &Node| matches!(node.op, Op::Attention(_));
        if !self.layer_nodes().any(|(_, node)| attends(node)) {
            let problem = "no layer has an `Attention` node, so there is no KV cache to manage";
            return Err(InputError::new(origin, "stack", problem, "add one"));
        }
        if self.head.iter().any(attends) {
            let problem = "holds an `Attention` node";
            return Err(InputError::new(origin, "head", problem, "move it into a layer"));
        }
        Ok(())
    }
}

impl GraphFile {
    fn check_stack(&self, origin: &str) -> Result<(), InputError> {
        if self.stack.pattern.is_empty() != self.stack.repeat.stated().is_none() {
            let problem = "has only one of `pattern` and `repeat`";
            return Err(InputError::new(origin, "stack", problem, "give both or neither"));
        }
        for (id, _) in self.stack.entries() {
            let found = self.layer_kinds.iter().filter(|kind| kind.id == *id).count();
            if found != 1 {
                let problem = format!("`{id}` is the id of {found} layer kinds");
                return Err(InputError::new(origin, "stack", problem, "define it exactly once"));
            }
        }
        Ok(())
    }

    fn layers(&self, origin: &str) -> Result<Vec<LayerKind>, InputError> {
        let mut layers = Vec::new();
        for (index, kind) in self.layer_kinds.iter().enumerate() {
            let uses = self.stack.entries().filter(|(id, _)| **id == kind.id);
            let count = uses.fold(0, |count: u32, (_, times)| count.saturating_add(times));
            if count > 0 {
                let nodes =
                    parse_nodes(origin, &format!("layer_kinds[{index}].nodes"), &kind.nodes)?;
                layers.push(LayerKind { count, nodes });
            }
        }
        Ok(layers)
    }
}

impl Stack {
    /// Each id that the stack lists, with the number of layers that the entry stands for.
    fn entries(&self) -> impl Iterator<Item = (&String, u32)> {
        let once = self.prologue.iter().chain(&self.epilogue).map(|id| (id, 1));
        once.chain(self.pattern.iter().map(|id| (id, self.repeat.0)))
    }
}

fn parse_nodes(origin: &str, place: &str, nodes: &[Mapping]) -> Result<Vec<Node>, InputError> {
    let parse = |(index, keys)| Node::parse(origin, &format!("{place}[{index}]"), keys);
    nodes.iter().cloned().enumerate().map(parse).collect()
}
