//! Planning commands whose files lie elsewhere, or come through a pipe.

use std::io::Write;
use std::process::Stdio;

use fleetwarp_base::testing::folder_with;
use serde_json::Value;

use super::{command, stdout_of};

const ONE: &str = "llama-8b-single-h100";
const LOG: &str = "time_ms,input_tokens,output_tokens\n0,90,5\n710,80,5\n1350,70,5\n";
const SPEC: &str = "
aggregate_rate: 1
num_requests: 40
clients:
- {id: a, rate_fraction: 1, arrival: {process: poisson},
   input_distribution: {type: constant, params: {value: 77}},
   output_distribution: {type: constant, params: {value: 3}}}";

fn piped(line: &str, input: &str) -> Value {
    let mut command = command(&format!("{line} --seeds 1 --format json"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap()
}

#[test]
fn an_export_runs_the_traffic_that_was_judged() {
    let study = format!(
        "kind: Search\nslo: [ttft_p90<1s]\nrun: {{scenario: {ONE}, workload-spec: spec.yaml}}\n\
         space: {{rate: [5]}}"
    );
    let folder = folder_with(&[("in/search.yaml", &study), ("in/spec.yaml", SPEC)]);
    let run = |line: &str| stdout_of(command(line).current_dir(&folder).output().unwrap());
    run("search in/search.yaml --seeds 1 --output best");
    let export = std::fs::read_to_string(folder.path().join("best/cheapest.yaml")).unwrap();
    let line = export.lines().next().unwrap().strip_prefix("# fleetwarp ").unwrap();
    let results: Value = serde_json::from_str(&run(&format!("{line} --format json"))).unwrap();
    assert_eq!(results["total_input_tokens"], 40 * 77);
}

#[test]
fn a_failed_row_is_the_same_however_the_study_was_named() {
    let study = format!("kind: Sweep\nrun: {{scenario: {ONE}}}\ngrid: {{trace: [bad/log.csv]}}");
    let bad = LOG.replace("80", "many");
    let folder = folder_with(&[("in/sweep.yaml", &study), ("in/bad/log.csv", &bad)]);
    let rows = |study: &str, output: &str| {
        command(&format!("sweep {study} --output {output}")).current_dir(&folder).output().unwrap();
        std::fs::read_to_string(folder.path().join(output)).unwrap()
    };
    let near = rows("in/sweep.yaml", "near.csv");
    assert!(near.contains(",bad/log.csv: line 3"), "{near}");
    assert_eq!(near, rows(folder.path().join("in/sweep.yaml").to_str().unwrap(), "far.csv"));
}

#[test]
fn a_comparison_reads_piped_traffic_once() {
    let compare = format!("compare --scenario {ONE} --against=--scheduler=sjf");
    for (flag, text) in [("--trace", LOG), ("--workload-spec", SPEC)] {
        let folder = folder_with(&[("file", text)]);
        let from_file = piped(&format!("{compare} {flag} {}/file", folder.path().display()), "");
        assert_eq!(piped(&format!("{compare} {flag} /dev/stdin"), text), from_file, "{flag}");
    }
}

#[test]
fn a_piped_scenario_is_told_of_a_better_router() {
    let herding = "apiVersion: llm-d.ai/v1alpha1\nkind: EndpointPickerConfig\n\
        plugins: [{type: prefix-cache-scorer}]\n\
        schedulingProfiles: [{name: default, plugins: [{pluginRef: prefix-cache-scorer}]}]";
    let folder = folder_with(&[("herding.yaml", herding)]);
    let line = format!(
        "size --scenario /dev/stdin --rate 30 --prefix-tokens 1000 --prompt-tokens 2000 \
         --output-tokens 4 --slo ttft_p90<300ms --max-instances 4 --router-config {}/herding.yaml",
        folder.path().display()
    );
    let scenario = include_str!("../../scenarios/llama-8b-single-h100.yaml");
    assert!(piped(&line, scenario)["better_router"]["instances"].is_u64());
}
