//! Instances of several data-parallel ranks, each of which exports its own gauges.

use super::*;
use crate::tests::fleet::change_files::scaled_object;
use crate::tests::fleet::harness::check_identity;

/// One replica of four ranks, which run two requests each at a time.
const RANKS: &str = "--scenario llama-8b-single-h100 --set cluster.gpus_per_node=8 \
    --set cluster.nodes=8 --set pools.0.nodes=8 --set cluster.fabric=ib-400g --num-instances 1 \
    --set pools.0.parallel.dp=4 --set pools.0.engine.max_num_seqs=2";

fn scaled(flags: &str, query: &str) -> Case {
    let trigger =
        format!("{{type: prometheus, metadata: {{query: '{query}', threshold: '0.01'}}}}");
    let object = scaled_object("any", "minReplicaCount: 1, maxReplicaCount: 2", &trigger);
    let flags = format!(
        "{RANKS} --output-tokens-stdev 0 --prompt-tokens-stdev 0 --scaled-object @keda.yaml {flags}"
    );
    Case::new(&flags, &[("keda.yaml", &object)])
}

/// The value on which the first decision was made.
fn first_reading(flags: &str, query: &str) -> f64 {
    let ran = scaled(&format!("{flags} --output-tokens 4000 --horizon 16s"), query).run();
    let cause = ran.json["events"][0]["cause"].as_str().unwrap();
    cause.split(' ').skip_while(|word| *word != "is").nth(1).unwrap().parse().unwrap()
}

#[test]
fn a_query_sees_a_series_for_each_rank() {
    for layout in ["", "--router-shards 2 --router-layout replicas"] {
        let flags = format!("--concurrency 21 --num-requests 21 {layout}");
        let read = |query: &str| first_reading(&flags, query);
        let of_all = |series| ["sum", "max", "avg"].map(|it| read(&format!("{it}({series})")));
        assert_eq!(of_all("vllm:num_requests_running"), [8.0, 2.0, 2.0]);
        assert_eq!(of_all("vllm:num_requests_waiting"), [13.0, 4.0, 3.25]);
        let [sum, most, mean] = of_all("vllm:kv_cache_usage_perc / 0.001");
        assert!((sum / mean - 4.0).abs() < 0.01 && (1.0..1.1).contains(&(most / mean)));
        assert_eq!(read("sum(llm_d_epp_inflight_requests)"), 21.0);
    }
}

#[test]
fn a_router_reads_the_queue_of_the_first_rank_alone() {
    let router =
        "{apiVersion: llm-d.ai/v1, kind: EndpointPickerConfig, featureGates: [flowControl],
        plugins: [{type: utilization-detector, name: full, parameters: {queueDepthThreshold: 100}}],
        flowControl: {saturationDetector: {pluginRef: full}}}";
    let file = Case::new("--router-config @router.yaml", &[("router.yaml", router)]);
    let flags = format!("--concurrency 20 --num-requests 20 {}", file.flags);
    // Three requests wait on each of the four ranks.
    assert_eq!(first_reading(&flags, "max(llm_d_epp_flow_control_pool_saturation)"), 0.03);
}

#[test]
fn the_gauges_of_ranks_survive_undo_and_forced_rollbacks() {
    let policy = "{autoscaler: {interval_us: 100000, analyzer: {kv_cache_threshold: 0.001}},
        instance_lifecycle: {loading_delay: {mean: 0.1}, warm_start_initial_instances: true}}";
    let flags = format!(
        "{RANKS} {SHORT} --rate 100 --num-requests 80 --router-shards 2 --router-layout replicas \
         --policy-config @policy.yaml"
    );
    let case = Case::new(&flags, &[("policy.yaml", policy)]);
    assert!(case.run().at("ready_instances.max") > 1.0);
    check_identity(&case.flags);
}
