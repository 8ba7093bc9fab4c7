//! `size`, `search` and `compare`.

use std::fs;
use std::process::{Command, Output};

use serde_json::Value;

use super::{command, json, number, stdout, stdout_of};

/// One request at a time, of about 80 ms, so that a few instances and a short run show queueing.
const SMALL: &str = "--scenario llama-8b-single-h100 --set pools.0.engine.max_num_seqs=1 \
    --set cluster.gpu_hour_usd=2 --prompt-tokens 2000 --prompt-tokens-stdev 500 \
    --output-tokens 4 --output-tokens-stdev 1";
const SPACE: &str = "kind: Search
slo: [ttft_mean<300ms]
run:
  scenario: llama-70b-4096-h100
  workload-spec: traffic.yaml
  router-shards: 1
space:
  pools.0.parallel.tp: [1, 4, 8]
  num-instances: [1, 2]
";
const MIXED: &str = "kind: Scenario
name: mixed
model: llama-3.1-8b-instruct
cluster: {hardware: a100-sxm, fabric: ib-400g, nodes: 2, gpus_per_node: 8, gpu_hour_usd: 1}
---
kind: Deployment
name: mixed
pools:
  - {role: colocated, nodes: 1, replicas: 2, parallel: {tp: 1}}
  - {role: colocated, nodes: 1, replicas: 1, parallel: {tp: 1}, hardware: h100, gpu_hour_usd: 3}
";

fn write_traffic(folder: &std::path::Path, clients: &[(&str, u32)]) {
    let client = |(class, prompt): &(&str, u32)| {
        format!(
            "  - {{id: {class}, slo_class: {class}, rate_fraction: 1, arrival: {{process: poisson}}, \
             input_distribution: {{type: constant, params: {{value: {prompt}}}}}, \
             output_distribution: {{type: constant, params: {{value: 3}}}}}}\n"
        )
    };
    let clients: String = clients.iter().map(client).collect();
    let spec = format!("version: '2'\naggregate_rate: 18\nnum_requests: 200\nclients:\n{clients}");
    fs::write(folder.join("traffic.yaml"), spec).unwrap();
}

/// The JSON of a command that has no answer.
fn unanswered(output: Output) -> Value {
    assert_eq!(output.status.code(), Some(1));
    serde_json::from_slice(&output.stdout).expect("there is JSON")
}

fn refusal(mut command: Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

fn run_flags(answer: &Value) -> String {
    let flags = answer["run_flags"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
    flags.collect::<Vec<_>>().join(" ")
}

#[test]
fn the_size_meets_the_target_on_another_seed_and_one_fewer_misses_it() {
    let traffic = format!("{SMALL} --rate 30");
    let question = format!("size {traffic} --slo ttft_p90<300ms --seeds 3");
    let answer = json(&format!("{question} --threads 3"));
    assert_eq!(answer, json(&format!("{question} --threads 1")));
    let instances = number(&answer["instances"]);
    assert_eq!(number(&answer["cost_usd_per_hour"]), 2.0 * instances);
    assert!(number(&answer["targets"][0]["high"]) <= 300.0);
    assert!(answer["cautions"].to_string().contains("spaces its requests evenly"));

    let run = format!("run {traffic} --seed 7 --horizon 1m {}", run_flags(&answer));
    assert!(number(&json(&run)["ttft_p90_ms"]) < 300.0);
    let fewer = json(&format!("{run} --num-instances {}", instances - 1.0));
    assert!(number(&fewer["ttft_p90_ms"]) > 300.0);
}

#[test]
fn a_growing_backlog_fails_a_fleet_whose_latencies_pass() {
    let answer = json(&format!("size {SMALL} --rate 18 --slo itl_mean<1s --seeds 1"));
    let one = &answer["probes"][0];
    assert_eq!(one["finding"], "backlog_grows");
    assert!(number(&one["targets"][0]["margin_pct"]) > 0.0 && number(&answer["instances"]) > 1.0);
}

#[test]
fn a_rack_down_adds_its_instances() {
    let flags = "--rate 18 --slo ttft_mean<1s --seeds 1 --set cluster.gpus_per_rack=3";
    let answer = json(&format!("size {SMALL} {flags} --rack-down"));
    let probes = answer["probes"].as_array().unwrap();
    let enough = probes.iter().find(|probe| probe["finding"] == "meets").unwrap();
    assert_eq!(number(&answer["instances"]), number(&enough["instances"]) + 3.0);
    assert_eq!(answer["spare_instances"], 3);
}

#[test]
fn the_highest_rate_is_just_below_what_a_saturated_fleet_completes() {
    let answer = json(&format!("size {SMALL} --rate 9 --max-rate --slo ttft_p50<500ms --seeds 1"));
    let saturated = json(&format!("run {SMALL} --rate 1000 --num-requests 500"));
    let share = number(&answer["requests_per_s"]) / number(&saturated["responses_per_sec"]);
    assert!((0.9..1.03).contains(&share), "{share}");
}

#[test]
fn a_closed_loop_gets_the_most_users() {
    let question = format!("size {SMALL} --concurrency 3 --max-rate --seeds 1");
    let answer = json(&format!("{question} --slo e2e_mean<500ms"));
    let users = number(&answer["concurrency"]);
    assert!(run_flags(&answer).ends_with(&format!("--concurrency={users}")), "{answer}");
    let mean = |users: f64| {
        let run = format!("run {SMALL} --concurrency {users} --horizon 1m --warmup 5s");
        number(&json(&run)["e2e_mean_ms"])
    };
    assert!(mean(users) < 500.0 && mean(users + 1.0) > 500.0, "{users}");

    let unbounded = command(&format!("{question} --slo itl_mean<1s --format json")).output();
    assert!(unanswered(unbounded.unwrap())["reason"].to_string().contains("users only wait"));
}

#[test]
fn a_mixed_fleet_grows_in_proportion_or_in_one_pool() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("mixed.yaml"), MIXED).unwrap();
    let size = |flags: &str| {
        let traffic = "--rate 55 --prompt-tokens 2000 --output-tokens 2 --output-tokens-stdev 0";
        let question = "--slo e2e_mean<1s --seeds 1 --format json";
        let mut command =
            command(&format!("size --scenario mixed.yaml {traffic} {question} {flags}"));
        command.current_dir(&folder);
        command
    };
    let counts = |flags: &str| {
        let answer: Value = stdout_of(size(flags).output().unwrap()).parse().unwrap();
        let counts = [0, 1].map(|pool| number(&answer["pools"][pool]["instances"]));
        assert_eq!(number(&answer["cost_usd_per_hour"]), counts[0] + 3.0 * counts[1]);
        counts
    };
    let [old, new] = counts("");
    assert!(old > 2.0 && new == (old / 2.0).ceil(), "{old} and {new}");
    let [kept, added] = counts("--pool 1");
    assert!(kept == 2.0 && added >= new && added > 1.0, "{kept} and {added}");
    assert!(refusal(size("--pool 2")).contains("the scenario has 2 pools"));
}

