//! Each expected size is worked out from Kubernetes' and KEDA's documented rules.

use super::{Rig, at, fleet_of};
use crate::tests::fleet::autoscalers::hpa;
use crate::tests::fleet::change_files::{RUNNING, scaled_object};

const AT_ONCE: &str = "{scaleDown: {stabilizationWindowSeconds: 0}}";

/// Its replicas load for 100 s.
fn rig(replicas: u32, keys: &str, behavior: &str, triggers: &str) -> Rig {
    let advanced = format!("advanced: {{horizontalPodAutoscalerConfig: {{behavior: {behavior}}}}}");
    let object = scaled_object("any", &format!("{keys}, {advanced}"), triggers);
    let policy =
        "instance_lifecycle: {loading_delay: {mean: 100}, warm_start_initial_instances: true}";
    Rig::new(&fleet_of(replicas), &[("--scaled-object", &object), ("--policy-config", policy)])
}

/// The sizes under a threshold of 16 running requests, given each load and the second it ends.
fn sizes(replicas: u32, behavior: &str, loads: &[(u64, u64)]) -> Vec<(u64, u32)> {
    let mut rig = rig(replicas, "minReplicaCount: 1, maxReplicaCount: 40", behavior, RUNNING);
    for &(running, until) in loads {
        rig.seen.running = running;
        rig.run_until(at(until));
    }
    rig.sizes()
}

#[test]
fn a_ratio_within_the_tolerance_changes_nothing() {
    // 176 / 160 is 1.1, and 144 / 160 is 0.9.
    assert_eq!(sizes(10, AT_ONCE, &[(176, 30), (144, 60), (177, 75)]), [(75, 12)]);
    assert_eq!(sizes(10, AT_ONCE, &[(143, 60)]), [(15, 9)]);
    assert_eq!(sizes(10, "{scaleUp: {tolerance: 10m}}", &[(163, 15)]), [(15, 11)]);
}

#[test]
fn by_default_it_grows_by_four_or_doubles_up_to_the_maximum() {
    assert_eq!(sizes(1, "{}", &[(999, 90)]), [(15, 5), (30, 10), (45, 20), (60, 40)]);
}

#[test]
fn with_no_behavior_it_doubles_or_goes_to_four_and_shrinks_after_five_minutes() {
    let expected = [(15, 4), (30, 8), (45, 10), (360, 2)];
    assert_eq!(sizes(1, "null", &[(160, 60), (32, 400)]), expected);
}

#[test]
fn a_window_takes_the_most_cautious_recommendation_and_never_reverses() {
    let windows = "{scaleUp: {stabilizationWindowSeconds: 60}, \
                   scaleDown: {stabilizationWindowSeconds: 90}}";
    // It asks for 6 until 30 s, 8 until 90 s and then 1. The initial 4 leaves the window at 60 s.
    let loads = [(96, 30), (128, 90), (16, 300)];
    assert_eq!(sizes(4, windows, &loads), [(60, 6), (90, 8), (180, 1)]);
}

#[test]
fn policies_bound_the_change_from_the_start_of_their_period() {
    let down = |select: &str| {
        let policies = "[{type: Pods, value: 4, periodSeconds: 60}, \
                        {type: Percent, value: 25, periodSeconds: 60}]";
        let rules = format!("stabilizationWindowSeconds: 0, selectPolicy: {select}");
        sizes(22, &format!("{{scaleDown: {{{rules}, policies: {policies}}}}}"), &[(0, 200)])
    };
    // 75% of 22, 16, 12 and 8 is 16.5, 12, 9 and 6, rounded down.
    assert_eq!(down("Max"), [(15, 16), (75, 12), (135, 8), (195, 4)]);
    assert_eq!(down("Min"), [(15, 18), (75, 14), (135, 10), (195, 7)]);
    assert_eq!(down("Disabled"), []);
    let slowly = "{scaleUp: {policies: [{type: Percent, value: 10, periodSeconds: 180}]}}";
    assert_eq!(sizes(11, slowly, &[(999, 200)]), [(15, 13), (195, 15)]);
}

#[test]
fn a_value_scales_the_ready_replicas_and_the_largest_trigger_wins() {
    let saturation = "{type: prometheus, metricType: Value, metadata: \
        {query: 'max(llm_d_epp_flow_control_pool_saturation)', threshold: '0.7'}}";
    let mut rig = rig(4, "minReplicaCount: 1", "{}", &format!("{RUNNING}, {saturation}"));
    (rig.seen.running, rig.seen.saturation_ppm) = (70, 1_050_000);
    // Running asks for no change, and saturation for 1.5 x 4 until the new ones are ready.
    rig.run_until(at(120));
    assert_eq!(rig.sizes(), [(15, 6), (120, 9)]);
    let cause = "max(llm_d_epp_flow_control_pool_saturation) is 1.05 (threshold 0.7)";
    assert_eq!(rig.story()[0], format!("15 2 instances added: {cause}"));
}

#[test]
fn divisors_and_shares_of_the_cache_are_read_in_their_units() {
    let triggers = "{type: prometheus, metadata: \
        {query: 'sum(llm_d_epp_inflight_tokens) / 15928', threshold: '1.5'}}, \
        {type: prometheus, metadata: {query: 'sum(vllm:kv_cache_usage_perc)', threshold: '0.8'}}";
    let mut rig = rig(2, "minReplicaCount: 1", "{}", triggers);
    rig.seen.pools[0].kv_usage_ppm = 2_400_000;
    rig.run_until(at(15));
    rig.seen.pools[0].in_flight_tokens = 100_000;
    rig.run_until(at(30));
    assert_eq!(rig.sizes(), [(15, 3), (30, 5)]);
}

