//! The nodes of a model graph, and the number formats of their weights.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_yaml::{Mapping, Value};

use crate::spec::bounded::Int;
use crate::spec::{InputError, yaml};

pub(super) const DENSE_ONLY: &str = "choose a dense model with full attention";

/// Keys of BLIS's graphs that only models beyond dense ones use.
const UNPRICED_KEYS: [&str; 10] = [
    "aliases",
    "caches",
    "compress_ratio",
    "context",
    "index_topk",
    "kv_lora_rank",
    "qk_rope_head_dim",
    "sharded_at_decode",
    "window",
    "writes_cache",
];

/// A width or a count. The bound is far above any model's, and a product of two fits a `u64`.
pub(super) type Size = Int<1, { 1 << 28 }>;

/// One kernel of a forward pass.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub op: Op,
    pub emit: Emit,
    /// Whether every tensor-parallel rank does all of the work, and not a share of it.
    pub replicated: bool,
}

/// What a node does.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Gemm(Gemm),
    Attention(Attention),
    /// Memory traffic. If none is stated, it follows from the hidden size.
    Elementwise {
        bytes_per_token: Option<f64>,
    },
    /// The bytes are the whole tensor's. If none are stated, it is one hidden-width activation.
    Collective {
        kind: Collective,
        bytes_per_token: Option<f64>,
    },
}

/// A linear layer with `k` inputs and `n` outputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gemm {
    pub n: u32,
    pub k: u32,
    /// The node's own format, in place of the model's.
    pub weights: Option<WeightFormat>,
}

/// Full attention with grouped queries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attention {
    pub query_heads: u32,
    pub kv_heads: u32,
    pub head_width: u32,
    /// Whether KV heads may be copied when there are more ranks than heads.
    pub copies_kv_heads: bool,
}

/// An exchange among the tensor-parallel ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collective {
    AllReduce,
    AllGather,
    ReduceScatter,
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

/// A number format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dtype {
    Fp32,
    Bf16,
    Fp16,
    Fp8,
    Int8,
    Nvfp4,
    Mxfp4,
    Int4,
}

/// How weights are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WeightFormat {
    pub dtype: Dtype,
    /// Bytes for each weight, its share of the scales included.
    pub bytes: f64,
}

/// `bytes` of scale for every `elements` weights.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::spec) struct Scale {
    elements: Size,
    bytes: Size,
}

impl WeightFormat {
    pub(in crate::spec) fn new(dtype: Dtype, scale: Option<Scale>) -> WeightFormat {
        let (value, usual_scale) = match dtype {
            Dtype::Fp32 => (4.0, 0.0),
            Dtype::Bf16 | Dtype::Fp16 => (2.0, 0.0),
            Dtype::Fp8 | Dtype::Int8 => (1.0, 0.0),
            Dtype::Nvfp4 => (0.5, 1.0 / 16.0),
            Dtype::Mxfp4 => (0.5, 1.0 / 32.0),
            Dtype::Int4 => (0.5, 0.0),
        };
        let stated = scale.map(|scale| f64::from(scale.bytes.0) / f64::from(scale.elements.0));
        WeightFormat { dtype, bytes: value + stated.unwrap_or(usual_scale) }
    }
}

/// The keys that any op may have. The others are read once the op is known.
#[derive(Deserialize)]
struct Common {
    op: OpName,
    role: Option<String>,
    #[serde(default)]
    emit: Emit,
    tp: Option<Split>,
}

/// `under_sequence_parallel` describes a mode that no deployment here turns on.
const COMMON_KEYS: [&str; 5] = ["op", "role", "emit", "tp", "under_sequence_parallel"];

