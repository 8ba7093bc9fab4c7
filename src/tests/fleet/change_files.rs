//! The three kinds of file, from their text to a plan or a message.

use std::sync::Arc;

use fleetwarp_base::testing::as_flags;
use fleetwarp_fleet::run::Run;
use fleetwarp_fleet::scaling::Plan;
use fleetwarp_warp::SimDuration;

use crate::cli::parse_run;

pub const ONE: &str = "--scenario llama-8b-single-h100";
pub const SPLIT: &str = "--scenario llama-70b-pd-h100";
pub const RUNNING: &str =
    "{type: prometheus, metadata: {query: 'sum(llm_d_epp_request_running)', threshold: '16'}}";

/// `files` are flags, each with its file's text.
pub fn assemble(flags: &str, files: &[(&str, &str)]) -> Result<Run, String> {
    let (folder, mut flags) = (tempfile::tempdir().unwrap(), flags.to_owned());
    for (index, (flag, text)) in files.iter().enumerate() {
        let path = folder.path().join(format!("{index}.yaml"));
        std::fs::write(&path, text).unwrap();
        let joint = if flag.ends_with('=') { "" } else { " " };
        flags += &format!(" {flag}{joint}{}", path.display());
    }
    parse_run(&flags)
        .and_then(|sources| Run::new(&sources.load()?))
        .map_err(|error| as_flags(&error.to_string()))
}

pub trait Planned {
    fn plan(&self) -> &Arc<Plan>;
}

impl Planned for Run {
    fn plan(&self) -> &Arc<Plan> {
        self.fleet.changes.as_ref().unwrap()
    }
}

pub fn scaled_object(target: &str, keys: &str, triggers: &str) -> String {
    format!(
        "apiVersion: keda.sh/v1alpha1\nkind: ScaledObject\nmetadata: {{name: scaler}}\n\
         spec: {{scaleTargetRef: {{name: {target}}}, triggers: [{triggers}], {keys}}}"
    )
}

pub fn node_pool(keys: &str) -> String {
    format!("node_pools: [{{name: nodes, gpu_type: H100, gpu_memory_gib: 80, {keys}}}]")
}

/// Each case is a file's text, and part of the error or of a warning.
#[track_caller]
pub fn check(flags: &str, flag: &str, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let said = assemble(flags, &[(flag, text)])
            .map_or_else(|it| it, |it| as_flags(&it.warnings.join("\n")));
        assert!(said.contains(expected), "{text}\n{said}");
    }
}

#[test]
fn a_fleet_that_never_changes_has_no_plan() {
    let warm = "instance_lifecycle: {loading_delay: {mean: 9}, warm_start_initial_instances: true}";
    for files in [&[][..], &[("--policy-config", warm)], &[("--faults", "faults: []")]] {
        assert!(assemble(SPLIT, files).unwrap().fleet.changes.is_none());
    }
}

#[test]
fn flags_win_over_the_scenarios_files() {
    let [named, typed] = ["faults: [{at: 1s, node: 0}]", "faults: [{at: 1s, node: 1}]"];
    let [small, large] =
        [4, 6].map(|most| scaled_object("decode", &format!("maxReplicaCount: {most}"), RUNNING));
    let policy = "instance_lifecycle: {loading_delay: {mean: 9}}";
    let files = [
        ("--set autoscaling.policy_config=", policy),
        ("--set autoscaling.scaled_objects=", &small),
        ("--set faults=", named),
        ("--policy-config", "scheduler: sjf"),
        ("--scaled-object", &large),
        ("--faults", typed),
    ];
    for (given, expected) in [(3, (false, 7, "node 0")), (6, (true, 9, "node 1"))] {
        let run = assemble(SPLIT, &files[..given]).unwrap();
        let plan = run.plan();
        assert_eq!((plan.starts_ready[0], plan.slots.len(), &plan.faults[0].name[..]), expected);
    }
}

