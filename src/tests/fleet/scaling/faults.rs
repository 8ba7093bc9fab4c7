use fleetwarp_fleet::scaling::ChangeKind;
use fleetwarp_warp::SimDuration;

use super::{Life, Rig, at, fleet_of};
use crate::tests::fleet::change_files::node_pool;

fn rig(flags: &str, faults: &str) -> Rig {
    Rig::new(flags, &[("--faults", &format!("loading_delay: 10s\nfaults: [{faults}]"))])
}

#[test]
fn a_replica_loads_again_when_its_last_fault_ends() {
    let faults = "{at: 30s, rack: 1, duration: 60s}, {at: 40s, node: 2, duration: 100s}, \
                  {at: 95s, instance: 7}";
    let mut rig = rig(&fleet_of(10), faults);
    rig.run_until(at(30));
    assert_eq!(rig.serving(), [0, 1, 2, 3, 8, 9]);
    rig.run_until(at(999));
    let expected = [
        "30 4 instances failed: rack 1 is down, for 60 s",
        "40 0 instances failed: node 2 is down, for 100 s",
        "90 2 instances restarting: the fault of rack 1 has ended",
        "95 1 instance failed: instance 7 is down, for good",
        "100 1 instance ready: started in 10 s",
        "140 2 instances restarting: the fault of node 2 has ended",
        "150 2 instances ready: started in 10 s",
    ];
    assert_eq!(rig.story(), expected);
    assert!(rig.manager.log().iter().all(|it| it.fleet.paid_gpus == 10));
}

#[test]
fn replicas_of_a_node_that_stays_down_move_and_then_share_their_new_nodes_faults() {
    let faults = "{at: 10s, node: 0, duration: 500s}, {at: 10s, instance: 2}, \
                  {at: 0s, node: 2, slowdown: 2}, {at: 600s, node: 0}, \
                  {at: 700s, node: 2, duration: 20s}";
    let mut rig = rig(&fleet_of(4), faults);
    rig.run_until(at(999));
    let expected = [
        "10 2 instances failed: node 0 is down, for 500 s",
        "10 1 instance failed: instance 2 is down, for good",
        "360 2 instances restarting: evicted from nodes that are down, and placed on others",
        "370 2 instances ready: started in 10 s",
        "510 0 instances restarting: the fault of node 0 has ended",
        "600 0 instances failed: node 0 is down, for good",
        "700 2 instances failed: node 2 is down, for 20 s",
        "720 2 instances restarting: the fault of node 2 has ended",
        "730 2 instances ready: started in 10 s",
    ];
    assert_eq!(rig.story()[1..], expected);
    assert_eq!((rig.serving(), &rig.paces[..]), (vec![0, 1, 3], &[2.0, 2.0, 1.0, 1.0][..]));
    assert!(rig.manager.log().iter().all(|it| it.fleet.paid_gpus == 4));
}

#[test]
fn an_evicted_replica_waits_for_room() {
    let faults = "{at: 10s, node: 0}, {at: 10s, node: 31, duration: 990s}";
    let mut rig = rig(&fleet_of(62), faults);
    rig.run_until(at(1_009));
    assert_eq!(rig.serving().len(), 60);
    rig.run_until(at(1_010));
    assert_eq!(rig.serving().len(), 62);
}

#[test]
fn a_node_is_ordered_for_an_evicted_replica_and_the_dead_one_is_given_up() {
    let policy = node_pool(
        "gpus_per_node: 2, initial_nodes: 1, max_nodes: 2, provisioning_delay: {mean: 50}",
    );
    let faults = "{eviction_delay: 20s, loading_delay: 10s, faults: [{at: 10s, node: 0}]}";
    let mut rig = Rig::new(&fleet_of(2), &[("--policy-config", &policy), ("--faults", faults)]);
    rig.run_until(at(89));
    assert!(rig.serving().is_empty());
    rig.run_until(at(90));
    assert_eq!(rig.serving(), [0, 1]);
    assert_eq!(rig.manager.log().last().unwrap().fleet.paid_gpus, 2);
}

#[test]
fn nothing_starts_again_before_its_end_is_noticed() {
    let faults = "loading_delay: 0s\nfaults: [{at: 1s, instance: 0, duration: 1s}, \
                  {at: 1s, router_shard: 1, duration: 1s}]";
    let mut rig = Rig::new(&format!("{} --router-shards 2", fleet_of(2)), &[("--faults", faults)]);
    rig.run_until(at(6));
    assert_eq!([rig.replicas[0], rig.shards[1]], [Life::Stopped(Some(at(6))); 2]);
    rig.run_until(at(7));
    assert_eq!([rig.replicas[0], rig.shards[1]], [Life::Serving; 2]);
}

#[test]
fn the_worst_slowdown_holds() {
    let faults =
        "{at: 10s, node: 0, duration: 20s, slowdown: 3}, {at: 20s, instance: 1, slowdown: 2}";
    let mut rig = rig(&fleet_of(3), faults);
    rig.run_until(at(25));
    assert_eq!(rig.paces, [3.0, 3.0, 1.0]);
    rig.run_until(at(35));
    assert_eq!(rig.paces, [1.0, 2.0, 1.0]);
}

#[test]
fn each_unit_fails_at_its_own_seeded_times_with_the_stated_mean() {
    let failures = |seed: u32| {
        let flags = format!("{} --seed {seed}", fleet_of(20));
        let mut rig = rig(&flags, "{mtbf: 980s, node: any, duration: 20s}");
        rig.run_until(at(40_000));
        let log = rig.manager.log().iter().filter(|it| it.kind == ChangeKind::Fault);
        log.map(|it| it.time).collect::<Vec<_>>()
    };
    let times = failures(1);
    // Ten nodes go through 40 cycles each, and the count's standard deviation is 20.
    assert!(times.len().abs_diff(400) < 60, "{}", times.len());
    assert!(times.is_sorted_by(|one, next| one < next));
    assert!(times == failures(1) && times != failures(2));
}

#[test]
fn growth_avoids_failed_nodes_and_shrinking_takes_failed_replicas_first() {
    let policy = "autoscaler: {interval_us: 30000000, analyzer: {kind: threshold, target: 1}}\n\
                  instance_lifecycle: {loading_delay: {mean: 0}}";
    let files = [("--policy-config", policy), ("--faults", "faults: [{at: 1s, node: [0, 2]}]")];
    let mut rig = Rig::new(&fleet_of(3), &files);
    rig.seen.pools[0].in_flight = 5;
    rig.run_until(at(31));
    assert_eq!(rig.serving(), [2, 3, 6]);
    rig.seen.pools[0].in_flight = 3;
    rig.run_until(at(61));
    assert_eq!((rig.serving(), rig.manager.log().last().unwrap().fleet.failed), (vec![2, 3, 6], 0));
}

#[test]
fn retries_back_off_up_to_the_cap() {
    let retries = rig(&fleet_of(1), "{at: 1s, instance: all}").plan.retries;
    for (retry, ceiling_s) in [(1, 1), (2, 2), (5, 16), (6, 30), (100, 30)] {
        let waits: Vec<_> = (0..200).map(|request| retries.backoff(7, request, retry)).collect();
        let share = |wait: Option<&SimDuration>| wait.unwrap().micros() / (ceiling_s * 10_000);
        assert!((50..55).contains(&share(waits.iter().min())), "{retry}");
        assert!((95..=100).contains(&share(waits.iter().max())), "{retry}");
    }
}
