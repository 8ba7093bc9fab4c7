//! One node of a model graph: its operation, and how it is laid out over ranks.

use serde::Deserialize;

use super::format::WeightFormat;
use super::ops::{Attention, Collective, Elementwise, Experts, Gather, Gemm, Recurrent};

/// One kernel of a forward pass.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub op: Op,
    /// A label, or empty.
    pub role: String,
    pub emit: Emit,
    pub split: Option<Split>,
    /// Whether, under the model's own sequence parallelism, the ranks split its rows instead.
    pub token_sharded: bool,
    /// The node's own format, in place of the model's.
    pub weights: Option<WeightFormat>,
    /// The node whose weights this one uses, so that it takes no memory.
    pub aliases: Option<String>,
}

/// What a node does.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Gemm(Gemm),
    Experts(Experts),
    Attention(Attention),
    Recurrent(Recurrent),
    Elementwise(Elementwise),
    Gather(Gather),
    /// The bytes are the whole tensor's. If none are stated, it is one hidden-width activation.
    Collective {
        kind: Collective,
        bytes_per_token: Option<u32>,
    },
    /// Sends tokens to their experts and brings the results back.
    Dispatch,
}

/// The layouts in which a node exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Emit {
    #[default]
    Always,
    TensorParallel,
    TensorParallelUnlessSpMoe,
    TensorParallelUnlessSequenceParallel,
    TensorParallelWithoutExpertParallel,
    ExpertParallel,
    ExpertParallelWithoutDispatch,
    SequenceParallel,
}

/// How tensor-parallel ranks divide a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    Column,
    Row,
    Sharded,
    Replicated,
}

impl Node {
    pub fn attention(&self) -> Option<&Attention> {
        match &self.op {
            Op::Attention(attention) => Some(attention),
            _ => None,
        }
    }

    /// The node's experts, if tokens are routed among them.
    pub fn routed_experts(&self) -> Option<&Experts> {
        match &self.op {
            Op::Experts(experts) if !experts.shared => Some(experts),
            _ => None,
        }
    }
}
