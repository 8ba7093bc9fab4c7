//! A model and a chip whose constants are round, so that their figures can be worked by hand.

use fleetwarp_base::testing::folder_with;

use super::*;

/// A million FLOPs and a million bytes a microsecond.
const CHIP: &str = "{Provenance: derived, TFlopsPeak: 1, BwPeakTBs: 1, MemoryGiB: 60, \
                    IntraNodeBwGBps: 90, SMCount: 1}";

/// With two ranks, each has half a million weights in a layer and in the head, and 1,000 bytes of
/// cache for each token and layer. A step has 10 x 5 + 2 launches.
const GRAPH: &str = "
kind: ModelGraph
name: toy
global: {hidden_size: 1000, vocab_size: 1000, weight_dtype: bf16, context_window: 4096}
layer_kinds:
  - id: only
    nodes:
      - {op: Elementwise}
      - {op: GEMM, n: 1000, k: 1000}
      - {op: Attention, kind: gqa, n_q: 4, n_kv: 2, d_h: 250}
      - {op: AllReduce, emit: tensor_parallel}
stack: {pattern: [only], repeat: 10}
head: [{op: Elementwise}, {op: GEMM, n: 1000, k: 1000}]";

const BLIS_TERMS: &str = "hbm_derate=0.5 gemm_eps_max_bf16=0.5 gemm_m_half_bf16=10 \
    attention_decode_floor=3 attention_decode_rate=1e4 attention_prefill_floor=5 \
    attention_prefill_work_scale=0.5 host_launch_per_kernel=1 host_replay_graph_per_step=7 \
    host_launch_eager_per_layer=4";

/// The toy under BLIS's terms and `terms`, each `name=value`.
pub fn toy(terms: &str, settings: &[&str]) -> Result<PricedPool, InputError> {
    variant(&[], terms, settings)
}

/// The same with `edits` to its graph, each a text and what replaces it. A node has eight GPUs.
pub fn variant(
    edits: &[(&str, &str)],
    terms: &str,
    settings: &[&str],
) -> Result<PricedPool, InputError> {
    let graph = edits.iter().fold(GRAPH.to_owned(), |graph, (old, new)| graph.replace(old, new));
    let collectives = ["all_reduce", "all_gather", "reduce_scatter", "alltoall"].map(|op| {
        let term = |term, value| format!("collective_{term}_{op}_fp16_2rank_toy={value} ");
        term("floor", 6) + &term("transition_rate", 2000) + &term("peak_rate", 4000)
    });
    let mut set = "kind: CoefficientSet\nname: toy\ncoefficients:".to_owned();
    for term in format!("{BLIS_TERMS} {} {terms}", collectives.concat()).split_whitespace() {
        let (name, value) = term.split_once('=').unwrap();
        let method = if value == "0" { "not_charged" } else { "assumed" };
        let evidence = "units: dimensionless, fitted: false, rationale: round, scope: {tp: [2]}";
        set += &format!("\n- {name}: {{value: {value}, method: {method}, {evidence}}}");
    }
    let folder = folder_with(&[
        ("hardware/toy.yaml", CHIP),
        ("networks/slow.yaml", "{Provenance: derived, InterNodeBwGBps: 30}"),
        ("models/toy/graph.yaml", &graph),
        ("coefficients/toy.yaml", &set),
    ]);
    let names = ["model=toy", "cluster.hardware=toy", "coefficients=[toy]"];
    let layout = ["cluster.gpus_per_node=8", "pools.0.parallel.tp=2"];
    let root = Some(folder.path());
    priced_from(&Library::open(root, root)?, SINGLE, &[&names[..], &layout, settings].concat())
}

pub const GEMM: &str = "- {op: GEMM, n: 1000, k: 1000}\n";
pub const ATTENTION: &str = "kind: gqa, n_q: 4, n_kv: 2, d_h: 250";

/// Latent attention that caches 1,000 bytes for each token and layer.
pub const LATENT: (&str, &str) =
    (ATTENTION, "kind: mla, n_q: 4, n_kv: 1, d_h: 500, kv_lora_rank: 400, qk_rope_head_dim: 100");

/// Four experts of 1.5 million weights, of which a token takes two.
pub const EXPERTS: (&str, &str) = (
    GEMM,
    "- {op: GroupedGEMM, n: 500, k: 1000, experts: 4, top_k: 2}
      - {op: All2All, emit: expert_parallel}\n",
);

/// The microseconds that `operation` takes in one of the ten layers, to six places.
pub fn per_layer(pool: &PricedPool, operation: &str, batch: BatchShape) -> f64 {
    let costs = pool.steps.breakdown(&batch).0;
    let cost = costs.iter().find(|(name, _)| *name == operation);
    cost.map_or(0.0, |(_, cost)| (cost.total() * 1e5).round() / 1e6)
}

/// A batch of `chunk` alone.
pub fn prefill(chunk: &PrefillChunk) -> BatchShape<'_> {
    BatchShape { prefills: std::slice::from_ref(chunk), ..BatchShape::default() }
}

/// 50 tokens on 75 make 5,000 pairs.
pub const CHUNK: PrefillChunk = PrefillChunk { scheduled: 50, computed: 75 };
