//! The saturation detectors, from their settings to their report.

use fleetwarp_base::testing::as_flags;
use fleetwarp_fleet::report::{Saturation, SaturationSpec};
use fleetwarp_formats::results::write_saturation_report;
use fleetwarp_formats::saturation;
use serde_json::{Value, json};

fn spec(names: &str, config: &str) -> Result<SaturationSpec, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, config).unwrap();
    saturation::read(names, Some(file.path()), None).map_err(|error| as_flags(&error.to_string()))
}

/// The report on requests with these arrivals and end-to-end times, in microseconds.
fn report(spec: &SaturationSpec, requests: impl Iterator<Item = (u64, u64)>) -> Value {
    let times =
        (0..).zip(requests).map(|(id, (arrival, e2e))| Ok((id, arrival, Some(arrival + e2e))));
    let (saturation, mut out) = (Saturation::of_times(times, spec).unwrap(), Vec::new());
    write_saturation_report(&saturation, &saturation.labels().unwrap(), &mut out).unwrap();
    serde_json::from_slice(&out).unwrap()
}

#[test]
fn a_steady_fleet_is_stable_and_a_growing_queue_is_not() {
    let spec = spec("all", "backlog_drift: {window_size_sec: 10}\nthreshold: {threshold_ms: 2000}")
        .unwrap();
    let all = |label| json!({"backlog-drift": label, "composite": label, "peak-rate": label, "threshold": label});
    assert_eq!(report(&spec, (0..400).map(|it| (it * 100_000, 250_000)))["final"], all("STABLE"));
    assert_eq!(report(&spec, std::iter::empty()), json!({"final": all("STABLE"), "trace": []}));
    // Twice as many arrive as are served. The verdicts are those at the last arrival.
    let growing = report(&spec, (0..400).map(|it| (it * 50_000, (it + 1) * 50_000)));
    let trace = growing["trace"].as_array().unwrap();
    let levels =
        trace.iter().filter(|it| it["timestamp"] == 19_950_000).map(|it| &it["result"]["level"]);
    assert_eq!(Vec::from_iter(levels), ["OVERLOADED"; 8], "an arrival and an end");
    assert_eq!(growing["final"], all("OVERLOADED"), "the drain does not count");
}

#[test]
fn the_drift_is_the_least_squares_slope_with_empty_buckets_filled() {
    let spec = spec("backlog-drift", "backlog_drift: {window_size_sec: 1}").unwrap();
    let arrivals = [5_100_000, 8_200_000, 8_300_000, 9_000_000];
    let report = report(&spec, arrivals.into_iter().map(|arrival| (arrival, 60_000_000)));
    // The five buckets end with 1, 1, 1, 3 and 4 in flight.
    assert_eq!(report["trace"][3]["result"]["signals"]["running_slope"], 0.8);
}

#[test]
fn bad_settings_are_refused() {
    for (names, config, expected) in [
        ("composite,drift", "", "--detectors: `drift` is none"),
        ("composite", "peak_rate: {threshold: 1}", "peak_rate: is for a detector that is not run"),
        ("all", "threshold: {threshold_ms: 0}", "threshold.threshold_ms: is 0"),
        ("all", "backlog_drift: {window: 5}", "unknown field `window`"),
    ] {
        assert!(spec(names, config).unwrap_err().contains(expected), "{expected}");
    }
    assert_eq!(spec("all", "backlog_drift: {min_windows: 5}").unwrap().warnings.len(), 1);
}

#[test]
#[ignore = "reads ../shared/data"]
fn every_verdict_of_a_recorded_blis_run_is_reproduced() {
    let read = |name| {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data/blis/workloads/outputs");
        let text = std::fs::read(format!("{folder}/two-class.{name}.json")).unwrap();
        serde_json::from_slice::<Value>(&text).unwrap()
    };
    let micros = |row: &Value, key, unit: f64| (row[key].as_f64().unwrap() * unit).round() as u64;
    let metrics = read("metrics");
    let requests = metrics["requests"].as_array().unwrap().iter();
    let requests = requests.map(|row| (micros(row, "arrived_at", 1e6), micros(row, "e2e_ms", 1e3)));
    let ours = report(&spec("composite,threshold,backlog-drift", "").unwrap(), requests);
    fleetwarp_base::testing::assert_json_close(&ours, &read("saturation"), "report");
}
