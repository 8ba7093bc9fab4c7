//! Random loads, faults and stray answers, with each call made, undone and made again.

use fleetwarp_fleet::scaling::{NodeState, State};
use fleetwarp_warp::SimDuration;
use proptest::prelude::*;
use proptest::sample::select;

use super::{Life, Rig};
use crate::tests::fleet::change_files::{Planned, RUNNING, assemble, node_pool, scaled_object};

/// Each with the GPUs of its nodes. They have two pools, several instances in a replica, and
/// replicas of two nodes.
const FLEETS: [(&str, u32); 3] = [
    ("--scenario llama-70b-pd-h100 --router-shards 2", 8),
    (
        "--scenario llama-70b-pd-h100 --router-shards 2 --router-layout replicas \
         --set model=mixtral-8x7b-v0.1 --set pools.1.parallel.tp=2 --set pools.1.parallel.dp=2 \
         --set pools.1.parallel.data_parallel_load_balancing=external",
        8,
    ),
    (
        "--scenario llama-70b-pd-h100 --router-shards 2 --set cluster.gpus_per_node=2 \
         --prefill-instances 2 --decode-instances 2",
        2,
    ),
];

const FAULTS: &str = "detection_delay: 8s\nloading_delay: 3s\neviction_delay: 15s\nfaults:
  - {mtbf: 300s, instance: any, duration: 4s}
  - {mtbf: 400s, node: any, duration: 40s}
  - {mtbf: 300s, rack: any, duration: 20s}
  - {mtbf: 60s, router_shard: any, duration: 5s}
  - {mtbf: 200s, node: any, duration: 30s, slowdown: 2}
  - {at: 100s, rack: 0, duration: 50s}
  - {at: 200s, instance: any}";

#[derive(Clone, Debug)]
enum Step {
    Wait { seconds: u64, load: u64 },
    Drained(u32),
    Observed,
    Demanded,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        4 => (1..30u64, select(&[0u64, 0, 10, 40, 200][..]))
            .prop_map(|(seconds, load)| Step::Wait { seconds, load }),
        4 => (0..20u32).prop_map(Step::Drained),
        1 => Just(Step::Observed),
        1 => Just(Step::Demanded),
    ];
    prop::collection::vec(step, 50)
}

fn rig(fleet: usize, seed: u32, drain: &str, has_nodes: bool, has_keda: bool) -> Rig {
    let (flags, gpus) = FLEETS[fleet];
    let nodes = node_pool(&format!(
        "gpus_per_node: {gpus}, initial_nodes: 3, min_nodes: 2, max_nodes: 12, \
         provisioning_delay: {{mean: 12, stddev: 9}}"
    ));
    let policy = format!(
        "{}\ninstance_lifecycle: {{loading_delay: {{mean: 6, stddev: 6}}, drain_policy: {drain}}}\n\
         autoscaler: {{interval_us: {}, hpa_scrape_delay: {{mean: 5, stddev: 9}}, \
         scale_to_zero_idle_us: 20000000, analyzer: {{kind: threshold, target: 10}}}}",
        if has_nodes { &nodes } else { "" },
        if has_keda { 0 } else { 10_000_000 },
    );
    let keys = "cooldownPeriod: 20, advanced: {horizontalPodAutoscalerConfig: \
                {behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}}";
    let objects = ["prefill", "decode"].map(|it| scaled_object(it, keys, RUNNING)).join("\n---\n");
    let files =
        [("--policy-config", &policy[..]), ("--faults", FAULTS), ("--scaled-object", &objects)];
    let flags = format!("{flags} --seed {seed} --set cluster.gpus_per_rack=16");
    Rig::of(assemble(&flags, &files[..2 + usize::from(has_keda)]).unwrap().plan().clone(), true)
}

/// Counts everything again, and compares that with the fleet's view and with the running counts.
fn audit(rig: &Rig) {
    let (plan, fleet) = (&rig.plan, rig.manager.fleet());
    for (pool, census) in plan.pools.iter().zip(fleet.censuses(plan)) {
        let (mut gpus, mut occupants) =
            (vec![0; plan.starts_up.len()], vec![0; plan.starts_up.len()]);
        for &replica in &pool.replicas {
            let (slot, nodes) = (fleet.replica(replica), fleet.nodes_of(plan, replica));
            assert_eq!(fleet.place(slot.place()).replica, Some(replica));
            let life = rig.replicas[replica as usize];
            assert_eq!(slot.state() == State::Ready, life == Life::Serving);
            assert_eq!(slot.state() == State::Draining, life == Life::Draining);
            let has_room =
                fleet.readiness(nodes.clone()) == NodeState::Up && !fleet.is_held(replica);
            match slot.state() {
                State::Off => continue,
                State::Pending | State::Failed => assert!(!has_room),
                State::Loading | State::Ready | State::Draining => assert!(has_room),
            }
            let share =
                if slot.state() == State::Pending { 0 } else { pool.gpus / nodes.len() as u32 };
            for node in nodes {
                gpus[node as usize] += share;
                occupants[node as usize] += 1;
            }
        }
        let mut paid_nodes = 0;
        for index in pool.nodes.clone() {
            let node = fleet.node(index);
            let room = if node.state == NodeState::Up { pool.gpus_per_node } else { 0 };
            assert!(gpus[index as usize] <= room && occupants[index as usize] == node.occupants);
            paid_nodes += u32::from(node.state != NodeState::Off);
        }
        let paid_gpus =
            pool.node_rules.map_or(gpus.iter().sum(), |_| paid_nodes * pool.gpus_per_node);
        assert_eq!(census.paid_gpus, u64::from(paid_gpus));
        assert!(pool.node_rules.is_none_or(|rules| paid_nodes >= rules.min_nodes));
        let instances = census.ready + census.loading + census.draining + census.failed;
        let off = pool.replicas.iter().filter(|it| fleet.state(**it) == State::Off).count();
        assert_eq!(instances, (pool.replicas.len() - off) as u32 * pool.instances);
    }
    // Cost is integrated from the log, so no change may be missing from it.
    let logged = rig.manager.log().last().map_or(plan.pool_censuses(), |it| it.pools.clone());
    assert_eq!(logged, fleet.censuses(plan));
    assert!(rig.manager.log().is_sorted_by_key(|change| change.time));
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn gpus_are_conserved_and_every_call_can_be_undone(
        fleet in 0..FLEETS.len(),
        seed: u32,
        drain in select(&["WAIT", "IMMEDIATE", "REDIRECT"][..]),
        has_nodes: bool,
        has_keda: bool,
        steps in steps(),
    ) {
        let mut rig = rig(fleet, seed, drain, has_nodes, has_keda);
        rig.drains_at_once = false;
        for step in steps {
            match step {
                Step::Wait { seconds, load } => {
                    rig.seen.running = load;
                    rig.seen.pools.iter_mut().for_each(|pool| pool.in_flight = load);
                    rig.run_until(rig.now + SimDuration::from_micros(seconds * 1_000_000));
                }
                Step::Drained(replica) => rig.drained(replica),
                Step::Observed => rig.observe(),
                Step::Demanded => rig.demand(),
            }
            rig.run_until(rig.now);
            audit(&rig);
        }
    }
}
