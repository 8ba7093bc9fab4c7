//! Exported traces, the files made of a run's requests, and command lines written for BLIS.

use std::path::Path;

use super::*;

const SMALL: &str = "--num-instances 4 --router-shards 2";
const LENGTHS: &str = "input_distribution: {type: exponential, params: {mean: 90}}, \
    output_distribution: {type: constant, params: {value: 6}}";

/// Open-loop clients of two classes, with `more` keys on the first.
fn spec(top: &str, more: &str) -> String {
    let client = |keys: &str| format!("{{{keys}, arrival: {{process: poisson}}, {LENGTHS}}}");
    let chat = client(&format!(
        "id: chat, slo_class: critical, rate_fraction: 1, prefix_group: p, {more}"
    ));
    let bulk =
        client("id: bulk, slo_class: batch, rate_fraction: 4, tenant_id: '=cmd', prefix_group: q");
    let targets = "goodput_slo_targets: {critical: {ttft_ms: 40}}";
    format!("{{seed: 7, aggregate_rate: 200, {targets}, {top}, clients: [{chat}, {bulk}]}}")
}

fn stdout_in(folder: &Path, line: &str) -> String {
    stdout_of(command(line).current_dir(folder).output().unwrap())
}

fn text(folder: &Path, name: &str) -> String {
    std::fs::read_to_string(folder.join(name)).unwrap()
}

#[test]
fn an_exported_trace_replays_to_the_same_bytes() {
    let chat = "reasoning: {multi_turn: {max_rounds: 3, context_growth: accumulate}}";
    let from_spec = "--workload-spec spec.yaml";
    let users = "--concurrency 12 --num-requests 60 --output-tokens 5 --output-tokens-stdev 0 --prefix-tokens 70";
    let cases: [(_, _, &[_]); 4] = [
        (
            spec("horizon: 400000", "timeout: 90000, slo_target_us: 5"),
            from_spec,
            &["--format json"],
        ),
        (spec("num_requests: 80", chat), from_spec, &["", "--session-mode closed-loop"]),
        (spec("num_requests: 80", &format!("{chat}, closed_loop: false")), from_spec, &[""]),
        (String::new(), users, &[""]),
    ];
    for (spec, traffic, replays) in cases {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("spec.yaml"), &spec).unwrap();
        let line = format!("run {FLEET} {SMALL} {traffic} --trace-output out {}", replays[0]);
        let expected = stdout_in(folder.path(), &line);
        for flags in replays {
            let pair = "--trace-header out.yaml --trace-data out.csv";
            let line = format!("replay {FLEET} {SMALL} {pair} {flags} --trace-output again");
            assert_eq!(stdout_in(folder.path(), &line), expected, "{spec} {flags}");
            assert_eq!(text(folder.path(), "again.csv"), text(folder.path(), "out.csv"));
        }
    }
}

#[test]
fn the_files_of_requests_agree_with_each_other_under_both_executors() {
    let files = "--requests-csv rows.csv --results-path results.json --trace-output out \
        --detectors all --saturation-report verdicts.json";
    let [one, other] = ["sequential", "time-warp --threads 3 --optimism 100ms"].map(|executor| {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("spec.yaml"), spec("num_requests: 60", "timeout: 20000"))
            .unwrap();
        let line =
            format!("run {FLEET} {SMALL} --workload-spec spec.yaml {files} --executor {executor}");
        let stdout = stdout_in(folder.path(), &format!("{line} --format json"));
        (folder, serde_json::from_str::<Value>(&stdout).unwrap())
    });
    let (folder, json) = (one.0.path(), one.1);
    for name in ["rows.csv", "results.json", "out.csv", "out.yaml", "verdicts.json"] {
        assert!(text(folder, name) == text(other.0.path(), name), "{name}");
    }
    let parsed = |name| serde_json::from_str::<Value>(&text(folder, name)).unwrap();
    assert_eq!(json["saturation"], parsed("verdicts.json")["final"]);

    let rows = text(folder, "rows.csv");
    let count = |part: &str| rows.lines().filter(|row| row.contains(part)).count();
    assert_eq!(
        [&json["completed_requests"], &json["timed_out_requests"]],
        [count(",completed,"), count(",timed_out,")]
    );
    assert!(rows.lines().count() == 61 && count(",timed_out,") > 0);
    assert_eq!((count(",bulk,'=cmd,"), count(",=cmd")), (count(",bulk,"), 0));

    let pair = "--trace-header out.yaml --trace-data out.csv";
    stdout_in(folder, &format!("calibrate {pair} --sim-results results.json --report report.json"));
    let report = parsed("report.json");
    assert_eq!(report["trace_info"]["matched_pairs"], json["completed_requests"]);
    assert_eq!(
        [&report["trace_info"]["token_mismatches"], &report["ttft_tolerance"]["mape"]],
        [0, 0]
    );
}

