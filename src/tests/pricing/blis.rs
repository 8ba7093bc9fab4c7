//! BLIS's catalog and registry, against the figures that BLIS publishes.

use fleetwarp_base::testing::third_party;

use super::*;

fn their_library() -> Library {
    Library::open(Some(&third_party("blis/catalog")), Some(&third_party("blis/registry"))).unwrap()
}

fn with_their_files(scenario: &str, settings: &[&str]) -> PricedPool {
    priced_from(&their_library(), scenario, settings).unwrap()
}

fn with_our_registry(scenario: &str, settings: &[&str]) -> PricedPool {
    let library = Library::open(Some(&third_party("blis/catalog")), None).unwrap();
    priced_from(&library, scenario, settings).unwrap()
}

#[track_caller]
fn assert_within(share: f64, ours: f64, theirs: f64) {
    assert!((ours / theirs - 1.0).abs() < share, "{ours} against {theirs}");
}

#[test]
#[ignore = "reads ../shared/data"]
fn the_published_example_is_reproduced() {
    let settings = "model=deepseek-v3 cluster.hardware=h200 cluster.gpus_per_node=8 \
        pools.0.parallel.tp=8 @cache_dtype=fp8 @cudagraph_mode=PIECEWISE @max_num_seqs=256 \
        @gpu_memory_utilization=0.9 @max_model_len=32K";
    let pool = with_their_files(SINGLE, &settings.split(' ').collect::<Vec<_>>());
    assert_within(0.01, step(&pool, 32, 4096, &[]), 25_700.0);
    assert_within(0.001, step(&pool, 1, 4096, &[]), 9_720.0);
    assert_within(0.002, step(&pool, 0, 0, &[(2048, 0)]), 143_021.0);
    let cost = pool.steps.breakdown(&pool.steps.decodes(32, 4096)).sum();
    let expected = [4465.0, 16_507.0, 1177.0, 3544.0];
    for (ours, theirs) in [cost.sm, cost.hbm, cost.nvlink, cost.host].into_iter().zip(expected) {
        assert_within(0.001, ours, theirs);
    }
    assert_eq!(pool.kv.memory.weights, 83_980_705_792.0);
    // Their registry's own terms for working memory give way to vLLM's.
    let ours = with_our_registry(SINGLE, &settings.split(' ').collect::<Vec<_>>());
    assert_eq!(pool.kv.blocks, ours.kv.blocks);
    assert_eq!(pool.kv.request_bytes(1), 35_136.0);
    assert_eq!(pool.warnings, [""; 0]);
}

#[test]
#[ignore = "reads ../shared/data"]
fn stated_caches_have_their_published_size() {
    let file = "blis/scenarios/examplescenarios/deepseek-v4.1-flash-h100-tp8-dspark5.yaml";
    let pool = with_their_files(third_party(file).to_str().unwrap(), &[]);
    assert_within(0.03, pool.kv.block_bytes, 116_928.0);
    assert_within(0.03, pool.kv.request_bytes(2000) - pool.kv.request_bytes(1999), 1790.0);
}

#[test]
#[ignore = "reads ../shared/data"]
fn dense_scenarios_are_priced_from_the_files_of_blis() {
    let load = |scenario, settings: &[&str]| load_from(&their_library(), scenario, settings);
    let example = third_party("blis/scenarios/examples/llm-d/scenarios")
        .join("llama-3.1-70b-instruct-h200-tp4-4node-prefix-affinity.yaml");
    let path = example.to_str().unwrap();
    let example = load(path, &[]).unwrap();
    assert_eq!(example.warnings, [""; 0]);
    let mut scenarios = vec![example, load(SINGLE, &["model=qwen3-14b"]).unwrap()];
    for chip in ["h100", "h200", "b200", "b300"] {
        let settings = [&format!("cluster.hardware={chip}"), "@quantization=nvfp4"];
        scenarios.push(load(FLEET, &settings).unwrap());
    }
    for scenario in &scenarios {
        let deployment = &scenario.pools[0].deployment;
        let pool = PricedPool::build(deployment).unwrap();
        let micros = step(&pool, 32, 1000, &[]);
        assert!((5e3..40e3).contains(&micros), "{}: {micros}", deployment.hardware);
    }
    assert!(with_our_registry(path, &[]).kv.blocks > 100_000);
}
