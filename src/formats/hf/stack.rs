//! Folds a model's layers into kinds, and their order into a repeated pattern.

use serde_json::{Value, json};

/// The distinct layers seen so far, with their ids.
#[derive(Default)]
pub struct LayerKinds(Vec<(String, Vec<Value>)>);

impl LayerKinds {
    /// The id of the kind with these nodes. A new kind is named after `label`.
    pub fn id(&mut self, label: &str, nodes: Vec<Value>) -> String {
        if let Some((id, _)) = self.0.iter().find(|(_, known)| *known == nodes) {
            return id.clone();
        }
        let taken = self.0.iter().any(|(id, _)| id == label);
        let id = if taken { format!("{label}_{}", self.0.len()) } else { label.to_owned() };
        self.0.push((id.clone(), nodes));
        id
    }

    /// A graph's `layer_kinds`, in which each node follows the one before.
    pub fn into_document(self) -> Value {
        let kind = |(id, nodes): (String, Vec<Value>)| {
            let edges: Vec<[usize; 2]> = (1..nodes.len()).map(|to| [to - 1, to]).collect();
            json!({"id": id, "nodes": nodes, "edges": edges})
        };
        self.0.into_iter().map(kind).collect()
    }
}

/// The shortest prologue and pattern that spell out `layers`, of which there is at least one.
pub fn stack(layers: &[String]) -> Value {
    let fold = |period: usize| {
        let pattern = &layers[layers.len() - period..];
        let repeat = layers.rchunks(period).take_while(|chunk| *chunk == pattern).count();
        (&layers[..layers.len() - repeat * period], pattern, repeat)
    };
    let (prologue, pattern, repeat) = (1..=layers.len())
        .map(fold)
        .min_by_key(|(prologue, pattern, _)| prologue.len() + pattern.len())
        .expect("a model has a layer");
    json!({"prologue": prologue, "pattern": pattern, "repeat": repeat})
}
