//! The router and the tiers that a trace's header records.

use fleetwarp_base::testing::{assert_refused, folder_with};
use fleetwarp_fleet::run::Run;
use serde_json::json;
use tempfile::TempDir;

use super::harness::{assemble, results};
use crate::cli::parse_run;
use crate::tests::built_in;

const FLEET: &str = "--scenario llama-70b-4096-h100 --num-instances 3 --set router=null";
const ROUTER: &str = "--router-config scenarios/routers/load-and-prefix.yaml";

/// The flags that replay a trace with and without its fleet in its header.
fn replays() -> (TempDir, [String; 2]) {
    let config = built_in("routers/load-and-prefix.yaml");
    let header = json!({
        "trace_version": 3,
        "router": {"epp_flags": ["--config-text", config], "gateway_latency_us": 700, "kv_event_delay_us": 9, "scrape_jitter_us": 40, "seed": 5},
        "kv_offload": {"cpu_bytes_to_use": 1e9, "per_block_bytes": 9, "block_size": 32, "blocks_per_chunk": 2},
    });
    let rows = (0..20).map(|id| format!("{id},{},g{},200,50,4\n", id * 9_000, id % 3));
    let columns =
        "request_id,arrival_time_us,prefix_group,prefix_length,input_tokens,output_tokens";
    let folder = folder_with(&[
        ("trace.csv", &format!("{columns}\n{}", String::from_iter(rows))),
        ("trace.yaml", &header.to_string()),
        ("router.yaml", &config),
        ("other.yaml", &built_in("routers/llm-d-default.yaml")),
        ("bare.yaml", "trace_version: 3"),
        ("tiers.yaml", "kv_offload: {cpu_bytes_to_use: 1e9, blocks_per_chunk: 2}"),
    ]);
    let path = folder.path().display();
    let recorded = format!("{FLEET} --trace {path}/trace.csv");
    let typed = format!(
        "{recorded} --trace-header {path}/bare.yaml --kv-offload-config {path}/tiers.yaml \
         {ROUTER} --gateway-latency 700 --kv-event-delay 9 --epp-scrape-jitter 40 --seed 5"
    );
    (folder, [recorded, typed])
}

#[test]
fn a_header_stands_for_the_flags_of_its_run() {
    let (_folder, [recorded, typed]) = replays();
    assert_eq!(results(&recorded).0, results(&typed).0);
}

#[test]
fn whatever_is_typed_wins_over_the_header() {
    let (folder, [recorded, typed]) = replays();
    let path = folder.path().display();
    let without_tiers = typed.replace(&format!("--kv-offload-config {path}/tiers.yaml"), "");
    let without_router = typed.replace(ROUTER, "");
    for (bare, more) in [
        (&typed, "--gateway-latency 0 --kv-event-delay 0 --epp-scrape-jitter 0 --seed 0"),
        (&typed, "--seed 42"),
        (&without_tiers, "--kv-cpu-blocks 0"),
        (&without_tiers, "--kv-cpu-blocks 99"),
        (&without_tiers, "--set offload.tiers=[]"),
        (&without_tiers, "--set pools.0.offload.tiers=[{\"tier\":\"cpu_dram\",\"bytes\":8e9}]"),
        (&without_router, &format!("--router-config {path}/other.yaml")),
        (&without_router, &format!("--set router.endpoint_picker_config={path}/other.yaml")),
    ] {
        let [over_header, alone] = [&recorded, bare].map(|it| results(&format!("{it} {more}")).0);
        assert_eq!(over_header, alone, "{more}");
        assert_ne!(over_header, results(&recorded).0, "{more}");
    }
    let scenario = parse_run(&format!("{recorded} --kv-event-delay 0")).unwrap().load().unwrap();
    assert_eq!(scenario.service.routing.kv_event_delay.micros(), 0);
    let warnings = assemble(&format!("{recorded} {ROUTER} --kv-cpu-blocks 99")).warnings;
    assert_eq!(warnings.iter().filter(|it| it.ends_with("replaced by the flags")).count(), 2);
}

#[test]
fn a_scenario_file_may_only_repeat_the_header() {
    let (folder, _) = replays();
    let path = folder.path().display();
    let with = |keys: &str| {
        let scenario = built_in("llama-8b-single-h100.yaml") + keys;
        std::fs::write(folder.path().join("fleet.yaml"), scenario).unwrap();
        parse_run(&format!("--scenario {path}/fleet.yaml --trace {path}/trace.csv"))
            .and_then(|sources| Run::new(&sources.load()?))
            .map(drop)
    };
    with("router: {endpoint_picker_config: router.yaml}").unwrap();
    for other in [
        "router: {endpoint_picker_config: other.yaml}",
        "offload: {tiers: [{tier: cpu_dram, bytes: 8e9}]}",
    ] {
        assert_refused(with(other), &["trace.yaml", "differs"]);
    }
}
