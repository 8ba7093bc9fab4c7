//! Each part of a GPU's memory, against figures that vLLM printed or that its source gives.

use fleetwarp_pricing::catalog::GIB;

use super::*;

/// The settings of the llm-d authors' start-up logs.
const LOGGED: &str = "engine_version=0.19.0 @max_model_len=8192 @gpu_memory_utilization=0.95";
const WIDE_DEEPSEEK: &str = "model=deepseek-v3 cluster.hardware=b300 pools.0.parallel.dp=8 \
    pools.0.parallel.enable_expert_parallel=true @max_num_batched_tokens=8192";

/// Llama 3.1 8B on a node of H100s, unless the words of `settings` say otherwise.
fn pool(settings: &str) -> PricedPool {
    let words = ["cluster.gpus_per_node=8"].into_iter().chain(settings.split_whitespace());
    build(SINGLE, &words.collect::<Vec<_>>()).unwrap()
}

fn memory(settings: &str) -> Memory {
    pool(settings).kv.memory
}

#[track_caller]
fn assert_gib(bytes: f64, expected: f64, tolerance: f64) {
    assert!((bytes / GIB - expected).abs() <= tolerance, "{} against {expected}", bytes / GIB);
}

#[test]
fn the_sampler_sets_the_peak_and_does_not_shrink_with_tensor_parallelism() {
    for (tp, cache) in [(1, 58.11), (2, 63.76), (4, 67.44)] {
        let memory = memory(&format!("{LOGGED} pools.0.parallel.tp={tp}"));
        assert_gib(memory.activations, 1.89, 0.1);
        assert_gib(memory.kv_budget, cache, 0.15);
    }
}

#[test]
fn the_mlp_sets_the_peak_of_a_small_vocabulary() {
    // CodeLlama 7B, which has this shape, was logged with 0.77 GiB.
    let settings = format!("{LOGGED} model=llama-2-7b-hf @max_model_len=4096");
    assert_gib(memory(&settings).activations, 0.77, 0.05);
}

#[test]
fn the_last_pipeline_stage_samples_and_so_decides() {
    let tokens = kv_tokens(&pool(&format!("{LOGGED} pools.0.parallel.pp=4")));
    assert!((tokens / 2_257_264.0 - 1.0).abs() < 0.002, "{tokens}");
}

#[test]
fn experts_keep_their_workspace_while_the_sampler_runs() {
    let memory = memory(&format!("{LOGGED} model=deepseek-v2-lite"));
    assert_gib(memory.activations + memory.workspaces, 1.93, 0.1);
}

#[test]
fn a_release_that_sorts_its_logits_leaves_less() {
    let settings = "model=qwen3-32b @max_model_len=16000 @gpu_memory_utilization=0.9";
    let cache = |release| memory(&format!("{settings} engine_version={release}")).kv_budget;
    assert_gib(cache("0.11.0"), 4.45, 0.1);
    assert_gib(cache("0.17.0") - cache("0.16.0"), 3.4, 0.05);
}

#[test]
fn graphs_come_out_of_the_cache_in_the_releases_that_profile_them() {
    let counts_graphs = |model, release| {
        let settings = format!("{LOGGED} model={model} engine_version={release}");
        let [few, many] =
            [8, 512].map(|size| memory(&format!("{settings} @max_cudagraph_capture_size={size}")));
        assert!(many.graphs > few.graphs);
        many.kv_budget < few.kv_budget
    };
    let releases = ["0.19.0", "0.20.0", "0.22.0", "0.26.0", "0.29.0", "0.36.0"];
    // The second model runner began without a profile of graphs, and with dense models.
    let dense = releases.map(|release| counts_graphs("qwen3-8b", release));
    assert_eq!(dense, [false, true, false, false, true, true]);
    let experts = releases.map(|release| counts_graphs("qwen3-30b-a3b", release));
    assert_eq!(experts, [false, true, true, true, true, true]);
    assert_gib(memory(LOGGED).graphs, 0.84, 0.1);
    assert_eq!(memory("@cudagraph_mode=NONE").graphs, 0.0);
}

#[test]
fn a_cache_sized_from_free_memory_leaves_only_a_margin() {
    let whole = memory("engine_version=0.36.0 @gpu_memory_utilization=1");
    assert_gib(whole.free(), 0.75 * whole.activations / GIB, 1e-6);
    let small = memory("engine_version=0.36.0 @gpu_memory_utilization=1 @max_num_seqs=8");
    assert_gib(small.free(), 1.0, 1e-6);
    let capped = memory("engine_version=0.36.0 @gpu_memory_utilization=0.5");
    assert_gib(capped.free(), 79.19 / 2.0 - 0.51, 0.01);
}

