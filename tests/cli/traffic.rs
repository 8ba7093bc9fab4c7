//! The traffic of a run is what the user said, and its figures count all of it.

use std::fs;

use serde_json::Value;

use super::{command, json, number, stdout, stdout_of};

const ONE: &str = "--scenario llama-8b-single-h100";

/// Some columns of the rows that `flags` give.
fn columns<const N: usize>(flags: &str, names: [&str; N]) -> [Vec<f64>; N] {
    let file = tempfile::NamedTempFile::new().unwrap();
    json(&format!("run {ONE} {flags} --requests-csv {}", file.path().display()));
    let mut rows = csv::Reader::from_path(&file).unwrap();
    let header = rows.headers().unwrap().clone();
    let rows: Vec<_> = rows.records().map(Result::unwrap).collect();
    names.map(|name| {
        let column = header.iter().position(|it| it == name).unwrap();
        rows.iter().map(|row| row[column].parse().unwrap()).collect()
    })
}

fn mean_and_stdev(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let squares: f64 = values.iter().map(|it| (it - mean).powi(2)).sum();
    (mean, (squares / values.len() as f64).sqrt())
}

#[track_caller]
fn assert_within(share: f64, found: f64, expected: f64) {
    assert!((found - expected).abs() <= share * expected, "{found}, not {expected}");
}

#[test]
fn a_rate_is_poisson_unless_it_is_to_be_constant() {
    for (flag, cv) in [("", 1.0), ("--arrival constant", 0.0)] {
        let flags = format!("--rate 20 --num-requests 5000 --output-tokens 1 {flag}");
        let [arrivals] = columns(&flags, ["arrival_s"]);
        let gaps: Vec<f64> = arrivals.windows(2).map(|pair| pair[1] - pair[0]).collect();
        let (mean, stdev) = mean_and_stdev(&gaps);
        assert_within(0.05, mean, 0.05);
        assert!((stdev / mean - cv).abs() < 0.05, "{flag}: {}", stdev / mean);
    }
}

#[test]
fn token_flags_give_their_stated_means() {
    for (flags, prompt, reply) in [
        ("", 512.0, 512.0),
        ("--prompt-tokens 20000 --output-tokens 16", 20_000.0, 16.0),
        ("--prompt-tokens 100 --prompt-tokens-stdev 150 --output-tokens 1", 100.0, 1.0),
        ("--prompt-tokens-max 600 --output-tokens 50 --output-tokens-min 40", 512.0, 50.0),
        ("--workload sharegpt", 208.0, 185.0),
        ("--workload chatbot --prompt-tokens 3000 --output-tokens 8", 3_000.0, 8.0),
    ] {
        // The requests all come at once, and the run ends before any has to be served.
        let burst = "--rate 2e7 --horizon 1ms";
        let [prompts, replies] =
            columns(&format!("{flags} {burst}"), ["input_tokens", "planned_output_tokens"]);
        assert_within(0.02, mean_and_stdev(&prompts).0, prompt);
        let (mean, stdev) = mean_and_stdev(&replies);
        assert_within(0.02, mean, reply);
        assert!(stdev <= 0.52 * reply || flags.contains("sharegpt"), "{flags}: {stdev}");
    }
}

#[test]
fn typed_bounds_clamp_a_typed_spread() {
    let flags = "--rate 1e6 --horizon 1ms --prompt-tokens-stdev 256 --prompt-tokens-max 512";
    let [prompts] = columns(flags, ["input_tokens"]);
    let at_the_bound = prompts.iter().filter(|it| **it == 512.0).count();
    assert!(prompts.iter().all(|it| *it <= 512.0));
    assert_within(0.1, at_the_bound as f64, prompts.len() as f64 / 2.0);
}

#[test]
fn a_closed_loop_without_an_end_runs_until_its_figures_are_steady() {
    let users = format!("run {ONE} --concurrency 300 --output-tokens 40");
    let (chosen, long) = (json(&users), json(&format!("{users} --warmup 30s --horizon 150s")));
    assert_eq!(chosen["sessions"]["count"], 300);
    for key in ["tokens_per_sec", "responses_per_sec", "ttft_mean_ms", "e2e_mean_ms"] {
        assert_within(0.05, number(&chosen[key]), number(&long[key]));
    }
    assert_eq!(json(&format!("{users} --num-requests 70"))["generated_requests"], 70);
}

