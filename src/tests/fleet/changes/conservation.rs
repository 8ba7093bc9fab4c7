//! Random fleets under random faults and drains: nothing is lost, leaked or counted twice.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use super::*;
use crate::tests::fleet::harness::{forcing_rollbacks, outputs};

const REQUESTS: u64 = 60;
const GPUS_PER_INSTANCE: u64 = 4;
const MAX_NODES: u64 = 6;

const FLEETS: &[&str] = &[
    "--num-instances 4",
    "--num-instances 4 --router-config @flow.yaml",
    "--scenario llama-70b-pd-h100 --prefill-instances 2 --decode-instances 2 \
     --set pools.0.parallel.tp=4 --set pools.1.parallel.tp=4",
];
const LAYOUTS: &[&str] = &[
    "",
    "--router-shards 2 --router-layout cells",
    "--router-shards 2 --router-layout replicas",
    "--router-shards 2 --router-layout hub",
];
const TRAFFIC: &[&str] = &["--rate 60", "--concurrency 12", "--workload-spec @sessions.yaml"];
const OPTIONS: &[&str] = &[
    "--network-latency 0",
    "--timeout 0.9",
    "--pd-transfer-contention",
    "--renderer-num-workers 0",
    "--kv-cpu-blocks 300",
    "--set pools.0.engine.max_num_seqs=2",
];
const FAULTS: &[&str] = &[
    "{mtbf: 1s, instance: any, duration: 150ms}",
    "{mtbf: 2s, node: any, duration: 1ms}",
    "{at: 300ms, rack: 0, duration: 400ms}",
    "{mtbf: 1500ms, router_shard: any, duration: 200ms}",
    "{at: 500ms, instance: 1}",
    "{at: 200ms, node: 1}",
    "{mtbf: 1s, instance: any, slowdown: 4, duration: 200ms}",
];

const FLOW: &str =
    "{apiVersion: llm-d.ai/v1alpha1, kind: EndpointPickerConfig, featureGates: [flowControl],
    plugins: [{type: concurrency-detector, parameters: {maxConcurrency: 3}},
      {type: precise-prefix-cache-scorer}, {type: token-load-scorer}],
    flowControl: {saturationDetector: {pluginRef: concurrency-detector}, defaultRequestTTL: 3s}}";
const SESSIONS: &str = "{version: '2', aggregate_rate: 30, clients: [{id: a, rate_fraction: 1,
    arrival: {process: poisson}, input_distribution: {type: constant, params: {value: 100}},
    output_distribution: {type: constant, params: {value: 12}},
    reasoning: {multi_turn: {max_rounds: 3, think_time_us: 20000, context_growth: accumulate}}}]}";

fn policy(drain: &str) -> String {
    format!(
        "{{node_pools: [{{name: a, gpu_type: H100, gpus_per_node: 8, gpu_memory_gib: 80, initial_nodes: 2,
            max_nodes: {MAX_NODES}, provisioning_delay: {{mean: 0.05, stddev: 0.05}}}}],
          instance_lifecycle: {{warm_start_initial_instances: true, loading_delay: {{mean: 0}}, drain_policy: {drain}}},
          autoscaler: {{interval_us: 90000, analyzer: {{kind: threshold, signal: in_flight, target: 4}}}}}}"
    )
}

