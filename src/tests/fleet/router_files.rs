//! Routers as they are deployed: hubs, labels, rewrites and llm-d's published files.

use std::collections::{BTreeMap, BTreeSet};

use fleetwarp_base::InputError;
use fleetwarp_base::testing::{folder_with, third_party};
use fleetwarp_fleet::run::Run;
use fleetwarp_warp::{Executor, Process};
use serde_json::Value;
use tempfile::TempDir;

use super::harness::{assemble, check_identity, forcing_rollbacks, outputs, results};
use crate::cli::parse_run;

const FLEET: &str = "--scenario llama-70b-4096-h100 --num-instances 5";
const SPLIT: &str = "--scenario llama-70b-pd-h100";
const HUB: &str = "--router-layout hub --router-shards 2";
const SHORT: &str = "--num-requests 120 --prefix-tokens 128 --prompt-tokens 200 \
    --prompt-tokens-stdev 50 --output-tokens 20 --output-tokens-stdev 5";
const HEAD: &str = "apiVersion: llm-d.ai/v1\nkind: EndpointPickerConfig\n";

/// Critical requests for a model, and sheddable sessions that share a prefix.
const MIXED: &str = "
aggregate_rate: 100
num_requests: 60
clients:
  - {id: a, slo_class: critical, model: asked, rate_fraction: 0.5, arrival: &poisson {process: poisson},
     input_distribution: &short {type: constant, params: {value: 12}}, output_distribution: *short}
  - {id: b, slo_class: sheddable, prefix_group: b, prefix_length: 512, rate_fraction: 0.5,
     arrival: *poisson, input_distribution: *short, output_distribution: *short,
     reasoning: {multi_turn: {max_rounds: 3, think_time_us: 20000, context_growth: accumulate}}}
";

/// `flags`, with the folder's path in place of each `@`.
fn within(folder: &TempDir, flags: &str) -> String {
    flags.replace('@', &format!("{}/", folder.path().display()))
}

fn try_assemble(flags: &str) -> Result<Run, InputError> {
    parse_run(flags).and_then(|sources| Run::new(&sources.load()?))
}

fn refusal(flags: &str) -> String {
    try_assemble(flags).err().expect(flags).to_string()
}

fn rows(flags: &str) -> Vec<Value> {
    results(flags).1["requests"].as_array().unwrap().clone()
}

fn instance(row: &Value) -> u32 {
    row["handled_by"].as_str().unwrap()["instance_".len()..].parse().unwrap()
}

#[test]
fn a_hub_survives_undo_and_forced_rollbacks() {
    let prefixes = format!(
        "{HEAD}plugins: [{{type: multicluster-prefix-cache-scorer}}, \
         {{type: multicluster-kv-cache-utilization-scorer}}, {{type: weighted-random-picker}}]"
    );
    let folder = folder_with(&[("mixed.yaml", MIXED), ("hub.yaml", &prefixes)]);
    for traffic in [
        &format!("{SHORT} --rate 400 --gateway-latency 300"),
        &format!("{SHORT} --concurrency 20 --network-latency 0"),
        "--workload-spec @mixed.yaml --hub-config @hub.yaml",
    ] {
        check_identity(&within(&folder, &format!("{FLEET} {HUB} {traffic}")));
    }
}

#[test]
fn a_hub_leaves_its_cells_their_lookahead() {
    let lookahead = |layout| {
        assemble(&format!("{FLEET} {SHORT} --rate 9 {layout}")).fleet.processes()[0].lookahead()
    };
    assert_eq!(lookahead(HUB), lookahead("--router-shards 2"));
}

#[test]
fn a_hub_spares_a_cell_that_an_even_share_would_overload() {
    // One cell has two instances, and the other has one.
    let flags = "--scenario llama-70b-4096-h100 --num-instances 3 --router-shards 2 --rate 45 \
        --num-requests 300 --prompt-tokens 800 --output-tokens 30 --output-tokens-stdev 5";
    let [dealt, chosen] = ["cells", "hub"].map(|layout| {
        let (json, _) = results(&format!("{flags} --router-layout {layout}"));
        json["ttft_p99_ms"].as_f64().unwrap()
    });
    assert!(chosen < 0.7 * dealt, "{chosen} {dealt}");
}

