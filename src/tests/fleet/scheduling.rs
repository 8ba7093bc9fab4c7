//! The order in which instances take their requests.

use fleetwarp_base::testing::as_flags;
use fleetwarp_fleet::run::Run;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::harness::{check_identity, results};
use crate::cli::parse_run;

const ONE_AT_A_TIME: &str = "--num-instances 1 --set pools.0.engine.max_num_seqs=1";

fn saved(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

fn replay(trace: &NamedTempFile, flags: &str) -> String {
    format!("--scenario llama-70b-4096-h100 --trace {} {flags}", trace.path().display())
}

fn column(flags: &str, key: &str) -> Vec<f64> {
    let number = |row: &Value| row[key].as_f64().unwrap();
    results(flags).1["requests"].as_array().unwrap().iter().map(number).collect()
}

#[test]
fn each_scheduler_has_its_order() {
    let rows = "0,9,9,batch\n10,300,1,standard\n15,100,1,batch\n20,200,1,critical";
    let trace = saved(&format!("time_ms,isl,osl,slo_class\n{rows}"));
    let policy = saved("scheduler: priority-fcfs\npriority: {slo_priorities: {batch: 9}}");
    let from_file = format!("--policy-config {}", policy.path().display());
    for (flags, places) in [
        ("", [1, 2, 3, 4]),
        ("--scheduler sjf", [1, 4, 2, 3]),
        ("--scheduler priority-fcfs", [1, 3, 4, 2]),
        ("--set pools.0.engine.scheduling_policy=priority", [1, 3, 4, 2]),
        ("--scheduler reverse-priority", [1, 3, 2, 4]),
        (&from_file, [1, 4, 2, 3]),
        (&format!("{from_file} --scheduler fcfs"), [1, 2, 3, 4]),
    ] {
        let order =
            column(&replay(&trace, &format!("{ONE_AT_A_TIME} {flags}")), "completion_index");
        assert_eq!(order, places.map(f64::from), "{flags}");
    }
}

#[test]
fn preemption_takes_the_last_or_the_least_urgent() {
    let trace = saved("time_ms,isl,osl,slo_class\n0,900,200,batch\n1,900,200,critical");
    let tight = "--num-instances 1 --set pools.0.engine.kv_cache_memory_bytes=160000000 \
        --set pools.0.engine.max_model_len=1200";
    for (policy, places) in [("fcfs", [1.0, 2.0]), ("priority", [2.0, 1.0])] {
        let flags = replay(&trace, &format!("{tight} --preemption-policy {policy}"));
        assert_eq!(column(&flags, "completion_index"), places, "{policy}");
    }
}

#[test]
fn schedulers_survive_undo_and_forced_rollbacks() {
    let row = |n: u32| {
        format!(
            "{},{},{},{}\n",
            n * 3,
            50 + n * 37 % 300,
            20 + n % 40,
            ["batch", "critical"][n as usize % 2]
        )
    };
    let trace =
        saved(&format!("time_ms,isl,osl,slo_class\n{}", String::from_iter((0..120).map(row))));
    let tight = "--num-instances 3 --set pools.0.engine.kv_cache_memory_bytes=160000000 \
        --set pools.0.engine.max_model_len=560";
    for flags in ["--scheduler sjf --preemption-policy priority", "--renderer-num-workers 0"] {
        check_identity(&replay(&trace, &format!("{tight} {flags}")));
    }
    let disaggregated = "--scenario llama-70b-pd-h100 --scheduler sjf";
    check_identity(&replay(&trace, disaggregated));
}

#[test]
fn older_blocks_are_refused() {
    for (text, expected) in [
        ("routing: {policy: weighted}", "--router-config"),
        ("scheduler: lifo", "scheduler: unknown variant `lifo`"),
    ] {
        let policy = saved(text);
        let flags =
            format!("--scenario llama-8b-single-h100 --policy-config {}", policy.path().display());
        let run = parse_run(&flags).and_then(|sources| Run::new(&sources.load()?));
        let message = as_flags(&run.err().unwrap().to_string());
        assert!(message.contains(expected), "{message}");
    }
}
