//! The laws against figures worked by hand, on a toy model whose constants are round.

use fleetwarp_base::testing::assert_refused;

use super::toy::{CHUNK, per_layer, prefill, toy};
use super::*;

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
    assert_eq!(decode("gemm_per_depth_bf16=0.002"), DECODE + 11.0);
    assert_eq!(decode("gemm_input_bytes_bf16=20 gemm_output_bytes_bf16=10"), DECODE + 22.0);
    assert_eq!(decode("gemm_n_half_bf16=1000 gemm_k_half_bf16=500"), DECODE + 11.0 * 360.0);
    assert_eq!(decode("attention_decode_per_head=0.1"), DECODE + 50.0);
    assert_eq!(decode("attention_decode_efficiency=0.01"), DECODE + 5000.0);
    assert_eq!(decode("collective_bulk_floor_all_reduce_fp16_2rank_toy=10"), DECODE - 210.0);
    assert_eq!(decode("host_launch_overlap=1"), DECODE - 7.0);
    assert_eq!(decode("attention_decode_rate_fp8_cache=1"), DECODE);

    let prefill = |terms| step(&toy(terms, &[]).unwrap(), 0, 0, &[(50, 75)]);
    let tiled = "attention_prefill_efficiency_bf16=0.5 attention_prefill_extra_keys_bf16=50";
    assert_eq!(prefill(tiled), prefill("") + 10.0 * (30.0 - 48.0));
    // Reading 125 tokens of context takes 12.5, and the arithmetic only 10.
    assert_eq!(prefill("attention_prefill_efficiency_bf16=1"), prefill("") + 10.0 * (12.5 - 48.0));
}

#[test]
fn other_work_does_not_speed_up_a_chunk_on_the_ramp() {
    let pool = toy("", &[]).unwrap();
    let attention = |batch: BatchShape| per_layer(&pool, "attention_prefill", batch);
    let two = BatchShape { prefills: &[CHUNK; 2], ..BatchShape::default() };
    assert_eq!([attention(prefill(&CHUNK)), attention(two)], [5.0 + 48.0, 5.0 + 2.0 * 48.0]);
    // Reading 4,002 tokens of context takes 400.2, and the arithmetic only 384.1.
    let short = PrefillChunk { scheduled: 2, computed: 4000 };
    assert_eq!(attention(prefill(&short)), 5.0 + 400.2);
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
    assert_refused(toy("graph_fixed_bytes=1e16", &[]), &["toy.yaml", "graph_fixed_bytes"]);
}

#[test]
fn a_coefficient_that_no_law_reads_is_named_once() {
    let warnings = toy("gemm_floor_bf16=3 hbm_derat=1 gemm_m_half_fp8=1", &[]).unwrap().warnings;
    let [only] = &warnings[..] else { panic!("{warnings:?}") };
    assert!(only.ends_with("toy.yaml: no law reads gemm_floor_bf16, hbm_derat"), "{only}");
}
