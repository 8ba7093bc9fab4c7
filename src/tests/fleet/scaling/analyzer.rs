//! Each expected size is worked out from the rules of BLIS's autoscaler.

use super::{Life, Rig, at, fleet_of};

const THRESHOLD: &str = "analyzer: {kind: threshold, signal: in_flight, target: 10}";

/// It ticks every 30 s, and its replicas load for 100 s.
fn rig(flags: &str, keys: &str) -> Rig {
    let policy = format!(
        "autoscaler: {{interval_us: 30000000, {keys}}}\n\
         instance_lifecycle: {{loading_delay: {{mean: 100}}, warm_start_initial_instances: true}}"
    );
    Rig::new(flags, &[("--policy-config", &policy)])
}

fn carry(rig: &mut Rig, loads: &[(u64, u64)]) {
    for &(in_flight, until) in loads {
        (rig.seen.pools[0].in_flight, rig.seen.running) = (in_flight, in_flight);
        rig.run_until(at(until));
    }
}

#[test]
fn the_default_analyzer_weighs_demand_against_supply() {
    // In caches, a replica supplies 0.8. A demand of 3.6 needs 4.5, which is 1.3 over four's supply.
    let mut rig = rig(&fleet_of(4), "");
    rig.seen.pools[0].kv_usage_ppm = 3_600_000;
    rig.run_until(at(150));
    // Queued prompts worth 0.5 more need 5.125, which is over six's 4.8.
    rig.seen.pools[0].waiting = rig.plan.pools[0].kv_tokens / 2 / 512;
    rig.run_until(at(300));
    // Seven supply 5.6. A demand of 1.95 spares 0.725, and one of 1.2 spares 2.6.
    (rig.seen.pools[0].waiting, rig.seen.pools[0].kv_usage_ppm) = (0, 1_950_000);
    rig.run_until(at(360));
    rig.seen.pools[0].kv_usage_ppm = 1_200_000;
    rig.run_until(at(420));
    rig.seen.pools[0].kv_usage_ppm = 0;
    rig.run_until(at(600));
    assert_eq!(rig.sizes(), [(30, 6), (180, 7), (390, 4), (450, 1)]);
    assert_eq!(rig.story()[0], "30 2 instances added: KV demand is 112% of supply, above 80%");
}

#[test]
fn a_signal_must_last_its_window_and_then_waits_for_the_scrape_delay() {
    let keys = "scale_up_stabilization_window_us: 60000000, hpa_scrape_delay: {mean: 7}, \
                scale_down_stabilization_window_us: 90000000";
    let mut rig = rig(&fleet_of(2), &format!("{keys}, {THRESHOLD}"));
    // The first signal lapses at 90 s. The second passes at 180 s, and the timer starts again.
    carry(&mut rig, &[(50, 60), (20, 90), (41, 180), (70, 270), (0, 420)]);
    assert_eq!(rig.sizes(), [(187, 5), (277, 7), (397, 1)]);
}

#[test]
fn a_decision_that_another_has_overtaken_does_not_turn_the_fleet_back() {
    let keys = format!("hpa_scrape_delay: {{mean: 70}}, {THRESHOLD}");
    // Each pair of ticks finds the same fleet, and the second asks for the lesser change.
    let mut rig = rig(&fleet_of(4), &keys);
    carry(&mut rig, &[(80, 30), (60, 60), (40, 90), (80, 150), (20, 180), (50, 210)]);
    carry(&mut rig, &[(80, 240), (20, 400)]);
    assert_eq!(rig.sizes(), [(100, 8), (250, 2)]);
}

#[test]
fn an_idle_fleet_goes_to_zero_and_a_request_wakes_it() {
    let mut rig = rig(&fleet_of(1), "scale_to_zero_idle_us: 100000000");
    rig.seen.last_request = at(25);
    rig.run_until(at(200));
    rig.demand();
    rig.demand();
    rig.seen.queued = 1;
    rig.run_until(at(400));
    assert_eq!(rig.sizes(), [(150, 0), (200, 1)]);
    assert_eq!(rig.serving(), [0]);
}

#[test]
fn the_cheapest_pool_grows_until_it_is_full_and_the_dearest_shrinks() {
    let pool = |nodes: u32, replicas: u32, price: u32| {
        serde_json::json!({
            "role": "colocated", "nodes": nodes, "replicas": replicas, "parallel": {"tp": 1},
            "gpu_hour_usd": price,
        })
    };
    let flags = format!(
        "--scenario llama-8b-single-h100 --set cluster.nodes=7 --set cluster.fabric=ib-400g \
         --set pools=[{},{}]",
        pool(4, 2, 3),
        pool(3, 1, 1)
    );
    let mut rig = rig(&flags, THRESHOLD);
    let mut sizes = Vec::new();
    for (in_flight, until) in [(40, 150), (60, 300), (40, 330), (20, 360)] {
        carry(&mut rig, &[(in_flight, until)]);
        let pools = &rig.manager.log().last().unwrap().pools;
        sizes.push([pools[0].ready, pools[1].ready]);
    }
    assert_eq!(sizes, [[2, 2], [3, 3], [1, 3], [0, 2]]);
}

#[test]
fn cells_stay_even_and_nodes_are_filled_and_emptied() {
    let mut rig = rig(&format!("{} --router-shards 2", fleet_of(3)), THRESHOLD);
    assert_eq!(rig.serving(), [0, 1, 32]);
    carry(&mut rig, &[(70, 150)]);
    assert_eq!(rig.serving(), [0, 1, 2, 3, 32, 33, 34]);
    // Two more start to load, and are the first to go.
    carry(&mut rig, &[(90, 180), (50, 400)]);
    assert_eq!(rig.serving(), [0, 1, 2, 32, 33]);
    let story: Vec<_> = rig.story().into_iter().filter(|it| !it.contains("in flight")).collect();
    let expected =
        ["130 4 instances ready: started in 100 s", "210 2 instances drained: no request left"];
    assert_eq!(story, expected);
}

#[test]
fn a_draining_replica_is_paid_for_and_an_immediate_drain_is_a_stop() {
    for (policy, life, gpus) in
        [("WAIT", Life::Draining, 2), ("IMMEDIATE", Life::Stopped(Some(at(30))), 1)]
    {
        let policy = format!("instance_lifecycle: {{drain_policy: {policy}}}");
        let flags = format!("{} --model-autoscaler-interval-us 30000000", fleet_of(2));
        let mut rig = Rig::new(&flags, &[("--policy-config", &policy)]);
        rig.drains_at_once = false;
        rig.run_until(at(100));
        assert_eq!((rig.replicas[1], rig.manager.log()[0].fleet.paid_gpus), (life, gpus));
    }
}
