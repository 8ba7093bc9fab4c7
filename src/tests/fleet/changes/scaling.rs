use super::*;
use crate::tests::fleet::change_files::{RUNNING, scaled_object};
use crate::tests::fleet::harness::check_identity;

/// Quiet, then eight times as busy, then quiet again.
const SURGE: &str = "{version: '2', aggregate_rate: 10, horizon: 40000000,
  rate_curve: {points: [{at: 0s, factor: 1}, {at: 5s, factor: 1}, {at: 6s, factor: 8},
    {at: 20s, factor: 8}, {at: 21s, factor: 1}, {at: 40s, factor: 1}]},
  clients: [{id: a, rate_fraction: 1, arrival: {process: poisson},
    input_distribution: {type: constant, params: {value: 100}},
    output_distribution: {type: constant, params: {value: 20}}}]}";

const NODES: &str = "node_pools: [{name: a, gpu_type: H100, gpus_per_node: 8, gpu_memory_gib: 80,
    initial_nodes: 1, min_nodes: 1, max_nodes: 4, cost_per_hour: 36, provisioning_delay: {mean: 3}}]";

fn policy(lifecycle: &str, autoscaler: &str) -> String {
    format!(
        "{{{NODES}, instance_lifecycle: {{warm_start_initial_instances: true, {lifecycle}}},
          autoscaler: {{interval_us: 1000000, {autoscaler}}}}}"
    )
}

fn surging(flags: &str, policy: &str) -> Case {
    let flags = format!("{FLEET} --workload-spec @surge.yaml --policy-config @policy.yaml {flags}");
    Case::new(&flags, &[("surge.yaml", SURGE), ("policy.yaml", policy)])
}

const BY_LOAD: &str = "analyzer: {kind: threshold, signal: in_flight, target: 4, min_replicas: 2}";

#[test]
fn replicas_follow_the_load_after_their_delays_in_every_layout() {
    for layout in ["cells", "replicas", "hub"] {
        let flags = format!("--num-instances 4 --router-shards 2 --router-layout {layout}");
        let policy =
            policy("loading_delay: {mean: 2}", BY_LOAD).replace("replicas: 2", "replicas: 4");
        let ran = surging(&flags, &policy.replace("initial_nodes: 1", "initial_nodes: 2")).run();
        // A node takes 3 s from the first decision, and its replicas 2 s more.
        let first =
            |is_it: fn(&TimelineRow) -> bool| ran.timeline.iter().find(|it| is_it(it)).unwrap();
        let decided_s = first(|row| row.loading_instances > 0 && row.time_s > 5.0).time_s;
        let ready = [decided_s + 4.5, 19.0, 35.0].map(|time| ran.row(time).ready_instances);
        assert!(ready[0] == 4 && ready[1] >= 6 && ready[2] == 4, "{layout}: {ready:?}");
        assert_eq!(ran.at("retries") + ran.sum(|row| row.dropped + row.failed), 0.0, "{layout}");
        let gpu_hours = ran.sum(|row| row.gpus) * 0.25 / 3_600.0;
        assert!((ran.at("gpu_hours") / gpu_hours - 1.0).abs() < 0.03, "{layout}");
        assert!((ran.at("cost_usd") / ran.at("gpu_hours") - 4.5).abs() < 1e-9, "{layout}");
    }
}

#[test]
fn only_an_immediate_drain_loses_work_and_only_a_redirect_moves_a_queue() {
    // Eight instances with long queues, and a rule that wants one.
    let flags = format!(
        "{FLEET} {SHORT} --num-instances 8 --set pools.0.engine.max_num_seqs=2 --rate 200 \
         --num-requests 150 --policy-config @policy.yaml"
    );
    let drained = |how: &str| {
        let rule = "analyzer: {kind: threshold, signal: in_flight, target: 1000, min_replicas: 1}";
        let policy = policy(&format!("drain_policy: {how}"), rule);
        let policy = policy.replace("initial_nodes: 1", "initial_nodes: 4");
        let ran = Case::new(&flags, &[("policy.yaml", &policy)]).run();
        assert_eq!(ran.at("completed_requests"), 150.0, "{how}");
        let most = (0..8).map(|it| ran.requests.iter().filter(|row| row.instance == it).count());
        (ran.at("retries"), most.max().unwrap())
    };
    let [wait, redirect, immediate] = ["WAIT", "REDIRECT", "IMMEDIATE"].map(drained);
    assert!(wait.0 == 0.0 && wait.1 < 40, "{wait:?}");
    assert!(redirect.0 == 0.0 && redirect.1 > wait.1 + 30, "{redirect:?}");
    assert!(immediate.0 > 30.0 && immediate.1 > redirect.1, "{immediate:?}");
}

