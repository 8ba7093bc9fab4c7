mod published;
mod quantisation;
mod shapes;
mod sizes;

use fleetwarp_base::InputError;
use serde_json::{Value, json};

use crate::Source;

/// A small model of `architecture`, with `changes` laid over it.
fn config(architecture: &str, changes: Value) -> Value {
    let mut config = json!({"architectures": [architecture], "hidden_size": 4096,
        "num_hidden_layers": 8, "num_attention_heads": 32});
    config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    config
}

fn derive_text(text: &str) -> Result<Value, InputError> {
    let source = Source { origin: "model/config.json".to_owned(), text: text.to_owned() };
    super::graph(&source.into()).map(|graph| serde_json::to_value(graph).unwrap())
}

fn derive(architecture: &str, changes: Value) -> Result<Value, InputError> {
    derive_text(&config(architecture, changes).to_string())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// The nodes of each layer of `stack`, in order.
fn layers_of<'a>(graph: &'a Value, stack: &Value) -> Vec<&'a [Value]> {
    let kind = |id: &Value| list(&graph["layer_kinds"]).iter().find(|kind| kind["id"] == *id);
    list(&stack["prologue"]).iter().map(|id| list(&kind(id).unwrap()["nodes"])).collect()
}

fn layers(graph: &Value) -> Vec<&[Value]> {
    layers_of(graph, &graph["stack"])
}

fn with_role<'a>(nodes: &'a [Value], role: &str) -> Option<&'a Value> {
    nodes.iter().find(|node| node["role"] == role)
}

fn dtype<'a>(graph: &'a Value, nodes: &'a [Value], role: &str) -> &'a str {
    let stated = with_role(nodes, role).unwrap()["weight_dtype"].as_str();
    stated.or(graph["global"]["weight_dtype"].as_str()).unwrap()
}

/// The node that holds the engine's KV.
fn attention(nodes: &[Value]) -> Option<&Value> {
    nodes.iter().find(|node| node["op"] == "Attention" && node["role"].is_null())
}
