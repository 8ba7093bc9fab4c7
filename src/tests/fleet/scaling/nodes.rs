use super::{Rig, at, fleet_of};
use crate::tests::fleet::change_files::node_pool;

/// One replica for each request in flight, every 30 s. Nodes take 50 s, and loading 20 s.
fn rig(replicas: u32, nodes: &str, scaler: &str) -> Rig {
    let policy = format!(
        "{}\n{scaler}\ninstance_lifecycle: {{loading_delay: {{mean: 20}}}}\n\
         autoscaler: {{interval_us: 30000000, analyzer: {{kind: threshold, target: 1}}}}",
        node_pool(&format!("gpus_per_node: 2, provisioning_delay: {{mean: 50}}, {nodes}"))
    );
    Rig::new(&fleet_of(replicas), &[("--policy-config", &policy)])
}

/// The second at which the paid GPUs changed, and what to.
fn bills(mut rig: Rig, loads: &[(u64, u64)]) -> Vec<(u64, u64)> {
    for &(in_flight, until) in loads {
        rig.seen.pools[0].in_flight = in_flight;
        rig.run_until(at(until));
    }
    let changes =
        rig.manager.log().iter().map(|it| (it.time.micros() / 1_000_000, it.fleet.paid_gpus));
    let mut bills: Vec<_> =
        [(0, rig.plan.pool_censuses()[0].paid_gpus)].into_iter().chain(changes).collect();
    bills.dedup_by_key(|bill| bill.1);
    bills
}

#[test]
fn a_replica_without_room_waits_for_its_node_and_then_loads() {
    let mut rig = rig(1, "initial_nodes: 1, max_nodes: 4", "");
    rig.seen.pools[0].in_flight = 5;
    rig.run_until(at(110));
    let expected = [
        "20 1 instance ready: started in 20 s",
        "30 4 instances added: 5 requests in flight, for 1 a replica",
        "30 2 nodes ordered: pending instances have no room",
        "50 1 instance ready: started in 20 s",
        "80 2 nodes up: provisioned",
        "100 3 instances ready: started in 20 s",
    ];
    assert_eq!(rig.story(), expected);
}

#[test]
fn nodes_follow_the_replicas_between_their_bounds() {
    let nodes = "initial_nodes: 2, min_nodes: 2, max_nodes: 4";
    assert_eq!(bills(rig(1, nodes, ""), &[(99, 150), (1, 900)]), [(0, 4), (30, 8), (180, 4)]);
}

#[test]
fn a_pool_that_starts_whole_keeps_its_nodes_and_another_loses_its_spares() {
    assert_eq!(bills(rig(4, "initial_nodes: 4, max_nodes: 4", ""), &[(1, 900)]), [(0, 8)]);
    let spare = rig(1, "initial_nodes: 3, max_nodes: 4", "");
    assert_eq!(bills(spare, &[(1, 900)]), [(0, 6), (600, 2)]);
}

#[test]
fn the_cluster_autoscaler_has_patience_a_cap_and_a_low_water_mark() {
    let scaler = "cluster_autoscaler: {policy: pending-driven, pending_threshold_us: 10000000, \
                  max_nodes_per_pool: 5, scale_down: bin-pack, low_water_mark: 0.5}";
    let rig = rig(1, "initial_nodes: 1, max_nodes: 9", scaler);
    // Six replicas use 60% of five nodes. Three use half of three.
    assert_eq!(bills(rig, &[(99, 150), (6, 210), (3, 900)]), [(0, 2), (40, 10), (240, 6)]);
}

#[test]
fn a_node_that_comes_up_unwanted_is_released() {
    let rig = rig(2, "initial_nodes: 1, max_nodes: 4", "");
    assert_eq!(bills(rig, &[(3, 30), (2, 200)]), [(0, 2), (30, 4), (80, 2)]);
}

#[test]
fn initial_replicas_wait_for_nodes_too() {
    let mut rig = rig(3, "initial_nodes: 1, max_nodes: 4", "");
    rig.seen.pools[0].in_flight = 3;
    rig.run_until(at(69));
    assert_eq!(rig.serving(), [0, 1]);
    rig.run_until(at(70));
    assert_eq!(rig.serving(), [0, 1, 2]);
}