#[test]
fn a_replayed_fleet_scales_to_zero_and_holds_the_request_that_wakes_it() {
    let trace = "arrival_s,input_tokens,output_tokens\n0,100,5\n60,100,5\n60.5,100,5\n";
    let replayed = |hold_us: u32, layout: &str| {
        let zero = format!("scale_to_zero_idle_us: 10000000, scale_from_zero_hold_us: {hold_us}");
        let policy = policy("loading_delay: {mean: 2}", &zero);
        let flags = format!(
            "{FLEET} --num-instances 2 --trace @trace.csv --policy-config @policy.yaml {layout}"
        );
        Case::new(&flags, &[("trace.csv", trace), ("policy.yaml", &policy)]).run()
    };
    for layout in ["", "--router-shards 2 --router-layout cells"] {
        let ran = replayed(5_000_000, layout);
        assert_eq!((ran.row(30.0).ready_instances, ran.at("completed_requests")), (0, 3.0));
        assert!((2.0..2.2).contains(&(ran.requests[1].ttft().unwrap().micros() as f64 / 1e6)));
    }
    assert_eq!(replayed(1_000_000, "").at("outcomes.routing_rejections"), 2.0);
}

#[test]
fn prefill_and_decode_pools_scale_apart() {
    let object = |role: &str, threshold: u32| {
        format!(
            "{{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, spec: {{scaleTargetRef: {{name: {role}}},
              minReplicaCount: 1, maxReplicaCount: 4, triggers: [{{type: prometheus, metadata:
              {{query: 'sum(vllm:num_requests_running{{role=\"{role}\"}})', threshold: '{threshold}'}}}}]}}}}"
        )
    };
    let objects = format!("{}\n---\n{}", object("prefill", 100), object("decode", 1));
    let flags = format!(
        "--scenario llama-70b-pd-h100 --prefill-instances 1 --decode-instances 1 {SHORT} --rate 15 \
         --num-requests 450 --scaled-object @keda.yaml --policy-config @policy.yaml"
    );
    let policy =
        "instance_lifecycle: {loading_delay: {mean: 1}, warm_start_initial_instances: true}";
    let ran = Case::new(&flags, &[("keda.yaml", &objects), ("policy.yaml", policy)]).run();
    let instances = ran.json["instances"].as_array().unwrap();
    let count = |role: &str| instances.iter().filter(|it| it["role"] == role).count();
    assert!(count("prefill") == 1 && count("decode") > 1, "{:#}", ran.json);
    assert_eq!(ran.at("completed_requests"), 450.0);
}

#[test]
fn a_new_replica_takes_minutes_and_the_results_say_how_long() {
    let object = scaled_object("any", "minReplicaCount: 2", RUNNING);
    let policy = "autoscaler: {interval_us: 15000000, analyzer: {min_replicas: 2}}";
    for file in ["--scaled-object @keda.yaml", "--policy-config @policy.yaml"] {
        let flags = format!("{FLEET} {SHORT} --num-instances 1 --rate 1 --num-requests 300 {file}");
        let ran = Case::new(&flags, &[("keda.yaml", &object), ("policy.yaml", policy)]).run();
        let startup_s = ran.at("replica_startup_s");
        assert!((190.0..200.0).contains(&startup_s), "{startup_s}");
        assert!((ran.at("events.1.time_s") - ran.at("events.0.time_s") - startup_s).abs() < 1e-3);
        assert_eq!(ran.json["events"][1]["cause"], format!("started in {startup_s:.1} s"));
    }
}

#[test]
fn a_run_without_a_horizon_ends_with_its_last_reply_however_long_its_users_think() {
    let flags = format!(
        "{FLEET} {SHORT} --num-instances 2 --concurrency 2 --think-time-ms 90000 --num-requests 6 \
         --policy-config @policy.yaml"
    );
    let zero = "scale_to_zero_idle_us: 10000000, scale_from_zero_hold_us: 9000000";
    let ran =
        Case::new(&flags, &[("policy.yaml", &policy("loading_delay: {mean: 0}", zero))]).run();
    assert_eq!(ran.at("completed_requests"), 6.0);
    assert!(ran.timeline.last().unwrap().completions > 0);
}

#[test]
fn scaling_survives_undo_and_forced_rollbacks() {
    for (drain, layout) in [("WAIT", "hub"), ("REDIRECT", "replicas"), ("IMMEDIATE", "cells")] {
        let policy = policy(&format!("loading_delay: {{mean: 0}}, drain_policy: {drain}"), BY_LOAD)
            .replace("interval_us: 1000000", "interval_us: 100000")
            .replace("mean: 3", "mean: 0.1");
        let flags = format!(
            "{FLEET} {SHORT} --rate 70 --num-requests 70 --num-instances 2 --router-shards 2 \
             --router-layout {layout} --policy-config @policy.yaml"
        );
        check_identity(&Case::new(&flags, &[("policy.yaml", &policy)]).flags);
    }
}