#[derive(Clone, Copy, Deserialize)]
enum OpName {
    #[serde(rename = "GEMM")]
    Gemm,
    Attention,
    Elementwise,
    AllReduce,
    AllGather,
    ReduceScatter,
    #[serde(rename = "GroupedGEMM")]
    GroupedGemm,
    All2All,
    RecurrentUpdate,
    Gather,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Split {
    Column,
    Row,
    Sharded,
    Replicated,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GemmKeys {
    n: Size,
    k: Size,
    weight_dtype: Option<Dtype>,
    weight_scale: Option<Scale>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AttentionKeys {
    #[serde(rename = "kind")]
    _kind: FullAttention,
    n_q: Size,
    n_kv: Size,
    d_h: Size,
    holds_engine_kv: Option<bool>,
    #[serde(default)]
    kv_heads_not_replicated: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum FullAttention {
    Gqa,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TrafficKeys {
    bytes_per_token: Option<Size>,
    #[serde(default)]
    per_tokens: Size,
}

impl Node {
    pub(super) fn parse(origin: &str, place: &str, mut keys: Mapping) -> Result<Node, InputError> {
        let common: Common = yaml::decode(&origin, place, Value::Mapping(keys.clone()))?;
        keys.retain(|key, _| !key.as_str().is_some_and(|key| COMMON_KEYS.contains(&key)));
        let op = OpReader { origin, place, keys }.read(&common)?;
        Ok(Node { op, emit: common.emit, replicated: common.tp == Some(Split::Replicated) })
    }

    /// Whether the node runs in an engine whose only parallelism is `tp` tensor-parallel ranks.
    pub fn exists(&self, tp: u32) -> bool {
        match self.emit {
            Emit::Always => tp > 1 || !matches!(self.op, Op::Collective { .. }),
            Emit::TensorParallel
            | Emit::TensorParallelUnlessSpMoe
            | Emit::TensorParallelUnlessSequenceParallel
            | Emit::TensorParallelWithoutExpertParallel => tp > 1,
            Emit::ExpertParallel | Emit::ExpertParallelWithoutDispatch | Emit::SequenceParallel => {
                false
            }
        }
    }
}

/// The keys of one node that belong to its op.
struct OpReader<'a> {
    origin: &'a str,
    place: &'a str,
    keys: Mapping,
}

impl OpReader<'_> {
    fn read(&self, common: &Common) -> Result<Op, InputError> {
        let collective = |kind| Ok(Op::Collective { kind, bytes_per_token: self.traffic()? });
        match common.op {
            OpName::Gemm => self.gemm().map(Op::Gemm),
            OpName::Attention => self.attention(common.role.as_deref()).map(Op::Attention),
            OpName::Elementwise => Ok(Op::Elementwise { bytes_per_token: self.traffic()? }),
            OpName::AllReduce => collective(Collective::AllReduce),
            OpName::AllGather => collective(Collective::AllGather),
            OpName::ReduceScatter => collective(Collective::ReduceScatter),
            OpName::GroupedGemm => Err(self.unpriced("a mixture of experts (`GroupedGEMM`)")),
            OpName::All2All => Err(self.unpriced("a mixture of experts (`All2All`)")),
            OpName::RecurrentUpdate => Err(self.unpriced("a recurrent layer (`RecurrentUpdate`)")),
            OpName::Gather => Err(self.unpriced("a table lookup (`Gather`)")),
        }
    }

    fn gemm(&self) -> Result<Gemm, InputError> {
        let keys: GemmKeys = self.decode()?;
        if keys.weight_scale.is_some() && keys.weight_dtype.is_none() {
            let problem = "has `weight_scale` without `weight_dtype`";
            return Err(InputError::new(self.origin, self.place, problem, "state the dtype too"));
        }
        let weights = keys.weight_dtype.map(|dtype| WeightFormat::new(dtype, keys.weight_scale));
        Ok(Gemm { n: keys.n.0, k: keys.k.0, weights })
    }

    fn attention(&self, role: Option<&str>) -> Result<Attention, InputError> {
        let kind = self.keys.get("kind").and_then(Value::as_str);
        if let Some(kind @ ("swa" | "mla" | "sparse_mla")) = kind {
            return Err(self.unpriced(&format!("`{kind}` attention")));
        }
        let keys: AttentionKeys = self.decode()?;
        if role == Some("block_index_scores") || keys.holds_engine_kv == Some(false) {
            return Err(self.unpriced("a sparse indexer"));
        }
        if keys.n_kv.0 > keys.n_q.0 {
            let problem = "has more KV heads than query heads";
            return Err(InputError::new(self.origin, self.place, problem, "lower `n_kv`"));
        }
        Ok(Attention {
            query_heads: keys.n_q.0,
            kv_heads: keys.n_kv.0,
            head_width: keys.d_h.0,
            copies_kv_heads: !keys.kv_heads_not_replicated,
        })
    }

    fn traffic(&self) -> Result<Option<f64>, InputError> {
        let TrafficKeys { bytes_per_token, per_tokens } = self.decode()?;
        if bytes_per_token.is_none() && per_tokens.0 > 1 {
            return Err(self.unpriced("`per_tokens` without `bytes_per_token`"));
        }
        Ok(bytes_per_token.map(|bytes| f64::from(bytes.0) / f64::from(per_tokens.0)))
    }

    fn decode<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        match UNPRICED_KEYS.iter().find(|key| self.keys.contains_key(key)) {
            Some(key) => Err(self.unpriced(&format!("a node with `{key}`"))),
            None => yaml::decode(&self.origin, self.place, Value::Mapping(self.keys.clone())),
        }
    }

    fn unpriced(&self, what: &str) -> InputError {
        InputError::new(self.origin, self.place, format!("{what} cannot be priced yet"), DENSE_ONLY)
    }
}