#[test]
fn four_bit_experts_are_padded_to_their_kernel() {
    for (settings, logged) in [
        ("model=gpt-oss-120b", 64.38),
        ("model=gpt-oss-120b engine_version=0.10.1 @max_num_seqs=64", 65.97),
        ("model=gpt-oss-20b pools.0.parallel.tp=2", 7.01),
    ] {
        let memory = memory(&format!("{LOGGED} engine_version=0.19.0 {settings}"));
        assert_gib(memory.weights + memory.tables, logged, 0.3);
    }
}

#[test]
fn the_rotary_table_covers_the_whole_context_window() {
    let scout = "model=llama-4-scout-17b-16e-instruct-fp8-dynamic pools.0.parallel.tp=4";
    assert_gib(memory(&format!("{LOGGED} {scout}")).tables, 2.5, 1e-6);
}

#[test]
fn latent_attention_makes_room_to_expand_its_context() {
    let settings = "model=deepseek-v3 cluster.hardware=h200 pools.0.parallel.tp=8 @max_num_seqs=8 \
        @max_num_batched_tokens=512 @cudagraph_mode=NONE";
    let peak = |length| memory(&format!("{settings} @max_model_len={length}")).activations;
    // Eight contexts and at most 65,536 tokens, of 16 heads with 256 values of two bytes.
    assert_eq!(peak(100_000) - peak(4096), 32_768.0 * 16.0 * 256.0 * 2.0);
}

#[test]
fn an_indexer_gathers_many_contexts_of_keys() {
    let settings = "model=glm-5.2-fp8 cluster.hardware=b300 pools.0.parallel.tp=8 \
        @kv_cache_dtype=fp8 @max_model_len=819200";
    let kept = |release| memory(&format!("{settings} engine_version={release}")).workspaces;
    assert_eq!([kept("0.26.0"), kept("0.32.0")], [40.0, 16.0].map(|n| n * 819_200.0 * 132.0));
}

#[test]
fn data_parallel_ranks_make_room_for_the_tokens_of_all() {
    let memory =
        memory(&format!("{WIDE_DEEPSEEK} engine_version=0.19.2 @gpu_memory_utilization=0.92"));
    assert_gib(memory.weights + memory.tables, 96.23, 0.5);
    assert_gib(memory.kv_budget, 133.02, 1.5);
}

#[test]
fn low_latency_dispatch_keeps_a_slot_for_every_expert_and_token() {
    let buffers = |backend| {
        let settings = format!("@max_num_batched_tokens=256 @all2all_backend={backend}");
        memory(&format!("{WIDE_DEEPSEEK} {settings}")).communicators
    };
    let gathering = buffers("allgather_reducescatter");
    assert_eq!(buffers("deepep_high_throughput") - gathering, GIB);
    assert_eq!(buffers("deepep_low_latency") - gathering, GIB + 4.0 * 256.0 * 256.0 * 14_336.0);
}

#[test]
fn a_decoder_gives_up_cache_to_its_connector() {
    let layout = "parallel: {tp: 1, dp: 4, enable_expert_parallel: true}, engine: \
        {max_model_len: 10240, kv_cache_dtype: fp8, max_num_seqs: 96, \
        max_num_batched_tokens: 2048, language_model_only: true}";
    let pool = |role| format!("{{role: {role}, nodes: 1, {layout}}}");
    let requests = |pools: String, index: usize| {
        let cluster = "cluster={hardware: b200, fabric: ib-400g, nodes: 2, gpus_per_node: 4}";
        let settings = ["model=kimi-k2.5-nvfp4", cluster, &format!("pools=[{pools}]")];
        let priced = PricedPool::build(&load(SINGLE, &settings).unwrap().pools[index].deployment);
        priced.unwrap().kv.capacity_tokens / 9216
    };
    // As reported to NVIDIA's AIConfigurator.
    assert_eq!(requests(pool("colocated").replace("nodes: 1", "nodes: 2"), 0), 29);
    assert_eq!(requests(format!("{}, {}", pool("prefill"), pool("decode")), 1), 17);
}

#[test]
fn a_hybrid_cache_is_reported_as_vllm_reports_it() {
    let pool = pool(
        "model=qwen3.5-27b pools.0.parallel.tp=2 @kv_cache_memory_bytes=5357971701 \
         @kv_cache_dtype=fp8 @max_model_len=131072 @max_num_seqs=2",
    );
    assert_eq!((pool.engine.block_size, pool.kv.capacity_tokens), (1568, 302_921));
}

#[test]
fn a_scenario_need_not_list_the_memory_set() {
    let sets = "coefficients=[cost-model-primitives,cost-model-collectives,\
        cost-model-host-overheads,cost-model-attention,cost-model-recurrent]";
    assert_eq!(pool(&format!("{WIDE_DEEPSEEK} {sets}")).kv.blocks, pool(WIDE_DEEPSEEK).kv.blocks);
}