#[test]
fn a_router_that_bunches_requests_is_named() {
    // Three requests come between two scrapes, and the default router sends them to one instance.
    let traffic = "--rate 60 --prompt-tokens 1000 --prompt-tokens-stdev 0 --output-tokens 2";
    let line = format!(
        "size --scenario llama-8b-single-h100 {traffic} --output-tokens-stdev 0 \
         --slo ttft_mean<50ms --seeds 1 --format json"
    );
    let output = command(&line).output().unwrap();
    let answer = String::from_utf8(output.stdout).unwrap();
    assert!(answer.contains("other router configs"), "{answer}");
}

#[test]
fn a_target_out_of_reach_gets_the_reason_and_the_best_figure() {
    let size = |flags: &str| {
        let line = format!("size {SMALL} --rate 2 --seeds 1 --format json {flags}");
        unanswered(command(&line).output().unwrap())
    };
    let too_fast = size("--slo ttft_mean<1ms");
    assert!(too_fast["instances"].is_null());
    let reason = too_fast["reason"].as_str().unwrap();
    assert!(reason.contains("run alone achieve") && reason.contains("faster chip"), "{reason}");
    let alone = json(&format!("run {SMALL} --rate 1"));
    let best = number(&too_fast["closest"]["targets"][0]["mean"]);
    assert!((best / number(&alone["ttft_mean_ms"]) - 1.0).abs() < 0.1, "{best}");

    // The requests that are served are fast enough, and the others are misses.
    let too_long = size("--slo ttft_p90<10s --set pools.0.engine.max_model_len=2200");
    assert!(too_long["reason"].as_str().unwrap().contains("too long for an instance"));
}

#[test]
fn targets_can_be_of_one_class_and_of_attainment() {
    let folder = tempfile::tempdir().unwrap();
    write_traffic(folder.path(), &[("critical", 50), ("batch", 2000)]);
    let size = |flags: &str| {
        let fleet = "size --scenario llama-8b-single-h100 --workload-spec traffic.yaml --seeds 1";
        let mut command = command(&format!("{fleet} --format json {flags}"));
        command.current_dir(&folder);
        command
    };
    let flags = "--slo critical:ttft_p50<1s --slo batch:ttft_p50<1s --slo attainment>50% \
                 --slo-ttft critical=50ms";
    let answer: Value = stdout_of(size(flags).output().unwrap()).parse().unwrap();
    let [critical, batch, attained] = [0, 1, 2].map(|at| number(&answer["targets"][at]["mean"]));
    assert!(critical < 50.0 && batch > 50.0 && (50.0..100.0).contains(&attained), "{answer}");

    assert!(refusal(size("--slo gold:ttft_p50<1s")).contains("choose one of batch, critical"));
    assert!(refusal(size("--slo ttft_p50<1s --num-instances 2")).contains("what `size` finds"));
    assert!(refusal(size("--slo attainment>90%")).contains("no goodput targets"));
}

