//! The benchmark simulates a healthy fleet.

use super::*;

#[test]
fn the_built_in_fleet_is_healthy_in_every_layout() {
    for layout in LAYOUTS {
        let results = json(&format!("run {FLEET} --num-requests 200000 --per-instance {layout}"));
        assert_eq!(results["completed_requests"], 200_000);
        assert_eq!(results["preemption_count"], 0);
        assert!(number(&results["ttft_p99_ms"]) < 500.0);
        assert!(
            (20.0..30.0).contains(&number(&results["itl_mean_ms"])),
            "{}",
            results["itl_mean_ms"]
        );
        for instance in results["instances"].as_array().unwrap() {
            let share = number(&instance["completed_requests"]) * 1_024.0 / 200_000.0;
            assert!((0.85..1.15).contains(&share), "{layout}: {instance}");
        }
    }
}

#[test]
#[ignore = "reads ../shared/data"]
fn the_azure_trace_replays_whole_and_identically() {
    let trace = "../shared/data/traces/azure-2023/AzureLLMInferenceTrace_conv.csv";
    let flags = format!("{FLEET} --num-instances 4 --trace {trace}");
    let results = json(&format!("replay {flags}"));
    assert_eq!(results["completed_requests"], 19_366);
    assert_eq!(results["generated_requests"], 19_366);
    assert_eq!(json(&format!("verify {flags} --horizon 5m"))["identical"], true);
}