fn cases() -> impl Strategy<Value = (String, String, Option<&'static str>)> {
    let flags = (select(FLEETS), select(LAYOUTS), select(TRAFFIC), subsequence(OPTIONS, 0..=3));
    let flags = flags.prop_map(|(fleet, layout, traffic, options)| {
        let lengths = if traffic.contains('@') { "" } else { SHORT };
        format!("{FLEET} {fleet} {layout} {traffic} {lengths} {}", options.join(" "))
    });
    let faults = (subsequence(FAULTS, 0..=3), select(vec![0, 60]), 0..4u8, select(vec![0, 40]));
    let faults = faults.prop_map(|(faults, detection_ms, limit, backoff_ms)| {
        format!(
            "{{faults: [{}], detection_delay: {detection_ms}ms, loading_delay: {detection_ms}ms,
              eviction_delay: 250ms, retries: {{limit: {limit}, backoff: {backoff_ms}ms}}}}",
            faults.join(", ")
        )
    });
    (flags, faults, prop::option::weighted(0.7, select(vec!["WAIT", "REDIRECT", "IMMEDIATE"])))
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 30, ..ProptestConfig::with_cases(soak_cases(64)) })]

    #[test]
    fn requests_blocks_and_gpus_are_conserved_under_every_executor(
        (flags, faults, drain) in cases(),
        is_cut_off in prop::bool::weighted(0.2),
        seed in any::<u32>(),
    ) {
        let scaling = drain.map_or("", |_| "--policy-config @policy.yaml");
        let failing = if faults.contains("[]") { "" } else { "--faults @faults.yaml" };
        let horizon = if is_cut_off { "--horizon 700ms" } else { "" };
        let flags = format!("{flags} {scaling} {failing} {horizon} --num-requests {REQUESTS} --seed {seed}");
        let policy = policy(drain.unwrap_or("WAIT"));
        let files = [("faults.yaml", &*faults), ("policy.yaml", &policy), ("flow.yaml", FLOW), ("sessions.yaml", SESSIONS)];
        let case = Case::new(&flags, &files);

        let ran = case.run();
        // A user or a session ends with its first request that is not served.
        check_requests(&ran, !is_cut_off && flags.contains("--rate"));
        check_gpus(&ran, drain.is_some());
        if !is_cut_off {
            check_nothing_is_left(&ran);
        }
        let run = assemble(&case.flags);
        let forced = outputs(&run, &forcing_rollbacks(&run, 3, seed.into())).0;
        prop_assert!(forced == outputs(&run, &Executor::Sequential).0);
    }
}

/// `PROPTEST_CASES` asks for a longer search.
fn soak_cases(usual: u32) -> u32 {
    std::env::var("PROPTEST_CASES").ok().and_then(|cases| cases.parse().ok()).unwrap_or(usual)
}

fn check_requests(ran: &Ran, are_all_sent: bool) {
    let generated = ran.at("generated_requests");
    let mut ids: Vec<u64> = ran.requests.iter().map(|request| request.id).collect();
    ids.sort_unstable();
    ids.dedup();
    let outcomes = ran.json["outcomes"].as_object().unwrap().values();
    assert_eq!(outcomes.map(|count| count.as_f64().unwrap()).sum::<f64>(), generated);
    assert_eq!([ids.len() as f64, ran.requests.len() as f64], [generated; 2]);
    assert_eq!(ran.sum(|row| row.arrivals), generated);
    assert_eq!(ran.sum(|row| row.retries), ran.at("retries"));
    assert_eq!(ran.sum(|row| row.failed), ran.at("outcomes.failed"));
    assert!(!are_all_sent || generated == REQUESTS as f64, "{generated}");
    let completed = ran.requests.iter().filter(|request| request.outcome.is_completed());
    assert!(completed.into_iter().all(|request| request.output_tokens == request.planned_tokens));
}

fn check_gpus(ran: &Ran, has_nodes: bool) {
    for row in &ran.timeline {
        let placed = row.ready_instances
            + row.loading_instances
            + row.draining_instances
            + row.failed_instances;
        let used = u64::from(placed) * GPUS_PER_INSTANCE;
        match has_nodes {
            true => assert!(
                used <= row.gpus && row.gpus <= MAX_NODES * 8 && row.gpus % 8 == 0,
                "{row:?}"
            ),
            false => assert_eq!((placed, row.gpus), (4, used), "{row:?}"),
        }
    }
}

fn check_nothing_is_left(ran: &Ran) {
    let last = ran.timeline.last().unwrap();
    assert_eq!((last.in_flight, last.router_queue_depth), (0, 0), "{last:?}");
    assert_eq!(ran.at("still_queued") + ran.at("still_running"), 0.0);
    if ran.json.get("pd").is_some() {
        for left in
            ["pd.prefill_kv_held_tokens", "pools.0.kv_used_blocks", "pools.1.kv_used_blocks"]
        {
            assert_eq!(ran.at(left), 0.0, "{left}");
        }
    }
}