#[test]
fn keda_goes_to_zero_after_the_cooldown_and_back_at_a_poll() {
    let trigger = RUNNING.replace("threshold:", "activationThreshold: '2', threshold:");
    let mut rig = rig(1, "cooldownPeriod: 100, pollingInterval: 20", "{}", &trigger);
    for (running, until) in [(3, 40), (2, 205), (3, 230)] {
        rig.seen.running = running;
        rig.run_until(at(until));
    }
    assert_eq!(rig.sizes(), [(140, 0), (220, 1)]);
}

#[test]
fn only_the_initial_cooldown_holds_until_a_trigger_has_been_active() {
    let sizes = |keys: &str, running_until: u64| {
        let mut rig = rig(1, keys, "{}", RUNNING);
        for (running, until) in [(1, running_until), (0, 900)] {
            rig.seen.running = running;
            rig.run_until(at(until));
        }
        rig.sizes()
    };
    assert_eq!(sizes("minReplicaCount: 0", 0), [(30, 0)]);
    assert_eq!(sizes("initialCooldownPeriod: 100", 0), [(120, 0)]);
    assert_eq!(sizes("initialCooldownPeriod: 800, cooldownPeriod: 60", 30), [(90, 0)]);
}

fn querying(query: &str, keys: &str) -> String {
    format!("{{type: prometheus, metadata: {{query: '{query}', threshold: '5', {keys}}}}}")
}

#[test]
fn a_query_that_returns_several_series_fails_until_the_fallback_takes_over() {
    let sizes = |keys: &str| {
        let keys = format!("minReplicaCount: 1, {keys}");
        let mut rig = rig(1, &keys, AT_ONCE, &querying("vllm:num_requests_waiting", ""));
        for (waiting, until) in [(10, 115), (100, 200)] {
            rig.seen.pools[0].waiting = waiting;
            rig.run_until(at(until));
        }
        rig.sizes()
    };
    // The second replica is ready at 115 s, and the fourth failure is at 165 s.
    assert_eq!(sizes("maxReplicaCount: 9"), [(15, 2)]);
    assert_eq!(sizes("fallback: {failureThreshold: 3, replicas: 4}"), [(15, 2), (165, 4)]);
    let lower = "fallback: {failureThreshold: 3, replicas: 4, behavior: currentReplicasIfLower}";
    assert_eq!(sizes(lower), [(15, 2)]);
}

#[test]
fn a_series_that_no_engine_reports_is_zero_unless_that_is_to_be_an_error() {
    let sizes = |keys: &str| {
        let object = scaled_object("any", "", &querying("sum(vllm:num_requests_waiting)", keys));
        let cold = "instance_lifecycle: {loading_delay: {mean: 100}}";
        let files = [("--scaled-object", &object[..]), ("--policy-config", cold)];
        let mut rig = Rig::new(&fleet_of(1), &files);
        rig.run_until(at(200));
        rig.sizes()
    };
    assert_eq!(sizes(""), [(30, 0)]);
    assert_eq!(sizes("ignoreNullValues: 'false'"), [(120, 0)]);
}

#[test]
fn a_test_for_traffic_keeps_a_pool_awake_and_wakes_it() {
    let trigger = querying("sum(rate(vllm:num_incoming_requests_total[1m]) > bool 0)", "");
    let mut rig = rig(1, "cooldownPeriod: 60", "{}", &trigger);
    for (arrival, until) in [(10, 200), (200, 220)] {
        rig.seen.last_arrival = Some(at(arrival));
        rig.run_until(at(until));
    }
    assert_eq!(rig.sizes(), [(120, 0), (210, 1)]);
}

#[test]
fn pods_that_are_loading_damp_a_metric_of_pods_both_ways() {
    let keys = format!("maxReplicas: 20, behavior: {AT_ONCE}");
    let target = "type: AverageValue, averageValue: 5";
    let object = hpa(&keys, "Pods", "name: vllm_num_requests_waiting", target);
    let mut rig = Rig::new(&fleet_of(4), &[("--scaled-object", &object)]);
    // Four pods report. With four more loading, 30 is too little to grow on and too much to shrink
    // on, and 5 frees only three of those that report.
    for (waiting, until) in [(40, 15), (30, 45), (5, 60)] {
        rig.seen.pools[0].waiting = waiting;
        rig.run_until(at(until));
    }
    assert_eq!(rig.sizes(), [(15, 8), (60, 5)]);
}

#[test]
fn a_count_outside_the_bounds_goes_straight_to_them() {
    assert_eq!(sizes(50, "{}", &[(0, 20)]), [(15, 40)]);
}

#[test]
fn prefill_and_decode_pools_follow_their_own_objects() {
    let objects = ["llama-prefill", "llama-decode"].map(|name| {
        let waiting = querying(&format!("sum(vllm:num_requests_waiting{{pod=~\"{name}.*\"}})"), "");
        scaled_object(name, "minReplicaCount: 3, maxReplicaCount: 8", &waiting)
    });
    let objects = objects.join("\n---\n");
    let mut rig = Rig::new("--scenario llama-70b-pd-h100", &[("--scaled-object", &objects)]);
    (rig.seen.pools[0].waiting, rig.seen.pools[1].waiting) = (30, 20);
    rig.run_until(at(300));
    let pools = &rig.manager.log().last().unwrap().pools;
    assert_eq!([pools[0].ready, pools[1].ready], [6, 4]);
}
