//! Bad input gets one message with the file, the key and the remedy.

use super::*;

/// Asserts that the command fails with one line that holds each of `parts`.
fn check(command: &mut Command, parts: &[&str]) {
    let output = command.output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0), "{stderr}");
    assert!(stderr.starts_with("error: ") && stderr.lines().count() == 1, "{stderr}");
    assert!(parts.iter().all(|part| stderr.contains(part)), "{stderr} lacks one of {parts:?}");
}

#[test]
fn flags_and_missing_files() {
    let cases: &[(&str, &[&str])] = &[
        ("--scenario nowhere.yaml", &["nowhere.yaml", "llama-70b-4096-h100"]),
        ("--workload-spec nowhere.yaml", &["nowhere.yaml", "check the path"]),
        ("--router-config nowhere.yaml", &["nowhere.yaml", "check the path"]),
        ("--num-instances 1025", &["--num-instances", "1024"]),
        ("--set pools.0.parallel.tp=1", &["llama-3.1-70b-instruct", "tp"]),
        ("--set pools.0.engine.max_num_sequences=1", &["--set", "max_num_sequences", "spelling"]),
        ("--router-shards 2000", &["--router-shards", "use 1 to 1024"]),
        ("--router-shards 0 --router-layout replicas", &["--router-shards", "use 1 to"]),
        ("--rate 5 --think-time-ms 500", &["--think-time-ms", "--concurrency"]),
        ("--rate 5 --concurrency 2", &["--concurrency", "--rate"]),
        ("--rate NaN", &["--rate"]),
        ("--metrics-path nowhere/metrics.json", &["--metrics-path", "nowhere/metrics.json"]),
    ];
    for (flags, parts) in cases {
        check(&mut command(&format!("run {FLEET} {flags}")), parts);
    }
    check(&mut command(&format!("replay {FLEET} --trace Cargo.toml")), &["Cargo.toml"]);
}

#[test]
fn an_unknown_key_in_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let scenario = std::fs::read_to_string("scenarios/llama-8b-single-h100.yaml").unwrap();
    std::fs::write(folder.path().join("mine.yaml"), scenario.replace("gpus_per_node", "gpus"))
        .unwrap();
    let parts = ["mine.yaml", "cluster.gpus", "gpus_per_node"];
    check(command("run --scenario mine.yaml").current_dir(&folder), &parts);
}

#[test]
fn a_failed_run_leaves_an_earlier_metrics_file_alone() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("metrics.json"), "earlier").unwrap();
    let line = format!("run {FLEET} --num-instances 0 --metrics-path metrics.json");
    check(command(&line).current_dir(&folder), &["--num-instances"]);
    assert_eq!(std::fs::read_to_string(folder.path().join("metrics.json")).unwrap(), "earlier");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn an_output_replaces_no_input_and_no_other_output() {
    let folder = tempfile::tempdir().unwrap();
    for (line, parts) in [
        (
            "run --workload-spec mine.yaml --trace-output mine",
            ["--trace-output", "mine.yaml, which is an input"],
        ),
        (
            "replay --trace mine.csv --requests-csv ./mine.csv",
            ["--requests-csv", "mine.csv, which is an input"],
        ),
        ("verify --metrics-path new --results-path ./new", ["--results-path", "of --metrics-path"]),
    ] {
        let inputs = ["mine.yaml", "mine.csv"].map(|name| folder.path().join(name));
        inputs.iter().for_each(|path| std::fs::write(path, "mine").unwrap());
        check(command(&format!("{line} {FLEET}")).current_dir(&folder), &parts);
        assert!(inputs.iter().all(|path| std::fs::read(path).unwrap() == b"mine"));
    }
}

#[test]
fn an_output_replaces_no_file_that_a_scenario_or_any_flag_names() {
    let folder = tempfile::tempdir().unwrap();
    let run = |flags: &str| format!("run {FLEET} {flags} --metrics-path ./mine.json");
    for line in [
        run("--set workload.spec=mine.json"),
        run("--set router.endpoint_picker_config=mine.json"),
        run("--set model=mine.json"),
        run("--lora-config mine.json"),
        run("--detectors all --saturation-config mine.json"),
        "calibrate --trace-header mine.json --trace-data a --sim-results b --report mine.json"
            .into(),
    ] {
        std::fs::write(folder.path().join("mine.json"), "mine").unwrap();
        check(command(&line).current_dir(&folder), &["mine.json, which is an input"]);
    }
}