#[test]
fn throughput_and_cost_count_the_tokens_made_in_the_window() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let fleet =
        format!("{ONE} --set cluster.gpu_hour_usd=3.6 --metrics-path {}", file.path().display());
    let traffic = "--rate 0.5 --arrival constant --output-tokens 6000 --output-tokens-stdev 0";
    let window = "--warmup 300s --horizon 360s --slo-e2e default=5m";
    let results = json(&format!("run {fleet} {traffic} {window}"));
    assert_within(0.01, number(&results["tokens_per_sec"]), 3_000.0);
    assert_within(0.01, number(&results["measured_output_tokens"]), 180_000.0);
    assert_within(0.01, number(&results["cost_usd_per_million_output_tokens"]), 1.0 / 3.0);
    for key in ["responses_per_sec", "goodput_rps"] {
        assert_within(0.04, number(&results[key]), 0.5);
    }
    let file: Value = fs::read_to_string(&file).unwrap().parse().unwrap();
    assert_within(0.01, number(&file["output_throughput_tok_s"]), 3_000.0);
}

#[test]
fn windows_that_follow_each_other_share_out_every_token() {
    let drafts = "--set pools.0.engine.speculative_config={method:\tngram,num_speculative_tokens:\t3} \
                  --speculative-acceptance-rate 0.5";
    for fleet in [ONE.to_owned(), format!("{ONE} {drafts}"), "--scenario llama-70b-pd-h100".into()]
    {
        let made = |window: &str| {
            let mut run = command("run --rate 10 --num-requests 100 --format json");
            run.args(format!("{fleet} {window}").split(' ').filter(|it| !it.is_empty()));
            let results: Value = stdout_of(run.output().unwrap()).parse().unwrap();
            ["measured_input_tokens", "measured_output_tokens"].map(|key| number(&results[key]))
        };
        let parts = ["--horizon 3s", "--warmup 3s --horizon 7s", "--warmup 7s"].map(made);
        for (side, whole) in made("").into_iter().enumerate() {
            assert_within(0.001, parts.iter().map(|part| part[side]).sum(), whole);
        }
    }
}

#[test]
fn a_request_that_the_horizon_cuts_off_is_a_miss_only_if_it_is_already_late() {
    let attainment = |flags: &str| {
        number(
            &json(&format!("run {ONE} --horizon 10s --slo-ttft default=1s {flags}"))["slo_attainment"],
        )
    };
    assert_eq!(attainment("--rate 5"), 1.0);
    assert!(attainment("--rate 300") < 0.1);
}

