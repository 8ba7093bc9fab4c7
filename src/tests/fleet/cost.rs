//! Cost and the fleet's size, from logs that are written by hand.

use fleetwarp_fleet::report::{Detail, Report};
use fleetwarp_fleet::scaling::{Census, Change, ChangeKind};
use fleetwarp_formats::results::Layout;
use fleetwarp_warp::{Executor, SimTime};
use serde_json::{Value, json};

use super::harness::assemble;

const SHORT: &str = "--num-requests 200 --rate 50 --prompt-tokens 200 --output-tokens 20";

fn results(flags: &str) -> Report {
    let run = assemble(&format!("{flags} {SHORT}"));
    run.execute(
        &Executor::Sequential,
        Detail { instance_latencies: true, ..Detail::default() },
        None,
    )
    .unwrap()
    .report
}

fn text(results: &Report, layout: Layout) -> String {
    let mut out = Vec::new();
    layout.write(results, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

fn json_of(results: &Report) -> Value {
    serde_json::from_str(&text(results, Layout::Json { per_instance: true })).unwrap()
}

#[track_caller]
fn assert_near(actual: &Value, expected: f64) {
    assert!((actual.as_f64().unwrap() / expected - 1.0).abs() < 1e-9, "{actual}, not {expected}");
}

fn ready(time_ms: u64, replica: u32, ready: u32, paid_gpus: u64) -> Change {
    let fleet = Census { ready, paid_gpus, ..Census::default() };
    Change {
        time: SimTime::from_micros(time_ms * 1_000),
        kind: ChangeKind::Ready,
        pool: Some("colocated".to_owned()),
        count: 1,
        replicas: vec![replica],
        cause: "weights loaded".to_owned(),
        fleet,
        pools: vec![fleet],
    }
}

#[test]
fn cost_is_integrated_from_the_warm_ups_end_to_the_runs() {
    let mut results = results("--scenario llama-70b-4096-h100 --num-instances 5 --warmup 1s");
    results.deployment.starts_ready = vec![true, false, false, false, false];
    results.changes = vec![ready(500, 1, 2, 8), ready(2_000, 3, 3, 16), ready(999_000, 4, 4, 99)];
    let json = json_of(&results);
    let seconds = json["vllm_estimated_duration_s"].as_f64().unwrap();
    let gpu_hours = (8.0 + 16.0 * (seconds - 1.0)) / 3_600.0;
    assert_near(&json["gpu_hours"], gpu_hours);
    assert_eq!(json["gpus"], 16, "the most at one time, up to the run's end");
    assert_near(&json["cost_usd"], 2.5 * gpu_hours);
    let [input, output] = ["measured_input_tokens", "measured_output_tokens"]
        .map(|key| json[key].as_f64().unwrap() / 1e6);
    assert_near(&json["cost_usd_per_million_output_tokens"], 2.5 * gpu_hours / output);
    assert_near(&json["cost_usd_per_million_tokens"], 2.5 * gpu_hours / (input + output));
    assert_near(&json["ready_instances"]["mean"], 3.0 - 1.0 / seconds);
    assert_eq!(json["events"].as_array().unwrap().len(), 2);
    let instances = json["instances"].as_array().unwrap().iter().map(|it| &it["instance_id"]);
    assert!(instances.eq(["instance_0", "instance_1", "instance_3"].map(|it| json!(it)).iter()));
    let table = text(&results, Layout::Table { per_instance: false });
    assert!(table.contains("on 8 to 16 x h100\n2 to 3 instances behind"), "{table}");
    assert_eq!(text(&results, Layout::Blis).matches("instance_id").count(), 4);

    results.changes = (0..20).map(|ms| ready(ms, 1, 2, 8)).collect();
    let table = text(&results, Layout::Table { per_instance: false });
    assert!(table.matches("weights loaded").count() == 12 && table.contains("(8 more"), "{table}");
}

#[test]
fn a_mixed_fleets_pools_each_have_their_tokens_and_their_price() {
    let json = json_of(&results("--scenario llama-70b-mixed"));
    let hours = json["vllm_estimated_duration_s"].as_f64().unwrap() / 3_600.0;
    let mut output_tokens = 0.0;
    for (pool, usd_per_hour) in json["pools"].as_array().unwrap().iter().zip([40.0, 28.0]) {
        assert_near(&pool["cost_usd"], usd_per_hour * hours);
        let price = pool["cost_usd_per_million_output_tokens"].as_f64().unwrap();
        output_tokens += usd_per_hour * hours / price * 1e6;
    }
    assert_near(&json["cost_usd"], 68.0 * hours);
    let gpus = json["pools"].as_array().unwrap().iter().map(|pool| pool["gpus"].as_u64());
    assert_eq!(json["gpus"].as_u64(), gpus.sum());
    assert_near(&json["measured_output_tokens"], output_tokens);
    let capacities = [0, 7].map(|it| json["instances"][it]["kv_capacity_tokens"].as_u64());
    assert_ne!(capacities[0], capacities[1]);
    crate::tests::fleet::harness::check_identity(&format!(
        "--scenario llama-70b-mixed --router-shards 2 --router-layout replicas {SHORT}"
    ));
}

#[test]
fn prefill_and_decode_prices_add_up_to_the_fleets() {
    let json = json_of(&results("--scenario llama-70b-pd-h100 --prefill-instances 1"));
    let key = "cost_usd_per_million_tokens";
    assert_near(&json["pools"][0][key], json[key].as_f64().unwrap() / 4.0);
    assert_near(&json["pools"][1][key], json[key].as_f64().unwrap() * 0.75);
}