#[test]
fn no_cheaper_split_of_prefill_and_decode_passes() {
    let traffic = "--scenario llama-70b-pd-h100 --rate 12 --prompt-tokens 2000 --output-tokens 6 \
                   --output-tokens-stdev 1 --set pools.1.engine.max_num_seqs=2";
    let answer = json(&format!("size {traffic} --slo e2e_mean<1s --seeds 1"));
    let [prefill, decode] = [0, 1].map(|pool| number(&answer["pools"][pool]["instances"]));
    assert!(prefill > decode, "{answer}");
    let mean = |prefill: f64, decode: f64| {
        let split = format!("--prefill-instances {prefill} --decode-instances {decode}");
        number(&json(&format!("run {traffic} --horizon 40s {split}"))["e2e_mean_ms"])
    };
    assert!(mean(prefill, decode) < 1e3 && mean(prefill - 1.0, decode + 2.0) > 1e3);
}

#[test]
fn a_search_finds_what_an_exhaustive_one_does_and_its_winner_runs() {
    let folder = tempfile::tempdir().unwrap();
    write_traffic(folder.path(), &[("standard", 1000)]);
    fs::write(folder.path().join("space.yaml"), SPACE).unwrap();
    let search = |flags: &str| -> Value {
        let mut command = command(&format!("search space.yaml --seeds 3 --format json {flags}"));
        stdout_of(command.current_dir(&folder).output().unwrap()).parse().unwrap()
    };
    let (quick, exhaustive) = (search("--output found"), search("--exhaustive"));
    let stopped =
        |answer: &Value| answer["configurations"].to_string().matches("stopped_early").count();
    assert!(stopped(&quick) > 0 && stopped(&exhaustive) == 0);
    for key in ["settings", "targets"] {
        assert_eq!(quick["cheapest"][key], exhaustive["cheapest"][key]);
    }
    assert_eq!(quick["dropped"].as_array().unwrap().len(), 2);
    assert!(quick["cautions"].to_string().contains("Nothing with pools.0.parallel.tp = 1"));

    let line = quick["cheapest"]["command"].as_str().unwrap().trim_start_matches("fleetwarp");
    let winner = json(line);
    assert!(number(&winner["ttft_mean_ms"]) < 300.0);
    let gpus = 3600.0 * number(&winner["gpu_hours"]) / number(&winner["vllm_estimated_duration_s"]);
    assert_eq!(gpus.round(), number(&quick["cheapest"]["gpus"]));
}

#[test]
fn a_comparison_pairs_its_runs_by_seed() {
    let baseline = format!("{SMALL} --rate 12 --num-requests 40");
    let mut compare = command(&format!("compare {baseline} --seed 5 --seeds 3 --format json"));
    compare.args(["--against", "--set name=same", "--against", "--set cluster.hardware=b200"]);
    let answer: Value = stdout_of(compare.output().unwrap()).parse().unwrap();
    let [same, faster] = [1, 2].map(|at| &answer["variants"][at]["differences"]["e2e_mean_ms"]);
    assert_eq!((number(&same["low"]), number(&same["high"])), (0.0, 0.0));
    assert!(same["significant"] == false && faster["significant"] == true);
    let cautions = answer["cautions"].to_string();
    assert_eq!(cautions.matches("every event is the baseline's").count(), 1, "{cautions}");
    assert!(cautions.contains("A run has 40 requests"), "{cautions}");

    let mean = |flags: String| number(&json(&format!("run {baseline} {flags}"))["e2e_mean_ms"]);
    let gain = |seed| {
        mean(format!("--seed {seed} --set cluster.hardware=b200")) - mean(format!("--seed {seed}"))
    };
    assert!(((5..8).map(gain).sum::<f64>() / 3.0 - number(&faster["mean"])).abs() < 1e-6);
}

#[test]
fn every_variant_serves_the_baselines_traffic() {
    let baseline = "compare --scenario llama-70b-4096-h100 --num-instances 1 --num-requests 20 \
                    --rate-scale 0.001 --seeds 1";
    let answer = json(&format!("{baseline} --against=--scenario=llama-8b-single-h100"));
    let hits =
        |variant: usize| number(&answer["variants"][variant]["metrics"]["cache_hit_rate"]["mean"]);
    assert!(hits(0) > 0.0 && hits(0) == hits(1), "{answer}");

    assert!(
        refusal(command(&format!("{baseline} --against=--seed=1"))).contains("changes the traffic")
    );
    assert!(
        refusal(command(&format!("{baseline} --against=--seeds=2"))).contains("does not describe")
    );
    assert!(stdout(&format!("{baseline} --against=--network-latency=0")).contains("95% interval"));
}
