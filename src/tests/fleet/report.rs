//! The figures of whole runs, against the same figures worked out from their rows.

use std::collections::BTreeMap;

use fleetwarp_base::testing::third_party;
use fleetwarp_fleet::report::{Detail, Latency, Metric, Report};
use fleetwarp_warp::Executor;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::harness::{assemble, check_identity, outputs, results};

const SPEC: &str = "
num_requests: 240
goodput_slo_targets: {critical: {ttft_ms: 1000, itl_ms: 16}, batch: {e2e_ms: 700}}
clients:
  - &chat
    tenant_id: a
    slo_class: critical
    rate: 20
    arrival: {process: poisson}
    input_distribution: {type: exponential, params: {mean: 200}}
    output_distribution: {type: exponential, params: {mean: 30}}
    reasoning: {multi_turn: {max_rounds: 3, think_time_us: 1000, context_growth: accumulate}}
  - {<<: *chat, tenant_id: b, slo_class: batch, model: m, reasoning: null, timeout: 1e6}
  - {<<: *chat, tenant_id: b, slo_class: standard, reasoning: null}
";

/// Flags that run `spec`, and the file that must outlive them.
fn flags(spec: &str, more: &str) -> (String, NamedTempFile) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, spec).unwrap();
    let fleet = "--scenario llama-70b-4096-h100 --num-instances 4 --router-shards 2";
    (format!("{fleet} --workload-spec {} {more}", file.path().display()), file)
}

/// The JSON, the metrics file and its rows.
fn run(spec: &str, more: &str) -> (Value, Value, Vec<Value>) {
    let (json, file) = results(&flags(spec, more).0);
    let rows = file["requests"].as_array().unwrap().clone();
    (json, file, rows)
}

fn number(value: &Value, key: &str) -> f64 {
    value[key].as_f64().unwrap_or_else(|| panic!("no {key} in {value}"))
}

fn is_completed(row: &&Value) -> bool {
    number(row, "e2e_ms") > 0.0
}

fn end_ms(row: &Value) -> f64 {
    1e3 * number(row, "arrived_at") + number(row, "e2e_ms")
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let values: Vec<f64> = values.collect();
    values.iter().sum::<f64>() / values.len() as f64
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-4 * expected, "{found}, not {expected}");
}

#[test]
fn every_figure_survives_undo_and_forced_rollbacks() {
    let more = "--warmup 500ms --fitness-weights throughput:1 --set pools.0.engine.scheduling_policy=priority";
    check_identity(&flags(SPEC, more).0);
}

fn report(spec: &str, more: &str) -> Report {
    let run = assemble(&flags(spec, more).0);
    run.execute(&Executor::Sequential, Detail::default(), None).unwrap().report
}

#[test]
fn tpot_is_of_the_completed_requests_that_have_several_tokens() {
    let (json, _, rows) = run(SPEC, "--warmup 300ms");
    let measured = || rows.iter().filter(|row| number(row, "arrived_at") >= 0.3);
    let has_tpot = |row: &&Value| is_completed(row) && number(row, "output_tokens") > 1.0;
    let mut times = Vec::from_iter(measured().filter(has_tpot).map(|row| number(row, "itl_ms")));
    times.sort_by(f64::total_cmp);
    let completed = measured().filter(is_completed).count();
    assert!(times.len() < completed && completed < measured().count());
    assert_close(number(&json, "tpot_mean_ms"), mean(times.iter().copied()));
    for percent in [50.0, 90.0, 99.0] {
        let rank = percent / 100.0 * (times.len() - 1) as f64;
        let (below, above) = (times[rank as usize], times[rank.ceil() as usize]);
        let (exact, found) =
            (below + (above - below) * rank.fract(), number(&json, &format!("tpot_p{percent}_ms")));
        assert!((found / exact - 1.0).abs() < 1e-3, "p{percent} is {found}, not {exact}");
    }
    assert_eq!(json["gpus"], 16);
}

#[test]
fn a_metric_is_the_figure_under_its_key() {
    let report = report(SPEC, "");
    let json: Value = serde_json::from_str(&report.to_json()).unwrap();
    let keys = json.as_object().unwrap().keys();
    let metrics = Vec::from_iter(keys.filter_map(|key| key.parse::<Metric>().ok()));
    assert_eq!(metrics.len(), 30);
    for metric in metrics {
        assert_eq!(report.get(metric), json[metric.key()].as_f64(), "{metric}");
    }
    assert_close(report.get(Metric::Lost).unwrap(), number(&json, "timed_out_requests") / 2.4);
    assert_eq!(report.get(Latency::Ttft.percentile(101.0)), None);
}

#[test]
fn what_a_run_cut_short_does_not_have_is_none_and_no_loss() {
    let report = report(&SPEC.replace("goodput_slo_targets", "#"), "--horizon 50ms");
    assert_eq!(report.get(Metric::Completed), Some(0.0));
    assert!(report.totals.losses().requests > 0);
    let metrics = [Latency::Tpot.mean(), Metric::Goodput, Metric::Lost];
    assert_eq!(metrics.map(|metric| report.get(metric)), [None, None, Some(0.0)]);
    assert!(report.to_json().contains("\"tpot_p99_ms\": 0,"));
}