#[test]
fn what_is_not_taken_from_blis_is_named_and_refused() {
    for (line, problem) in [
        ("run --tp 4", "unexpected argument '--tp'"),
        ("replay --routing-policy=weighted", "unexpected argument '--routing-policy'"),
        ("observe --server-url x", "unrecognized subcommand 'observe'"),
    ] {
        let output = command(line).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && stderr.contains(problem), "{stderr}");
    }
}

#[test]
fn switches_take_values_and_the_log_level_silences_warnings() {
    let stderr = |flags: &str| {
        let older = "--num-instances 1 --num-requests 1 --set engine_version='0.9.0'";
        let output = command(&format!("run {FLEET} {older} {flags}")).output().unwrap();
        assert!(output.status.success(), "{flags}");
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(stderr("--lazy-generation=true --per-instance=false --log info").contains("0.9.0"));
    assert_eq!(stderr("--lazy-generation --log error"), "");
    assert!(stdout("completion bash").contains("--trace-copies"));
}

#[test]
fn no_users_and_no_pause_are_blis_defaults() {
    let line = format!("run {FLEET} {SMALL} --rate 50 --num-requests 3");
    assert_eq!(stdout(&format!("{line} --concurrency 0 --think-time-ms 0")), stdout(&line));
}

#[test]
fn a_replayed_session_goes_on_after_a_request_that_is_not_served() {
    let folder = tempfile::tempdir().unwrap();
    let log = "time_ms,isl,osl,session_id\n0,9999999,2,a\n5,10,2,a\n";
    std::fs::write(folder.path().join("log.csv"), log).unwrap();
    for (mode, least_s) in [("closed-loop", 0.5), ("fixed", 0.0)] {
        let line = format!("replay {FLEET} {SMALL} --trace log.csv --session-mode {mode}");
        let output = command(&line).arg("--format=json").current_dir(&folder).output().unwrap();
        let results: serde_json::Value = super::stdout_of(output).parse().unwrap();
        assert!(results["dropped_unservable"] == 1 && results["completed_requests"] == 1);
        assert!(results["vllm_estimated_duration_s"].as_f64().unwrap() > least_s);
    }
}

#[test]
fn decisions_are_summarised_and_written_alike_under_both_executors() {
    let folder = tempfile::tempdir().unwrap();
    let flags = "--num-requests 20 --trace-level decisions --summarize-trace --counterfactual-k 2";
    let [one, other] = ["sequential", "time-warp --threads 2 --optimism 100ms"].map(|executor| {
        let line =
            format!("run {FLEET} {SMALL} {flags} --decisions-path log --executor {executor}");
        (stdout_in(folder.path(), &line), text(folder.path(), "log"))
    });
    assert!(one == other && one.0.contains("=== Trace Summary ===\nTotal Decisions: 20\n"));
    let lines: Vec<Value> = one.1.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    assert!(lines[0]["format"] == "fleetwarp-decisions" && lines.len() == 21);
    for line in &lines[1..] {
        assert_eq!(line["verdict"], "routed");
        assert_eq!(line["profiles"][0]["best"].as_array().unwrap().len(), 2);
    }
}