#[test]
fn pools_of_one_chip_share_its_node_pool() {
    let policy = node_pool("gpus_per_node: 8, initial_nodes: 5, max_nodes: 20, cost_per_hour: 16");
    let flags = format!("{SPLIT} --set pools.0.nodes=2 --set pools.1.nodes=6");
    let run = assemble(&flags, &[("--policy-config", &policy)]).unwrap();
    let pools = run.plan().pools.iter().zip(run.plan().pool_censuses());
    let shares =
        pools.map(|(pool, start)| (pool.nodes.clone(), start.paid_gpus, pool.gpu_hour_usd));
    assert_eq!(shares.collect::<Vec<_>>(), [(0..5, 16, Some(2.0)), (5..20, 24, Some(2.0))]);
}

/// The seconds that a new replica takes, and one that had failed.
fn startup_s(flags: &str, policy: &str, faults: &str) -> [u64; 2] {
    let faults = format!("{faults}\nfaults: [{{at: 1s, node: 0}}]");
    let run = assemble(flags, &[("--policy-config", policy), ("--faults", &faults)]).unwrap();
    let pool = &run.plan().pools[0];
    [pool.loading, pool.reloading].map(|delay| delay.mean.micros() / 1_000_000)
}

#[test]
fn a_replica_starts_within_a_quarter_of_the_times_that_llm_d_publishes() {
    for (model, tp, published_s) in [
        ("qwen3-14b", 1, 125.0),
        ("qwen3-32b", 1, 152.0),
        ("gpt-oss-120b", 2, 169.0),
        ("gpt-oss-120b", 2, 208.0),
        ("llama-3.3-70b-instruct", 2, 168.0),
    ] {
        let flags = format!(
            "{ONE} --set model={model} --set cluster.hardware=h200 --set cluster.gpus_per_node=8 \
             --set pools.0.parallel.tp={tp}"
        );
        let [new, restarted] = startup_s(&flags, "{}", "");
        assert!(
            new == restarted && (new as f64 / published_s - 1.0).abs() < 0.25,
            "{model}: {new}"
        );
    }
}

#[test]
fn a_stated_delay_or_source_of_weights_wins() {
    // 141 GB come from S3 at 1 GB/s.
    let lifecycle = |keys: &str| format!("instance_lifecycle: {{{keys}}}");
    let from_s3 = lifecycle("loading_delay: {mean: 9}, weight_source: s3");
    assert_eq!(startup_s(SPLIT, "{}", ""), [194, 194]);
    assert_eq!(startup_s(SPLIT, &lifecycle("loading_delay: {mean: 0}"), ""), [0, 0]);
    assert_eq!(startup_s(SPLIT, &lifecycle("weight_source: s3"), ""), [271, 271]);
    assert_eq!(startup_s(SPLIT, &from_s3, ""), [150, 150]);
    assert_eq!(startup_s(SPLIT, &from_s3, "loading_delay: 1m"), [150, 60]);
    assert_eq!(startup_s(SPLIT, "{}", "loading_delay: 1m"), [60, 60]);
}

#[test]
fn a_faults_file_of_each_version_is_read() {
    let plan = |text| assemble(SPLIT, &[("--faults", text)]).unwrap().plan().clone();
    let seconds = |time: SimDuration| time.micros() / 1_000_000;
    let first = plan(include_str!("../../../tests/stored/faults/version-1.yaml"));
    assert_eq!((first.faults.len(), first.retries.limit), (7, 5));
    assert_eq!([first.detection_delay, first.pools[0].reloading.mean].map(seconds), [10, 30]);
    let second = plan(include_str!("../../../tests/stored/faults/version-2.yaml"));
    assert_eq!(second.eviction_delay.map(seconds), Some(90));
}

