//! Input past a limit is refused in bounded memory, and so is a hopeless overload.

use std::fs::{self, File};
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::TempDir;

use super::*;

const SINGLE: &str = "--scenario llama-8b-single-h100";
const HEADER: &str = "time_ms,input_tokens,output_tokens\n1,2,3\n";

/// The message of a command that must fail, in a folder that holds `input`.
fn refusal(line: &str, input: impl AsRef<[u8]>) -> String {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("input"), input).unwrap();
    refusal_of(command(line).current_dir(&folder))
}

fn refusal_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0), "{stderr}");
    assert!(stderr.len() < 2_000, "{stderr}");
    stderr
}

#[track_caller]
fn assert_holds(message: String, part: &str) {
    assert!(message.contains(part), "`{part}` is not in: {message}");
}

fn gzipped(text: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn yaml_that_expands_or_nests_without_end() {
    let level = |n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    let laughs = format!("a0: &a0 x\n{}", String::from_iter((1..12).map(level)));
    let wide = format!("[&a [{}],{}]", "x,".repeat(9_000), "*a,".repeat(9_000));
    let long = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(9_000));
    for (text, part) in [
        (&laughs, "input: comes to over 100 times its own values"),
        (&wide, "values"),
        (&long, "input: comes to over 128 MiB"),
        (&"&a [x, *a]".to_owned(), "line 1: is nested over 128 deep"),
        (&format!("[{}]", "x,".repeat(2_000_001)), "input: has over 2000000 values"),
        (&format!("a:\n {}", "{\"}\": ".repeat(200_000)), "line 2: is nested over 128 deep"),
        (&"[".repeat(200_000), "nested over 128 deep"),
        (&"- ".repeat(200_000), "nested over 128 deep"),
    ] {
        assert_holds(refusal("run --scenario input", text), part);
    }
    for flag in ["--workload-spec", "--router-config", "--policy-config", "--lora-config"] {
        assert_holds(refusal(&format!("run {SINGLE} {flag} input"), &wide), "values");
    }
    let mut setting = command(&format!("run {SINGLE} --set"));
    assert_holds(refusal_of(setting.arg(format!("name={wide}"))), "values");
}

#[test]
fn yaml_may_end_in_a_block_scalar_or_have_a_bare_tag() {
    for text in ["# *\nnote: |\n  text", "# *\nnote: [!a, !<b>, c]"] {
        assert_holds(refusal(&format!("run {SINGLE} --workload-spec input"), text), "note");
    }
}