#[test]
fn a_session_stays_in_its_cell_even_if_its_turns_come_at_fixed_times() {
    let turn = |at: u32| format!("{:.3},s{},100,10\n", f64::from(at) * 0.004, at % 31);
    let log = format!(
        "timestamp,session_id,input_tokens,output_tokens\n{}",
        (0..150).map(turn).collect::<String>()
    );
    let folder = folder_with(&[("mixed.yaml", MIXED), ("log.csv", &log)]);
    for traffic in ["--workload-spec @mixed.yaml", "--trace @log.csv --time-unit s"] {
        let flags = within(&folder, &format!("{FLEET} {HUB} {traffic}"));
        let mut cells: BTreeMap<String, BTreeSet<bool>> = BTreeMap::new();
        for row in rows(&flags).iter().filter(|row| row["session_id"].is_string()) {
            cells.entry(row["session_id"].to_string()).or_default().insert(instance(row) < 3);
        }
        assert!(cells.values().all(|used| used.len() == 1), "{cells:?}");
        assert_eq!(cells.into_values().flatten().collect::<BTreeSet<_>>().len(), 2);
    }
    check_identity(&within(&folder, &format!("{FLEET} {HUB} --trace @log.csv --time-unit s")));
}

#[test]
fn the_gateway_and_the_hub_each_add_their_latency() {
    for load in ["--rate 1000", "--rate 0.1", "--concurrency 1"] {
        let ttft_us = |more| {
            let flags = format!("{FLEET} {SHORT} --num-requests 1 {load} {more}");
            (rows(&flags)[0]["ttft_ms"].as_f64().unwrap() * 1e3).round()
        };
        assert_eq!(ttft_us("--gateway-latency 700") - ttft_us(""), 700.0);
        assert_eq!(ttft_us(HUB) - ttft_us(""), 400.0);
    }
}

#[test]
fn a_request_may_be_overdue_when_it_reaches_flow_control() {
    let gate = "--epp-flag=--feature-gates=flowControl --timeout 0.001 --gateway-latency 5000";
    let (json, _) = results(&format!("{FLEET} {SHORT} --rate 5000 {gate}"));
    assert_eq!(json["outcomes"]["timed_out"], 120);
}

#[test]
fn a_hubs_file_goes_to_the_hub_and_may_ask_only_what_a_hub_knows() {
    let [hub, local] = ["multicluster-queue-scorer", "active-request-scorer"]
        .map(|kind| format!("{HEAD}plugins: [{{type: {kind}}}]"));
    let folder = folder_with(&[("hub.yaml", &hub), ("local.yaml", &local)]);
    let flags = |more| within(&folder, &format!("{FLEET} {SHORT} --rate 300 {more}"));
    let named = rows(&flags("--router-shards 2 --hub-config @hub.yaml"));
    assert!(named == rows(&flags("--router-shards 2 --router-config @hub.yaml")));
    assert!(assemble(&flags("--router-config @hub.yaml")).warnings[0].contains("is a hub's"));
    assert!(refusal(&flags("--hub-config @local.yaml")).contains("cannot run in a hub"));
}

#[test]
fn active_replicas_in_helm_values_are_router_replicas() {
    let values = "router: {epp: {replicas: 3, flags: {ha-enable-leader-election: false}}}";
    let folder = folder_with(&[("values.yaml", values)]);
    let run = assemble(&within(&folder, &format!("{FLEET} --rate 1 --router-config @values.yaml")));
    assert!(run.fleet.topology.shards() == 3 && run.fleet.topology.is_replicated());
}