#[test]
fn bad_policies_are_explained() {
    check(
        SPLIT,
        "--policy-config",
        &[
            ("autoscaler: {interval_us: 30}", "interval_us: a tick every 30 microseconds"),
            ("autoscaler: {}", "autoscaler: is off"),
            (
                "autoscaler: {analyzer: {scale_up_threshold: 0.3}}",
                "scale_down_boundary: 0.4 is not",
            ),
            ("autoscaler: {analyzer: {kind: threshold}}", "analyzer.target: is missing"),
            ("autoscaler: {analyzer: {target: 3}}", "write `kind: threshold`"),
            ("autoscaler: {scale_from_zero_hold_us: 60}", "for 60 s, write 60000000"),
            ("instance_lifecycle: {loading_delay: {mean: 6e7}}", "loading_delay: is in seconds"),
            ("instance_lifecycle: {loading_delay: 30s}", "expected a delay in seconds, such as"),
            (
                &node_pool("gpus_per_node: 8, initial_nodes: 3, max_nodes: 4"),
                "initial_nodes: is below the 4 that the initial instances need",
            ),
            ("cluster_autoscaler: {}", "add `node_pools`"),
            ("instance_lifecycle: {drain_policy: wait}", "`WAIT`, `IMMEDIATE`, `REDIRECT`"),
            ("instance_lifecycle: {weight_source: tape}", "weight_source: `tape` is not in"),
            (&node_pool("gpus_per_node: 8, max_nodes: 3"), "the initial instances need 4 nodes"),
            (&node_pool("gpus_per_node: 8, max_nodes: 3, min_nodes: 4"), "max_nodes: is below"),
            (&node_pool("gpus_per_node: 2, max_nodes: 30"), "would lie on 2 of these nodes"),
            (
                &node_pool("gpus_per_node: 8, max_nodes: 9").replace("H100", "B200"),
                "such as `h100`",
            ),
        ],
    );
    let ticking = "autoscaler: {interval_us: 1000000}";
    check(ONE, "--policy-config", &[(ticking, "pools[0].nodes: there is room for 1")]);
}

#[test]
fn bad_faults_are_explained() {
    check(
        SPLIT,
        "--faults",
        &[
            ("version: 3\nfuture: 1", "upgrade fleetwarp"),
            ("faults: [{at: 30, node: 0}]", "faults[0].at: `30` is not a duration"),
            ("faults: [{node: 0}]", "give `at` or `mtbf`"),
            ("faults: [{at: 1s, node: 0, rack: 0}]", "needs exactly one target"),
            ("faults: [{at: 1s, node: [-1]}]", "faults[0].node: names no target"),
            ("faults: [{at: 1s, node: 8}]", "there is no node 8; give a number from 0 to 7"),
            ("faults: [{at: 1s, node: 3}]", "node 3 runs no instance"),
            ("faults: [{at: 1s, router_shard: 0, slowdown: 2}]", "cannot run slow"),
            ("faults: [{at: 1s, instance: 0, slowdown: 0.5}]", "a number from 1"),
            ("faults: [{mtbf: 1ms, instance: any}]", "give at least 60ms"),
            ("faults: []\nretries: {backoff: 9s, max_backoff: 1s}", "is below `backoff`"),
            ("faults: []\ndetection_delay: 3d", "detection_delay: is over 12h"),
            ("faults: []\nretries: 3", "expected a map, such as {limit: 3}"),
            ("faults: [rack]", "expected a fault, such as"),
        ],
    );
    check(ONE, "--faults", &[("faults: [{at: 1s, rack: 0}]", "`cluster.gpus_per_rack`")]);
}

#[test]
fn every_built_in_fleet_of_several_nodes_has_a_rack_to_fail() {
    let faults = [("--faults", "faults: [{at: 30s, rack: 0, duration: 60s}]")];
    for (scenario, replicas) in [
        ("llama-70b-4096-h100", 16),
        ("deepseek-v3-4096-h200-pd", 8),
        ("llama-70b-pd-h100", 3),
        ("llama-70b-mixed", 4),
    ] {
        let run = assemble(&format!("--scenario {scenario}"), &faults).unwrap();
        assert_eq!(run.plan().faults[0].places.len(), replicas, "{scenario}");
    }
}

#[test]
#[ignore = "reads ../shared/data"]
fn bliss_own_policy_file_is_read() {
    let file = "../shared/data/blis/workloads/policies/phase2-autoscaler.yaml";
    let run = assemble(&format!("{ONE} --policy-config {file}"), &[]).unwrap();
    assert_eq!(run.plan().starts_ready, [true, false, false, false, false]);
    assert_eq!((run.plan().pool_censuses()[0].paid_gpus, run.warnings.len()), (5, 0));
}
