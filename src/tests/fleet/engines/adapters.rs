use super::*;

const LORA: &str = "lora:
  adapters: [{id: a0, rank: 8}, {id: a1, rank: 8}, {id: a2, rank: 32}]
  adapter_capacity: 3
  load_base_latency_us: 20000
  load_bandwidth_bytes_us: 20000
  footprint_bytes_per_rank: 20000000
  step_overhead_tiers: {8: {k6: 0.02, k7: 1}, 32: {k6: 0.1, k7: 1}}";
const WITH_LORA: &str = "--lora-config @lora.yaml";

/// Three adapters and the base model, all with the same prefix.
fn fleet(lora: &str, flags: &str) -> (TempDir, String) {
    let client = |adapter| {
        format!(
            "{{id: c{adapter}, adapter: '{adapter}', prefix_group: g, prefix_length: 64, rate_fraction: 1, \
             arrival: {{process: poisson}}, input_distribution: {{type: constant, params: {{value: 64}}}}, \
             output_distribution: {{type: constant, params: {{value: 20}}}}}}"
        )
    };
    let clients = ["a0", "a1", "a2", ""].map(client).join(", ");
    let spec =
        format!("{{version: '2', aggregate_rate: 40, num_requests: 80, clients: [{clients}]}}");
    let flags =
        format!("--scenario llama-70b-4096-h100 --num-instances 1 --workload-spec @w.yaml {flags}");
    with_files(&[("w.yaml", &spec), ("lora.yaml", lora)], &flags)
}

#[test]
fn adapters_survive_undo_and_forced_rollbacks() {
    let flags = format!("{WITH_LORA} --lora-adapter-capacity 1 --num-instances 2 --timeout 0.9");
    check_identity(&fleet(LORA, &flags).1);
}

#[test]
fn adapters_cost_memory_and_steps_and_too_few_slots_cost_loads_and_waiting() {
    let scarce = format!("{WITH_LORA} --lora-adapter-capacity 1");
    let [base, roomy, scarce] = ["", WITH_LORA, &scarce].map(|flags| json(&fleet(LORA, flags).1));
    assert!(base.get("adapters").is_none());
    assert!(at(&roomy, "itl_mean_ms") > 1.2 * at(&base, "itl_mean_ms"));
    // Three slots of 640 MB, where a token takes 320 KiB.
    let lost =
        at(&base, "instances.0.kv_capacity_tokens") - at(&roomy, "instances.0.kv_capacity_tokens");
    assert!((5859.0..5876.0).contains(&lost), "{lost}");
    // No adapter can use another's blocks, so each misses the prefix once.
    assert_eq!([&base, &roomy].map(|run| at(run, "cache_hit_rate")), [79.0 / 160.0, 76.0 / 160.0]);

    let sum = |run: &Value, key: &str| {
        (0..3).map(|id| at(run, &format!("adapters.a{id}.{key}"))).sum::<f64>()
    };
    assert_eq!([sum(&roomy, "load_count"), sum(&roomy, "eviction_count")], [3.0, 0.0]);
    assert_eq!(sum(&scarce, "load_count"), sum(&scarce, "eviction_count") + 1.0);
    assert!(sum(&scarce, "ttft_p99_us") > 3.0 * sum(&roomy, "ttft_p99_us"));
    assert!(
        (0.5..0.9).contains(&(sum(&roomy, "throughput_tok_per_s") / at(&roomy, "tokens_per_sec")))
    );
}

#[test]
fn costs_that_are_not_stated_follow_from_the_model_and_the_chip() {
    let bare = LORA.split("  load_base").next().unwrap();
    let free =
        format!("{bare}  footprint_bytes_per_rank: 0\n  step_overhead_tiers: {{8: {{k7: 1}}}}");
    let [priced, free] = [bare, &free].map(|lora| json(&fleet(lora, WITH_LORA).1));
    let ratio = at(&priced, "itl_mean_ms") / at(&free, "itl_mean_ms");
    assert!((1.05..1.4).contains(&ratio), "{ratio}");
    // In each of 80 layers a GPU of four has 83,456 values for each rank of each of three slots,
    // and a token takes 1 KiB.
    let [left, all] = [&priced, &free].map(|run| at(run, "instances.0.kv_capacity_tokens"));
    assert_eq!(all - left, (83_456.0_f64 * 32.0 * 3.0 * 2.0 / 1024.0 / 16.0).ceil() * 16.0);
    assert!(assemble(&fleet(bare, WITH_LORA).1).warnings.iter().all(|it| !it.contains("lora")));

    let scarce = format!("{WITH_LORA} --lora-adapter-capacity 1");
    let instant = format!("{scarce} --lora-load-bandwidth-bytes-us 1e9");
    let [linked, instant] = [&scarce, &instant].map(|flags| json(&fleet(bare, flags).1));
    assert!(at(&linked, "ttft_mean_ms") > at(&instant, "ttft_mean_ms"));
    check_identity(&fleet(bare, &format!("{scarce} --num-instances 2")).1);
}

#[test]
fn adapters_that_are_unknown_or_do_not_fit_are_refused() {
    check_refused(&fleet(&LORA.replace("a2", "b2"), WITH_LORA).1, &["lora.yaml", "lacks `a2`"]);
    let flags = format!("{WITH_LORA} --lora-adapter-capacity 999");
    check_refused(&fleet(LORA, &flags).1, &["adapter_capacity", "too little memory"]);
    assert!(assemble(&fleet(LORA, "").1).warnings.iter().any(|it| it.contains("‹lora_config›")));
}
