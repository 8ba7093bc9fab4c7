//! Real threads give the sequential run's bytes.

use super::*;

const THREADS: [u32; 5] = [1, 2, 3, 8, 32];

/// Stdout and the metrics file, and then the run stats.
fn outputs(flags: &str) -> ((String, Vec<u8>), Value) {
    let folder = tempfile::tempdir().unwrap();
    let line = format!("run {FLEET} {flags} --metrics-path metrics.json --run-stats stats.json");
    let stdout = stdout_of(command(&line).current_dir(&folder).output().unwrap());
    let read = |name| std::fs::read(folder.path().join(name)).unwrap();
    ((stdout, read("metrics.json")), serde_json::from_slice(&read("stats.json")).unwrap())
}

/// Returns the events that were rolled back, over all thread counts.
fn check(flags: &str) -> f64 {
    let (expected, reference) = outputs(&format!("{flags} --executor sequential"));
    let rolled_back = THREADS.map(|threads| {
        let (actual, stats) = outputs(&format!("{flags} --executor time-warp --threads {threads}"));
        assert!(actual == expected, "{threads} threads differ: {flags}");
        assert_eq!(stats["events_committed"], reference["events_committed"]);
        assert_eq!(stats["worker_events"].as_array().unwrap().len(), threads as usize);
        number(&stats["events_rolled_back"])
    });
    rolled_back.iter().sum()
}

#[test]
fn in_every_layout() {
    for layout in LAYOUTS {
        check(&format!("--num-instances 256 --num-requests 3000 {layout}"));
    }
}

#[test]
fn the_run_stats_name_the_executor_that_ran() {
    let [one_router, _, cells] = LAYOUTS;
    let cases = [
        (one_router, "sequential", "sequential"),
        (one_router, "auto", "sequential"),
        (one_router, "time-warp", "time-warp"),
        (cells, "sequential", "sequential"),
        (cells, "time-warp", "islands"),
        (cells, "time-warp --optimism 5ms", "time-warp"),
    ];
    for (layout, asked, ran) in cases {
        let run = format!("--num-instances 32 --num-requests 200 --threads 2 {layout}");
        let (_, stats) = outputs(&format!("{run} --executor {asked}"));
        assert_eq!(stats["executor"], ran, "{layout} {asked}");
    }
}

#[test]
fn without_network_latency() {
    for layout in LAYOUTS {
        check(&format!("--num-instances 64 --num-requests 1000 --network-latency 0 {layout}"));
    }
}

#[test]
fn under_kv_pressure() {
    let flags = "--num-instances 16 --num-requests 1000 --set pools.0.engine.max_model_len=2400 \
        --set pools.0.engine.kv_cache_memory_bytes=800000000";
    assert!(number(&json(&format!("run {FLEET} {flags}"))["preemption_count"]) > 100.0);
    check(flags);
}

#[test]
fn with_a_wide_window_and_many_rollbacks() {
    let rolled_back = check("--num-instances 8 --rate 90 --num-requests 500 --optimism 200ms");
    assert!(rolled_back > 1_000.0, "{rolled_back}");
}

#[test]
fn verify_accepts_a_run() {
    let verdict = stdout(&format!("verify {FLEET} --num-requests 3000 --threads 3"));
    let digest = &json(&format!("run {FLEET} --num-requests 3000"))["event_digest"];
    assert!(
        verdict.contains("identical") && verdict.contains(digest.as_str().unwrap()),
        "{verdict}"
    );
}