#[test]
fn priorities_that_no_request_has_draw_a_warning() {
    let bands = "featureGates: [flowControl]\nflowControl: {priorityBands: [{priority: 9}]}";
    let objective = "{kind: InferenceObjective, metadata: {name: critical}, spec: {priority: 9, \
        poolRef: {name: p}}}";
    let bands = format!("{HEAD}{bands}");
    let folder = folder_with(&[("bands", &bands), ("objective", objective), ("mixed", MIXED)]);
    let warnings = |more| assemble(&within(&folder, &format!("{FLEET} {more}"))).warnings.concat();
    assert!(warnings("--rate 1 --router-config @bands").contains("priority of a listed band"));
    assert!(warnings("--rate 1 --router-manifest @objective").contains("no InferenceObjective"));
    let matched = "--workload-spec @mixed --router-config @bands --router-manifest @objective";
    assert!(!warnings(matched).contains("priority"));
}

#[test]
fn pods_have_the_labels_of_their_pool_and_their_node() {
    let config = format!("{HEAD}plugins: [{{type: topology-extractor}}]");
    let manifests = "{kind: InferencePool, spec: {selector: {matchLabels: {app: chat}}}}\n---\n\
        {kind: Node, metadata: {name: first, labels: {topology.kubernetes.io/zone: east}}}";
    let folder = folder_with(&[("epp.yaml", &config), ("cluster.yaml", manifests)]);
    let flags = "--rate 1 --router-config @epp.yaml --router-manifest @cluster.yaml \
        --set cluster.gpus_per_rack=24 --set pools.1.labels.tier=gold";
    let flags = within(&folder, &format!("{SPLIT} {flags}"));
    let labels = assemble(&flags).fleet.labels.clone();
    let column = |key: &str| {
        let values = labels.iter().map(|labels| labels.get(key).map_or("-", String::as_str));
        values.collect::<Vec<_>>().join(" ")
    };
    assert_eq!(column("kubernetes.io/hostname"), "first first node-1 node-4 node-4 node-5");
    assert_eq!(column("topology.kubernetes.io/rack"), "rack-0 rack-0 rack-0 rack-1 rack-1 rack-1");
    assert_eq!(column("topology.kubernetes.io/zone"), "east east - - - -");
    assert_eq!(column("llm-d.ai/role"), "prefill prefill prefill decode decode decode");
    assert_eq!(
        (column("tier"), column("app")),
        ("- - - gold gold gold".into(), ["chat"; 6].join(" "))
    );

    assert!(refusal(&format!("{flags} --set pools.0.labels.app=code")).contains("no traffic"));
    assert!(refusal(&format!("{flags} --set pools.0.labels.app=a!")).contains("label's value"));
}

#[test]
fn a_rewrite_splits_a_models_requests_among_adapters_by_weight() {
    let rewrite = "{kind: InferenceModelRewrite, spec: {poolRef: {name: p}, rules: [{matches: \
        [{model: {value: asked}}], targets: [{modelRewrite: old, weight: 3}, {modelRewrite: new, weight: 1}]}]}}";
    let lora = "lora: {adapter_capacity: 2, adapters: [{id: old, rank: 8}, {id: new, rank: 8}]}";
    let users = "{num_requests: 200, clients: [{concurrency: 20, model: asked, input_distribution: \
        &short {type: constant, params: {value: 6}}, output_distribution: *short}]}";
    let folder =
        folder_with(&[("rewrite.yaml", rewrite), ("lora.yaml", lora), ("users.yaml", users)]);
    let flags =
        "--workload-spec @users.yaml --lora-config @lora.yaml --router-manifest @rewrite.yaml";
    let flags = within(&folder, &format!("{FLEET} {flags}"));
    let rows = rows(&flags);
    let [old, new] =
        ["old", "new"].map(|id| rows.iter().filter(|row| row["adapter"] == id).count());
    assert!(old + new == 200 && (35..=65).contains(&new), "{old} {new}");
    check_identity(&flags);
}