/// Runs a spec with a client for each label, and gives the results or the error, and the warnings.
fn labelled(labels: &[&str], flags: &str) -> (Option<Value>, String) {
    let lengths = "{type: constant, params: {value: 10}}";
    let client = |label: &&str| {
        format!(
            "{{model: '{label}', rate: 1, arrival: {{process: constant}}, \
             input_distribution: {lengths}, output_distribution: {lengths}}}"
        )
    };
    let clients = labels.iter().map(client).collect::<Vec<_>>().join(", ");
    let spec = tempfile::NamedTempFile::new().unwrap();
    fs::write(&spec, format!("{{num_requests: 12, clients: [{clients}]}}")).unwrap();
    let line = format!("{flags} {ONE} --format json --workload-spec {}", spec.path().display());
    let output = command(&line).output().unwrap();
    (serde_json::from_slice(&output.stdout).ok(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_model_that_no_pool_serves_is_not_served() {
    for other in ["llama-3.1-405b", "mistral-large", "qwen/qwen3-14b"] {
        let (results, warnings) = labelled(&["meta-llama/Llama-3.1-8B-Instruct", other], "run");
        let results = results.unwrap();
        assert_eq!(results["outcomes"]["completed"], 6);
        assert_eq!(results["outcomes"]["routing_rejections"], 6);
        assert_eq!(results["model_labels"]["unserved"][0], other);
        assert_eq!(results["model_labels"]["served"][0], "meta-llama/Llama-3.1-8B-Instruct");
        assert!(results["models"][other].is_null() && warnings.contains("no pool serves"));
    }
    for labels in
        [&["meta-llama/Llama-3.1-405B"][..], &["deepseek-v3", "qwen3-32b"], &["zai-org/GLM-4.6"]]
    {
        let (results, error) = labelled(labels, "run");
        assert!(results.is_none() && error.contains("--served-model-name"), "{error}");
    }
    let both = ["llama-3.1-8b-instruct", "llama-3.1-405b"];
    let accepted = labelled(&both, "run --served-model-name llama-3.1-405b").0.unwrap();
    assert_eq!(accepted["completed_requests"], 12);
    let sized = labelled(&both, "size --slo ttft_p90<1s --seeds 1").0.unwrap();
    assert!(sized["reason"].to_string().contains("a model that no pool serves"), "{sized}");
}

#[test]
fn a_label_that_asks_for_no_other_model_is_served_and_the_output_says_so() {
    for labels in [&["qwen/qwen3-14b", ""][..], &["ChatGPT", "GPT-4"], &["assistant"]] {
        let (results, warnings) = labelled(labels, "run");
        assert_eq!(results.unwrap()["completed_requests"], 12);
        assert!(warnings.contains("llama-3.1-8b-instruct serves the requests labelled"));
    }
    let log = tempfile::NamedTempFile::new().unwrap();
    fs::write(&log, "time_s,model,input_tokens,output_tokens\n0,llama-2-70b,9,9\n").unwrap();
    let table = stdout(&format!("replay {ONE} --format table --trace {}", log.path().display()));
    assert!(table.contains("llama-2-70b: served by llama-3.1-8b-instruct"), "{table}");
}

#[test]
fn a_fleet_that_names_no_router_gets_the_baseline_and_is_told() {
    let fleet = format!(
        "run {ONE} --set cluster.gpus_per_node=4 --num-instances 4 --rate 40 --output-tokens 20"
    );
    let (default, named) = (json(&fleet), json(&format!("{fleet} --router-config llm-d-baseline")));
    assert_eq!(default["event_digest"], named["event_digest"]);
    assert_eq!(default["default_router_config"], "llm-d-baseline");
    assert!(named["default_router_config"].is_null());
    assert!(stdout(&format!("{fleet} --format table")).contains("the default llm-d-baseline"));
    let piped = command(&fleet).output().unwrap();
    assert!(String::from_utf8(piped.stderr).unwrap().contains("llm-d-baseline"));

    let overloaded = "--rate 4000 --num-requests 2000 --per-instance";
    let in_turn =
        json(&format!("{fleet} {overloaded} --set router.endpoint_picker_config=round-robin"));
    let instances = in_turn["instances"].as_array().unwrap();
    assert!(instances.iter().all(|it| it["completed_requests"] == 500), "{in_turn}");
}

#[test]
fn a_backlog_drifts_if_the_fleet_cannot_keep_up_however_the_run_ends() {
    for end in ["--num-requests 6000", "--horizon 4m"] {
        for (rate, label) in [(10, "STABLE"), (40, "OVERLOADED")] {
            let results = json(&format!("run {ONE} --rate {rate} {end} --detectors backlog-drift"));
            assert_eq!(results["saturation"]["backlog-drift"], label, "{rate} a second, {end}");
        }
    }
}

#[test]
fn times_that_cannot_be_what_they_seem_are_refused() {
    let refusal = |log: String| {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, log).unwrap();
        let output = command(&format!("replay {ONE} --trace {}", file.path().display())).output();
        String::from_utf8(output.unwrap().stderr).unwrap()
    };
    let row = |second: u32| {
        format!(
            "{{\"timestamp\": {second}, \"input_length\": 9, \"output_length\": 2, \"hash_ids\": [1]}}\n"
        )
    };
    assert!(refusal((0..3_600).step_by(2).map(row).collect()).contains("--time-unit"));
    let unset = "time,isl,osl\n2024-03-15T09:30:01Z,9,2\n1970-01-01T00:00:00Z,9,2\n";
    assert!(refusal(unset.to_owned()).contains("never set"));
}

/// A spec with these keys, and a client with each of these sets of keys.
fn spec_file(top: &str, clients: &[&str]) -> tempfile::NamedTempFile {
    let client = |(index, keys): (usize, &&str)| {
        format!(
            "{{{keys}, input_distribution: {{type: constant, params: {{value: {}}}}}, \
             output_distribution: {{type: constant, params: {{value: 2}}}}}}",
            10 + index
        )
    };
    let clients = Vec::from_iter(clients.iter().enumerate().map(client)).join(", ");
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, format!("{{{top}, clients: [{clients}]}}")).unwrap();
    file
}

const SHARE: &str = "rate_fraction: 1, arrival: {process: constant}";
const OWN_RATE: &str = "rate: 3, arrival: {process: constant}";
const DOUBLED: &str = "aggregate_rate: 1, rate_curve: {points: [{at: 0s, factor: 2}]}";

#[test]
fn a_typed_rate_is_the_total_rate_of_a_spec() {
    for (top, clients, of_each) in [
        ("aggregate_rate: 1", [SHARE, SHARE], [200.0, 200.0]),
        ("aggregate_rate: 1", [SHARE, OWN_RATE], [100.0, 300.0]),
        (DOUBLED, [SHARE, SHARE], [400.0, 400.0]),
    ] {
        let spec = spec_file(top, &clients);
        let flags = format!("--rate 40 --horizon 10s --workload-spec {}", spec.path().display());
        let [prompts] = columns(&flags, ["input_tokens"]);
        for (tokens, expected) in [10.0, 11.0].into_iter().zip(of_each) {
            assert_within(
                0.011,
                prompts.iter().filter(|it| **it == tokens).count() as f64,
                expected,
            );
        }
    }
}

#[test]
fn other_typed_flags_win_over_a_spec_of_one_client() {
    let open = spec_file("num_requests: 1000", &[OWN_RATE]);
    let typed = "--arrival poisson --prefix-tokens 7 --prompt-tokens 30 --prompt-tokens-stdev 0";
    let flags = format!("{typed} --workload-spec {}", open.path().display());
    let [arrivals, prompts, replies] =
        columns(&flags, ["arrival_s", "input_tokens", "output_tokens"]);
    assert_eq!((prompts, replies), (vec![37.0; 1_000], vec![2.0; 1_000]));
    let (mean, stdev) =
        mean_and_stdev(&Vec::from_iter(arrivals.windows(2).map(|it| it[1] - it[0])));
    assert_within(0.1, mean, 1.0 / 3.0);
    assert_within(0.15, stdev, 1.0 / 3.0);

    let closed = spec_file("num_requests: 50", &["concurrency: 2"]);
    let results =
        json(&format!("run {ONE} --concurrency 9 --workload-spec {}", closed.path().display()));
    assert!(results["sessions"]["count"] == 9 && results["generated_requests"] == 50, "{results}");
}

#[test]
fn a_flag_with_no_one_meaning_for_a_spec_is_refused() {
    for (top, other, flags, cause) in [
        ("aggregate_rate: 1", "concurrency: 2", "--rate 5", "closed-loop users"),
        (DOUBLED, OWN_RATE, "--rate 5", "--rate-scale"),
        ("aggregate_rate: 1", "concurrency: 2", "--arrival poisson", "closed-loop users"),
        (DOUBLED, SHARE, "--concurrency 5", "not one closed-loop client"),
        (DOUBLED, SHARE, "--prompt-tokens 5", "different lengths"),
        (DOUBLED, SHARE, "--output-tokens-max 5", "give the mean too"),
        (DOUBLED, SHARE, "--workload chatbot", "both give the lengths"),
    ] {
        let spec = spec_file(top, &[SHARE, other]);
        let line =
            format!("run {ONE} --horizon 1s {flags} --workload-spec {}", spec.path().display());
        let output = command(&line).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && error.contains(cause), "{flags}: {error}");
    }
}

#[test]
fn the_cached_tokens_of_a_usage_log_hit_the_prefix_cache() {
    let turn = |it: u32| format!("{},{},{},16\n", 10 * it, 640 * (it + 1), 640 * it);
    let log = tempfile::NamedTempFile::new().unwrap();
    let rows = String::from_iter((0..10).map(turn));
    fs::write(&log, format!("time_s,prompt_tokens,cached_tokens,completion_tokens\n{rows}"))
        .unwrap();
    let results = json(&format!("replay {ONE} --trace {}", log.path().display()));
    assert_within(0.001, number(&results["cache_hit_rate"]), 45.0 / 55.0);
}