#[test]
fn goodput_counts_every_arrival_of_the_classes_with_targets() {
    let (json, _, rows) = run(SPEC, "--slo-ttft critical=40ms");
    let is_good = |row: &&Value| match row["slo_class"].as_str().unwrap() {
        "critical" => number(row, "ttft_ms") <= 40.0 && number(row, "itl_ms") <= 16.0,
        _ => number(row, "e2e_ms") <= 700.0,
    };
    let judged = || rows.iter().filter(|row| row["slo_class"] != "standard");
    let good = judged().filter(is_completed).filter(is_good).count() as f64;
    assert!(
        good > 20.0 && number(&json, "slo_attainment") < 0.9 && json["timed_out_requests"] != 0
    );
    assert_close(number(&json, "slo_attainment"), good / judged().count() as f64);
    assert_close(number(&json, "goodput_rps"), good / number(&json, "vllm_estimated_duration_s"));

    let batch = || judged().filter(|row| row["slo_class"] == "batch");
    let in_time = mean(batch().filter(is_completed).map(|row| f64::from(is_good(&row))));
    let classes = json["per_class"].as_object().unwrap();
    assert!(classes.keys().eq(["batch", "critical"]));
    assert_eq!(classes["batch"]["count"], batch().count());
    assert_close(number(&classes["batch"]["slo_attainment_by_dim"], "e2e"), in_time);
}

#[test]
fn tenants_sessions_and_fitness_follow_their_definitions() {
    let (json, _, rows) = run(SPEC, "--fitness-weights throughput:2,mean_ttft:0.5");
    let tokens = |tenant: &str| -> f64 {
        let own = rows.iter().filter(is_completed).filter(|row| row["tenant_id"] == tenant);
        own.map(|row| number(row, "output_tokens")).sum()
    };
    let (a, b) = (tokens("a"), tokens("b"));
    assert_close(number(&json, "jain_fairness_index"), (a + b).powi(2) / (2.0 * (a * a + b * b)));

    let mut sessions = BTreeMap::new();
    for row in rows.iter().filter(|row| row["slo_class"] == "critical") {
        sessions
            .entry(row["session_id"].as_str().unwrap())
            .or_insert((1e3 * number(row, "arrived_at"), 0.0))
            .1 = end_ms(row);
    }
    assert_eq!(json["sessions"]["count"], sessions.len());
    let duration = mean(sessions.values().map(|(start, end)| end - start));
    assert_close(number(&json["sessions"]["duration"], "mean_ms"), duration);
    let warm = rows.iter().filter(|row| row["round_index"] != 0).map(|row| number(row, "ttft_ms"));
    assert_close(number(&json["sessions"]["warm_ttft"], "mean_ms"), mean(warm));
    assert!(number(&json, "cache_hit_rate") > 0.2);

    let (rate, ttft) = (number(&json, "responses_per_sec"), number(&json, "ttft_mean_ms"));
    assert_close(
        number(&json["fitness"], "score"),
        2.0 * rate / (rate + 100.0) + 0.5 / (1.0 + ttft),
    );
}

#[test]
fn a_warmup_leaves_out_its_time_and_its_requests() {
    let (whole, _, rows) = run(SPEC, "");
    let (json, ..) = run(SPEC, "--warmup 1s");
    let later = || rows.iter().filter(|row| number(row, "arrived_at") >= 1.0);
    assert_eq!(json["generated_requests"], 240);
    assert_eq!(json["outcomes"]["warmup"], 240 - later().count());
    assert_eq!(json["completed_requests"], later().filter(is_completed).count());
    assert_close(number(&json, "ttft_mean_ms"), mean(later().map(|row| number(row, "ttft_ms"))));
    let duration = |json| number(json, "vllm_estimated_duration_s");
    assert_close(duration(&json), duration(&whole) - 1.0);
    assert!(number(&json, "cache_hit_rate") > number(&whole, "cache_hit_rate"));
    assert_eq!(json["event_digest"], whole["event_digest"]);
}

