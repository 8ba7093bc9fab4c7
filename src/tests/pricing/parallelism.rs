//! Each kind of parallelism, against figures worked by hand. A collective of `b` bytes takes
//! `6 + b / 2000`.

use fleetwarp_base::testing::assert_refused;

use super::toy::*;
use super::*;

const DP: &str = "pools.0.parallel.dp=2";
const EP: &str = "pools.0.parallel.enable_expert_parallel=true";
const TILED: &str = "moe_eps_max_bf16=0.5";

#[test]
fn data_parallel_ranks_share_their_experts_whole_or_in_slices() {
    let costs = |settings: &[&str]| {
        let pool = variant(&[EXPERTS], TILED, settings).unwrap();
        ["experts", "dispatch"].map(|op| per_layer(&pool, op, pool.steps.decodes(50, 1)))
    };
    assert_eq!(costs(&[EP]), [300.0 + 12.0, 0.0]);
    assert_eq!(costs(&[DP]), [300.0 + 6.0, 2.0 * 106.0]);
    // With both, each tensor-parallel rank sends half of the tokens.
    assert_eq!(costs(&[DP, EP]), [300.0 + 6.0, 2.0 * 56.0]);
    assert_eq!(costs(&[DP, EP, "@all2all_backend=deepep_low_latency"])[1], 56.0);
    assert_eq!(costs(&[DP, EP, "routing.value.token_imbalance=1.5"])[0], 450.0 + 6.0);
}

#[test]
fn an_all_to_all_across_nodes_sends_more_over_the_fabric_than_a_ring() {
    let nodes = [
        "cluster.nodes=2",
        "pools.0.nodes=2",
        "cluster.fabric=slow",
        "pools.0.parallel.dp_local=1",
    ];
    let on_fabric = |backend| {
        let pool = variant(&[EXPERTS], "", &[&nodes[..], &[DP, EP, backend]].concat()).unwrap();
        (pool.steps.breakdown(&pool.steps.decodes(60, 1)).sum().nic / 10.0).round()
    };
    // The fabric is three times slower. It has one of a ring's three hops, and two of three peers.
    assert_eq!(on_fabric("@all2all_backend=naive"), 2.0 * (6.0 + 100.0));
    assert_eq!(on_fabric("@all2all_backend=nixl_ep"), 6.0 + 140.0);
}

#[test]
fn ranks_in_lockstep_wait_for_the_largest_batch() {
    let pool = variant(&[EXPERTS], TILED, &[DP]).unwrap();
    let (steps, idle) = (&pool.steps, BatchShape::default());
    let (small, large) = (steps.decodes(2, 4000), steps.decodes(600, 1));
    assert!(pool.lockstep && !toy("", &[DP]).unwrap().lockstep);
    assert_eq!(steps.price_lockstep(&[idle, large]), steps.price(&large));
    // The small batch is padded, and it has the longer contexts to read.
    assert!(steps.price_lockstep(&[small, large]) > steps.price(&large).max(steps.price(&small)));

    let eager = variant(&[EXPERTS], &format!("{TILED} dp_padding_eager=0"), &[DP]).unwrap().steps;
    assert!(eager.price_lockstep(&[idle, large]) < steps.price(&large));
    assert_eq!(eager.price_lockstep(&[idle, small]), steps.price(&small));
}

#[test]
fn stages_divide_the_layers_and_add_up_to_the_step() {
    let (whole, staged) = (toy("", &[]).unwrap(), toy("", &["pools.0.parallel.pp=3"]).unwrap());
    let batch = whole.steps.decodes(50, 100);
    let times = [0, 1, 2].map(|stage| staged.steps.price_stage(stage, &batch).micros() as f64);
    // A layer takes 686.2 with its launches, a stage replays a graph, and a send takes 6.6.
    let stage = |layers: f64, last: f64| (layers * 686.2 + 7.0 + last).round();
    assert_eq!(times, [stage(3.0, 6.56), stage(4.0, 6.56), stage(3.0, 180.0)]);
    assert!((staged.steps.price(&batch).micros() as f64 - times.iter().sum::<f64>()).abs() <= 2.0);
    assert_eq!(staged.kv.block_bytes, 0.4 * whole.kv.block_bytes);
}

#[test]
fn decode_context_parallelism_trades_cache_reads_for_collectives() {
    let plain = variant(&[LATENT], "", &[]).unwrap();
    let spread = |backend| variant(&[LATENT], "", &["pools.0.parallel.dcp=2", backend]).unwrap();
    let (gathered, batch) = (spread("@dcp_comm_backend=ag_rs"), plain.steps.decodes(50, 100));
    assert_eq!(gathered.kv.capacity_tokens, 2 * plain.kv.capacity_tokens);
    assert_eq!(per_layer(&gathered, "attention_decode", batch), 3.0 + 250.0);
    assert_eq!(per_layer(&gathered, "context_exchange", batch), 106.0 + 6.8 + 86.0);
    assert_eq!(
        per_layer(&spread("@dcp_comm_backend=a2a"), "context_exchange", batch),
        106.0 + 86.4
    );
}

#[test]
fn prefill_context_parallelism_halves_a_prompt_and_no_decode() {
    let [plain, split] = ["1", "2"].map(|pcp| {
        let setting = format!("pools.0.parallel.pcp={pcp}");
        variant(&[LATENT], "attention_prefill_efficiency_bf16=0.1", &[&setting]).unwrap()
    });
    let chunk = PrefillChunk { scheduled: 400, computed: 0 };
    let work = |pool| per_layer(pool, "attention_prefill", prefill(&chunk)) - 5.0;
    assert_eq!(work(&split), work(&plain) / 2.0);
    assert_eq!(per_layer(&split, "context_exchange", prefill(&chunk)), 166.0 + 46.0);
    assert_eq!(step(&split, 50, 100, &[]), step(&plain, 50, 100, &[]));
}

#[test]
fn layouts_that_vllm_would_not_start_are_refused() {
    let cases = [
        (EP, "has no experts"),
        ("pools.0.parallel.pcp=2", "needs latent attention"),
        ("pools.0.parallel.dcp=2", "the 1 GPUs that hold each KV head"),
        ("pools.0.parallel.dcp=3", "does not divide `tp`"),
        ("pools.0.parallel.dp_local=2", "is above `dp`"),
        ("@kv_cache_dtype=fp8_ds_mla", "is for latent attention"),
        ("@engram_config.cpu_offload=true", "no Engram table"),
    ];
    for (setting, part) in cases {
        assert_refused(toy("", &[setting]), &["--set", part]);
    }
    assert_refused(
        toy("", &["cluster.gpus_per_node=32", "pools.0.parallel.pp=11"]),
        &["more stages"],
    );
    assert_refused(variant(&[EXPERTS], "", &[EP, "pools.0.parallel.dp=4"]), &["cannot share 4"]);
}
