//! The laws against figures worked by hand, on a toy model whose constants are round.

use super::*;
use crate::spec::testing::{SINGLE, assert_refused, folder_with};

/// A million FLOPs and a million bytes a microsecond.
const CHIP: &str = "{Provenance: derived, TFlopsPeak: 1, BwPeakTBs: 1, MemoryGiB: 1, \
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
    host_launch_eager_per_layer=4 activation_buffer_count_dense_2rank=1 \
    activation_scratch_floor_bytes=1 cudagraph_capture_bytes_full_and_piecewise=1 \
    cudagraph_capture_bytes_none=1";

/// The toy under BLIS's terms and `terms`, each `name=value`.
fn toy(terms: &str, settings: &[&str]) -> Result<PricedPool, InputError> {
    let collectives = ["all_reduce", "all_gather"].map(|op| {
        let term = |term, value| format!("collective_{term}_{op}_fp16_2rank_toy={value} ");
        term("floor", 6) + &term("transition_rate", 2000) + &term("peak_rate", 4000)
    });
    let mut set = "kind: CoefficientSet\nname: toy\ncoefficients:".to_owned();
    for term in format!("{BLIS_TERMS} {} {terms}", collectives.concat()).split_whitespace() {
        let (name, value) = term.split_once('=').unwrap();
        let evidence = "units: dimensionless, method: measured, fitted: true, scope: {tp: [2]}";
        set += &format!("\n- {name}: {{value: {value}, {evidence}}}");
    }
    let folder = folder_with(&[
        ("hardware/toy.yaml", CHIP),
        ("networks/slow.yaml", "{Provenance: derived, InterNodeBwGBps: 30}"),
        ("models/toy/graph.yaml", GRAPH),
        ("coefficients/toy.yaml", &set),
    ]);
    let names = ["model=toy", "cluster.hardware=toy", "coefficients=[toy]"];
    let layout = ["cluster.gpus_per_node=2", "pools.0.parallel.tp=2"];
    let scenario = load(SINGLE, &[&names[..], &layout, settings].concat())?;
    let root = Some(folder.path());
    PricedPool::build(&scenario, 0, &Catalog::open(root)?, &Registry::open(root)?)
}

/// 50 decodes at a context of 100. A layer has 0.2 of traffic, 120 + 2 of GEMM, 3 + 500 of
/// attention and 56 of all-reduce; the head has 122 + 56; the host has 52 + 7.
const DECODE: f64 = 10.0 * 681.2 + 178.0 + 59.0;

#[test]
fn without_our_terms_the_laws_are_those_of_blis() {
    let pool = toy("", &[]).unwrap();
    assert_eq!(step(&pool, 50, 100, &[]), DECODE);
    // 50 tokens on 75 make 5,000 pairs: 5 + 48 of attention. The head has one row, and each layer
    // replays a graph.
    assert_eq!(step(&pool, 0, 0, &[(50, 75)]), 10.0 * 231.2 + (24.0 + 7.0) + (52.0 + 77.0));
    assert_eq!(step(&pool, 0, 0, &[]), 7.0);
}

#[test]
fn each_of_our_terms_changes_only_its_own_law() {
    let decode = |terms| step(&toy(terms, &[]).unwrap(), 50, 100, &[]);
    assert_eq!(decode("gemm_overlap_bf16=0.5"), DECODE - 11.0);
    assert_eq!(decode("gemm_fixed_bf16=3"), DECODE + 33.0);
    assert_eq!(decode("host_launch_overlap=1"), DECODE - 7.0);
    assert_eq!(decode("attention_decode_rate_fp8_cache=1"), DECODE);

    let prefill = |terms| step(&toy(terms, &[]).unwrap(), 0, 0, &[(50, 75)]);
    let tiled = "attention_prefill_efficiency_bf16=0.5 attention_prefill_extra_keys_bf16=50";
    assert_eq!(prefill(tiled), prefill("") + 10.0 * (30.0 - 48.0));
    // Reading 125 tokens of context takes 12.5, and the arithmetic only 10.
    assert_eq!(prefill("attention_prefill_efficiency_bf16=1"), prefill("") + 10.0 * (12.5 - 48.0));
}

#[test]
fn host_time_follows_graphs_and_scheduling() {
    let decode = |terms, settings: &[&str]| step(&toy(terms, settings).unwrap(), 50, 100, &[]);
    let eager = DECODE - 7.0 + 52.0 * 4.0;
    assert_eq!(decode("", &["@cudagraph_mode=NONE"]), eager);
    assert_eq!(decode("", &["@max_cudagraph_capture_size=49"]), eager);
    assert_eq!(decode("host_step_per_request=2", &[]), DECODE);
    assert_eq!(decode("host_step_per_request=2", &["@async_scheduling=false"]), DECODE + 100.0);
    assert_eq!(decode("host_step_per_request=200", &[]), 10_000.0);
}

#[test]
fn requests_pay_host_costs_outside_the_step() {
    let terms = "host_admission_per_request=100 host_admission_per_token=0.5 host_output_token=3 \
                 host_completion=20";
    let host = toy(terms, &[]).unwrap().host;
    let delays = [host.admission(40), host.first_token(), host.completion(10)];
    assert_eq!(delays.map(|delay| delay.micros()), [120, 3, 50]);
}

#[test]
fn a_group_across_nodes_runs_at_the_rate_of_the_fabric() {
    let nodes =
        ["cluster.nodes=2", "pools.0.nodes=2", "cluster.gpus_per_node=1", "cluster.fabric=slow"];
    let pool = toy("fabric_bandwidth_efficiency=0.5", &nodes).unwrap();
    assert_eq!(step(&pool, 50, 100, &[]), DECODE + 11.0 * 50.0 * 5.0);
}

#[test]
fn steps_beyond_the_table_follow_the_same_law() {
    let [small, large] = ["1024", "8192"].map(|budget| {
        let pool = build(SINGLE, &[&format!("@max_num_batched_tokens={budget}")]).unwrap();
        step(&pool, 9, 500, &[(4000, 0)])
    });
    assert_eq!(small, large);
    let pool = build(SINGLE, &[]).unwrap();
    assert!(step(&pool, u32::MAX, u32::MAX, &[(u32::MAX, u32::MAX)]) > 1e12);
}

#[test]
fn coefficients_that_cannot_be_honoured_are_refused() {
    assert_refused(toy("gemm_n_half_bf16=9", &[]), &["no set in use has `gemm_k_half_bf16`"]);
    assert_refused(toy("gemm_overlap_bf16=2", &[]), &["toy.yaml: gemm_overlap_bf16", "0 to 1"]);
    assert_refused(toy("gemm_fixed_bf16=1e9", &[]), &["over an hour"]);
    assert_refused(toy("", &["@cudagraph_mode=FULL"]), &["cudagraph_capture_bytes_full"]);
}