#[test]
fn the_files_window_holds_the_measured_phase_alone() {
    let lengths = "{type: constant, params: {value: 32}}";
    let client = |phase| {
        format!(
            "{{phase: {phase}, rate_fraction: 1, arrival: {{process: poisson}}, prefix_group: g, \
             prefix_length: 96, input_distribution: {lengths}, output_distribution: {lengths}}}"
        )
    };
    let spec = format!(
        "{{phases: [{{name: warmup, num_requests: 40, concurrency: 20}}, {{name: m, num_requests: 30, concurrency: 6}}],
         clients: [{}, {}]}}",
        client("warmup"),
        client("m")
    );
    let (json, file, rows) = run(&spec, "--set pools.0.engine.max_num_seqs=99");
    let (warmup, measured) = rows.split_at(40);
    assert!(warmup.iter().all(|row| row["phase"] == "warmup") && json["completed_requests"] == 70);
    let over = |of: fn(&Value) -> f64| mean(measured.iter().map(of));
    let window_ms =
        measured.iter().map(end_ms).fold(0.0, f64::max) - 1e3 * number(&measured[0], "arrived_at");
    for (key, expected) in [
        ("measured_completed_requests", 30.0),
        ("measured_window_s", window_ms / 1e3),
        ("output_throughput_tok_s", 30.0 * 32.0 * 1e3 / window_ms),
        ("ttft_mean_ms", over(|row| number(row, "ttft_ms"))),
        ("e2e_mean_ms", over(|row| number(row, "ttft_ms") + 31.0 * number(row, "itl_ms"))),
        ("request_itl_mean_ms", over(|row| number(row, "itl_ms"))),
        ("output_tok_per_user_mean", over(|row| 1e3 / number(row, "itl_ms"))),
        ("in_flight_requests_mean", 30.0 * over(|row| number(row, "e2e_ms")) / window_ms),
        ("in_flight_requests_max", 6.0),
        ("cache_hit_rate", 0.75),
    ] {
        assert_close(number(&file, key), expected);
    }
    assert!(number(&json, "cache_hit_rate") < 0.74);
    assert!(file["whole_run"].as_object().unwrap().iter().all(|(key, value)| json[key] == *value));
    assert_eq!(file["overrides"][0]["run"], 99);
}

#[test]
fn the_files_outcomes_add_up_to_the_requests_after_the_warmup() {
    let (json, file, _) = run(
        SPEC,
        "--warmup 200ms --timeout 0.5 --horizon 2s --set pools.0.engine.max_model_len=700",
    );
    let keys = ["measured_completed", "cancelled", "context_overflow", "failed"];
    let counts = keys.map(|key| number(&file, &format!("{key}_requests")));
    assert!(counts.iter().all(|&count| count > 0.0), "{counts:?}");
    let after_warmup = number(&json, "generated_requests") - number(&json["outcomes"], "warmup");
    assert_eq!(counts.iter().sum::<f64>(), after_warmup);
}

#[test]
fn shed_requests_are_listed_by_class_and_count_against_it() {
    let spec = SPEC.replace("rate: 20", "rate: 200");
    let (flags, _file) = flags(&spec, "--set pools.0.engine.max_num_seqs=2");
    let [json, stdout, ..] = outputs(&assemble(&flags), &Executor::Sequential).0;
    let json: Value = serde_json::from_str(&json).unwrap();
    let shed = number(&json["outcomes"], "rejected_requests");
    let lines = format!("(Admission): {shed}\n  Shed (batch): {shed}\nRejected Requests (Routing)");
    assert!(shed > 0.0 && stdout.contains(&lines), "{stdout}");
    let batch = &json["classes"]["batch"];
    assert!(number(batch, "generated_requests") >= shed + number(&batch["e2e"], "count"));
    assert_eq!(json["per_class"]["batch"]["count"], batch["generated_requests"]);
}

/// The text from the cluster's block on, with each number replaced by its decimal places.
fn layout(stdout: &str) -> Vec<String> {
    let figure = regex_lite::Regex::new(r"([=: ])\d+(\.\d+)?").unwrap();
    let lines = stdout.lines().skip_while(|line| !line.contains("\"cluster\""));
    let shape = |line: &str| {
        let places = |found: &regex_lite::Captures| {
            let places = found.get(2).filter(|_| !line.contains('"')).map_or(0, |it| it.len());
            format!("{}#{places}", &found[1])
        };
        figure.replace_all(line, places).into_owned()
    };
    lines.map(shape).take_while(|line| line != "=== Trace Summary ===").collect()
}

#[test]
#[ignore = "reads ../shared/data"]
fn stdout_has_the_lines_that_blis_printed() {
    let read = |name: &str| {
        std::fs::read_to_string(third_party(&format!("blis/workloads/outputs/{name}"))).unwrap()
    };
    let (flags, _file) =
        flags(&read("two-class.spec.yaml"), "--fitness-weights throughput:0.5,p99_ttft:0.5");
    let mut expected = layout(&read("two-class.stdout"));
    let detectors = expected.iter().position(|line| line.contains("saturation")).unwrap();
    expected.drain(detectors..detectors + 5);
    let mut found = layout(&outputs(&assemble(&flags), &Executor::Sequential).0[1]);
    // Whether an instance of so small a run counts as blocked depends on the draws.
    if let Some(anomalies) = found.iter().position(|line| line == "=== Anomaly Counters ===") {
        found.drain(anomalies..anomalies + 8);
    }
    assert_eq!(found, expected);
}

#[test]
fn a_fleet_that_serves_nothing_has_no_fitness() {
    let flags = "--scenario llama-8b-single-h100 --set pools.0.engine.max_model_len=64 \
        --prompt-tokens 900 --prompt-tokens-stdev 0 --num-requests 5 --fitness-weights p99_ttft:1";
    assert_eq!(results(flags).0["fitness"]["score"], 0.0);
}