#[test]
fn json_and_regular_expressions_that_nest_too_deep() {
    let deep = format!("{}1{}", r#"{"a":"#.repeat(100_000), "}".repeat(100_000));
    assert_holds(refusal(&format!("replay {SINGLE} --trace input"), &deep), "recursion limit");

    let config = fs::read("scenarios/catalog/models/qwen3-8b/config.json").unwrap();
    let with_pattern = |pattern: String| {
        let mut config: Value = serde_json::from_slice(&config).unwrap();
        config["quantization_config"] =
            serde_json::json!({"quant_method": "fp8", "ignored_layers": [format!("re:{pattern}")]});
        config.to_string()
    };
    let folder = TempDir::new().unwrap();
    for (text, part) in [
        (deep, "recursion limit"),
        (" ".repeat(17 << 20), "larger than 16 MiB"),
        (with_pattern("(".repeat(50_000) + &")".repeat(50_000)), "regular expression"),
        (with_pattern("((a{999}){999}){999}".to_owned()), "regular expression"),
    ] {
        fs::write(folder.path().join("config.json"), text).unwrap();
        let line = format!("run {SINGLE} --set model=config.json");
        assert_holds(refusal_of(command(&line).current_dir(&folder)), part);
    }
}

#[test]
fn numbers_beyond_any_use() {
    for flag in [
        "--num-instances 1000000000",
        "--router-shards 1000000000",
        "--router-shards 1000000000 --router-layout replicas",
        "--threads 1000000000",
        "--concurrency 1000000000",
        "--rate NaN",
        "--rate inf",
        "--rate 1e-300",
        "--rate-scale inf",
        "--prompt-tokens 99999999999",
        "--network-latency 99999999999",
        "--set cluster.nodes=1000000000",
        "--set pools.0.parallel.dp=1000000000",
        "--set pools.0.engine.max_model_len=99999999999",
    ] {
        assert_holds(refusal(&format!("run {SINGLE} {flag}"), ""), flag.split(' ').next().unwrap());
    }
    let trace = format!("{HEADER}2,99999999999,1\n");
    assert_holds(refusal(&format!("replay {SINGLE} --trace input"), trace), "line 3: input_tokens");
}

#[test]
fn a_huge_row_and_a_gzip_bomb() {
    let replay = format!("replay {SINGLE} --trace input");
    let row = format!("{HEADER}2,\"{}", "1".repeat(17 << 20));
    assert_holds(refusal(&replay, row), "input: line 3: the row is longer than 16 MiB");

    // Blank rows are skipped, so nothing else would stop this.
    let padding = gzipped(format!("{}\n", " ".repeat(1 << 20)).as_bytes());
    let bomb = [gzipped(HEADER.as_bytes()), padding.repeat(20)].concat();
    assert_holds(refusal(&replay, bomb), "expands to over 500 times its size");
}

#[test]
fn a_request_with_millions_of_values() {
    let ids = format!(r#""hash_ids": [{}1]"#, "1,".repeat(1 << 22));
    let log = format!(r#"{{"timestamp": 0, "input_length": 9, "output_length": 1, {ids}}}"#);
    let weka = format!(r#"{{"id": "a", "requests": [{{"t": 0, "in": 9, "out": 1, {ids}}}]}}"#);
    for text in [log, weka] {
        let message = refusal(&format!("replay {SINGLE} --trace input"), text);
        assert_holds(message, "has over 4194304 hash_ids");
    }
    let list = format!(r#"{{"tokens": [{}1]}}"#, "[],".repeat(1 << 23));
    assert_holds(refusal(&format!("replay {SINGLE} --trace input"), list), "over 8388608 values");
}

#[cfg(unix)]
#[test]
fn an_input_without_end() {
    assert_holds(refusal("run --scenario /dev/zero", ""), "/dev/zero: is larger than 128 MiB");
    assert_holds(refusal(&format!("replay {SINGLE} --trace /dev/zero"), ""), "is a device");
    let zeros = File::open("/dev/zero").unwrap();
    assert_holds(refusal_of(command("engine-trace").stdin(zeros)), "line 1: is longer than 64 MiB");
}

#[test]
fn a_hopeless_overload_gets_the_same_diagnosis_from_both_executors() {
    let queues = "{apiVersion: llm-d.ai/v1, kind: EndpointPickerConfig, featureGates: [flowControl], \
        plugins: [{type: concurrency-detector, name: full, parameters: {maxConcurrency: 2}}], \
        flowControl: {saturationDetector: {pluginRef: full}}}";
    let endless = "--rate 5000 --timeout -1 --horizon 1000h --max-open-requests 400";
    for (fleet, part) in [
        ("", "400 at its instances and 0 waiting to be sent"),
        ("--router-config input", "8 at its instances and 392 waiting to be sent"),
        ("--router-shards 4", "limit of 100 "),
        ("--router-shards 2 --router-layout replicas --router-config input", "limit of 200 "),
        ("--router-shards 2 --router-layout hub", "limit of 200 "),
        ("--scenario llama-70b-pd-h100 --num-instances 6", "limit of 400 "),
    ] {
        let run = format!("run {FLEET} --num-instances 4 {endless} {fleet}");
        let expected = refusal(&format!("{run} --executor sequential"), queues);
        assert_eq!(refusal(&format!("{run} --threads 3 --optimism 10s"), queues), expected);
        assert_holds(expected.clone(), "hopelessly overloaded");
        assert_holds(expected, part);
    }
}

#[test]
fn a_burst_that_no_router_would_see_in_time_is_refused() {
    let rows = format!("time_ms,input_tokens,output_tokens\n{}", "5,2,3\n".repeat(100));
    let hub = "--num-instances 4 --router-shards 2 --router-layout hub --rate 1e9 --horizon 1h";
    for line in [
        format!("replay {SINGLE} --trace input --trace-copies 16384"),
        format!("run {FLEET} {hub}"),
    ] {
        let expected = refusal(&format!("{line} --executor sequential"), &rows);
        assert_eq!(refusal(&format!("{line} --threads 2 --optimism 1s"), &rows), expected);
        assert_holds(expected, "over 1048576 requests arrive before a router has seen the first");
    }
}

#[test]
fn requests_that_end_make_room_under_the_limit() {
    let run = format!("run {SINGLE} --rate 500 --timeout 0.1 --num-requests 500");
    assert_eq!(stdout(&format!("{run} --max-open-requests 250")), stdout(&run));
}
