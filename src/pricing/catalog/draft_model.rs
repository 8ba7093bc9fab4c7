//! Gives a model a drafter that its checkpoint does not have.

use super::graph::{ModelGraph, Speculator};
use super::node::{Node, Op};
use crate::Drafter;

impl ModelGraph {
    /// This model with `draft` in place of any drafter of its own.
    pub fn drafted_by(&self, draft: &ModelGraph) -> ModelGraph {
        let mut graph = self.clone();
        let mut adopt = |aliased: bool| {
            let first = graph.kinds.len();
            let aliases = aliased.then(|| "the draft model".to_owned());
            let adopt = |node: &Node| {
                let aliases = node.aliases.clone().or(aliases.clone());
                Node { aliases, ..draft.self_contained(node) }
            };
            graph.kinds.extend(draft.kinds.iter().map(|nodes| nodes.iter().map(adopt).collect()));
            draft.stack.iter().map(|kind| first + kind).collect()
        };
        // The same layers first follow the target through all its tokens.
        let (stack, context_stack) = (adopt(false), adopt(true));
        let outer = |nodes: &[Node]| nodes.iter().map(|node| draft.self_contained(node)).collect();
        graph.speculator = Some(Speculator {
            method: "draft_model".to_owned(),
            is_assumed: false,
            parallel_block: false,
            embedding: outer(&draft.embedding),
            stack,
            later_stack: Vec::new(),
            head: Vec::new(),
            context_stack,
            sequential_head: outer(&draft.head),
            context_drafts: true,
            table_bytes: draft.implied_table_bytes(1),
        });
        graph
    }

    /// This model with a head of the usual shape for `drafter`, whose own config is not known. One
    /// that reads hidden states, as EAGLE does, has a decoder layer. All draft through the model's head.
    pub fn with_assumed(&self, drafter: &Drafter) -> ModelGraph {
        let attends = |kind: &&usize| self.kinds[**kind].iter().any(|it| it.attention().is_some());
        let layer = self.stack.iter().rfind(attends).filter(|_| drafter.reads_hidden_states());
        let shared = |node: &Node| Node { aliases: Some("the head".to_owned()), ..node.clone() };
        let speculator = Speculator {
            method: drafter.method.clone(),
            is_assumed: true,
            parallel_block: drafter.is("dflash") || drafter.is("dspark"),
            embedding: Vec::new(),
            stack: layer.copied().into_iter().collect(),
            later_stack: Vec::new(),
            head: self.head.iter().map(shared).collect(),
            context_stack: Vec::new(),
            sequential_head: Vec::new(),
            context_drafts: false,
            table_bytes: 0.0,
        };
        ModelGraph { speculator: Some(speculator), ..self.clone() }
    }

    /// `node`, stating what it would otherwise take from this model.
    fn self_contained(&self, node: &Node) -> Node {
        let mut node = Node { weights: node.weights.or(Some(self.weights)), ..node.clone() };
        let activation = 2 * self.hidden_size;
        match &mut node.op {
            Op::Elementwise(traffic) if traffic.context.is_none() => {
                traffic.bytes_per_token.get_or_insert(2 * activation);
            }
            Op::Collective { bytes_per_token, .. } => {
                bytes_per_token.get_or_insert(activation);
            }
            _ => {}
        }
        node
    }
}