/// The published files that cannot run, and what the message must say.
const REFUSED: [(&str, &str); 7] = [
    ("router-burst-prefix.yaml", "`burst-prefix-cache-producer` cannot be simulated"),
    ("router-gpu-telemetry.yaml", "`dcgm-data-source` cannot be simulated"),
    ("gie-v0.5-resources.yaml", "`-poolName` was dropped before llm-d v0.7"),
    ("v0.2-prefix-tracking.yaml", "was dropped before llm-d v0.7"),
    ("v0.4-pd.yaml", "deciderPluginName: is missing"),
    ("placeholders.yaml", "maxConcurrency: invalid type: string \"<REQUEST_LIMIT>\""),
    ("undefined-plugin-ref.yaml", "no plugin is named `active-request-scorer`"),
];

/// Asserts that a small fleet serves every request, and alike under forced rollbacks.
fn check_serves(fleet: &str, flags: &str) -> Value {
    let folder = folder_with(&[("mixed.yaml", MIXED)]);
    let run =
        try_assemble(&within(&folder, &format!("{fleet} --workload-spec @mixed.yaml {flags}")));
    let run = run.unwrap_or_else(|error| panic!("{error}"));
    let (expected, _) = outputs(&run, &Executor::Sequential);
    let (actual, stats) = outputs(&run, &forcing_rollbacks(&run, 3, 1));
    assert!(actual == expected && stats.events_rolled_back > 0, "{flags}");
    let json: Value = serde_json::from_str(&expected[0]).unwrap();
    assert_eq!(
        json["completed_requests"], json["generated_requests"],
        "{flags}: {}",
        json["outcomes"]
    );
    json
}

#[test]
#[ignore = "reads ../shared/data"]
fn each_published_configuration_runs_or_is_refused_for_its_cause() {
    let folders = ["configs", "legacy", "embedded", "invalid"];
    let files = folders.iter().flat_map(|it| third_party("llm-d").join(it).read_dir().unwrap());
    let (mut served, mut refused) = (0, 0);
    for path in files.map(|entry| entry.unwrap().path()) {
        let flags = format!("--router-config {}", path.display());
        if let Some((_, cause)) = REFUSED.iter().find(|(name, _)| path.ends_with(name)) {
            let message = refusal(&format!("{SPLIT} --rate 1 {flags}"));
            assert!(message.contains(cause), "{message}");
            refused += 1;
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap();
        if text.contains("type: prefill-filter") {
            let json = check_serves(SPLIT, &flags);
            assert!(json["pd"]["disaggregated_requests"].as_u64() > Some(0), "{flags}: {json}");
        } else {
            check_serves(FLEET, &flags);
        }
        if text.contains("multicluster") {
            check_serves(FLEET, &format!("{flags} {HUB}"));
        }
        served += 1;
    }
    assert_eq!((served, refused), (25, REFUSED.len()));
}

#[test]
#[ignore = "reads ../shared/data"]
fn published_manifests_give_their_priorities() {
    let cases = [
        ("blis-pool-objectives-v1.yaml", "sheddable", -2),
        ("objectives-v1alpha2.yaml", "base-model", 2),
        ("objectives-v1alpha2.yaml", "critical", 0),
        ("pool-objectives-rewrite.yaml", "inference-objective-with-priority-4", 4),
    ];
    for (file, class, priority) in cases {
        let path = third_party("llm-d/manifests").join(file);
        let specs = parse_run(&format!("{FLEET} --router-manifest {}", path.display()))
            .unwrap()
            .load()
            .unwrap()
            .service
            .routing;
        assert_eq!(specs.spec.priorities.of(class), Some(priority), "{file}");
    }
}

#[test]
#[ignore = "reads ../shared/data"]
fn the_built_in_pd_router_decides_as_llm_ds_guide_does() {
    let guide = format!("--router-config {}", third_party("llm-d/configs/guide-pd.yaml").display());
    let mut built_in = check_serves(SPLIT, "");
    assert!(built_in.as_object_mut().unwrap().remove("default_router_config").is_some());
    assert_eq!(built_in, check_serves(SPLIT, &guide));
}
