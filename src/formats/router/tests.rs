use fleetwarp_base::InputError;
use fleetwarp_base::testing::assert_refused;
use fleetwarp_router::spec::{RouterSpec, Rules};

use super::*;
use crate::Source;

const HEAD: &str = "apiVersion: llm-d.ai/v1alpha1\nkind: EndpointPickerConfig\n";
const POOL: &str = "
{kind: InferencePool, metadata: {name: chat, labels: {team: a}}, spec: {selector: {matchLabels: {app: vllm}}}}";

fn bare(body: &str) -> Result<RouterSpec, InputError> {
    let configs = vec![Source { origin: "epp.yaml".to_owned(), text: format!("{HEAD}{body}") }];
    RouterInputs { configs, ..RouterInputs::default() }.read()
}

/// Reads `files` as the configuration's, under `flags`.
fn read(files: &[&str], flags: &[&str]) -> Result<RouterSpec, InputError> {
    let source =
        |(at, text): (usize, &&str)| Source { origin: format!("{at}.yaml"), text: (*text).into() };
    let words: Vec<String> = flags.iter().map(|&word| word.into()).collect();
    let flags = EppFlags::typed("--epp-flag", "", &words)?;
    let configs = files.iter().enumerate().map(source).collect();
    RouterInputs { configs, flags, ..RouterInputs::default() }.read()
}

fn with_manifests(documents: &[&str], flags: &[&str]) -> Result<RouterSpec, InputError> {
    read(&[HEAD, &documents.join("\n---\n")], flags)
}

/// A quoted configuration whose one plugin is `kind`.
fn quoted(kind: &str) -> String {
    format!("{:?}", format!("{HEAD}plugins: [{{type: {kind}}}]"))
}

fn objective(name: &str, spec: &str) -> String {
    format!("{{kind: InferenceObjective, metadata: {{name: {name}}}, spec: {{{spec}}}}}")
}

fn parameters(spec: &RouterSpec, name: &str) -> String {
    let plugin = spec.plugins.iter().find(|plugin| plugin.name() == name).unwrap();
    serde_json::to_string(&plugin.parameters).unwrap()
}

#[test]
fn the_api_version_chooses_the_rules_unless_they_are_stated() {
    let later = |version: &str, rules| {
        let text = format!("{{apiVersion: {version}, kind: EndpointPickerConfig}}");
        let configs = vec![Source { origin: String::new(), text }];
        RouterInputs { configs, rules, ..RouterInputs::default() }.read().unwrap().later
    };
    assert!(later("llm-d.ai/v1", None) && later("llm-d.ai/v1alpha1", Some(Rules::V1)));
    assert!(!later("llm-d.ai/v1", Some(Rules::V1alpha1)));
    assert!(!later("inference.networking.x-k8s.io/v1alpha1", None));
}

#[test]
fn what_llm_d_would_not_start_with_is_refused_with_its_place() {
    let cases = [
        ("plugin: []", "unknown field `plugin`"),
        ("plugins: []\nplugins: []", "duplicate"),
        ("plugins: [{name: a}]", "plugins[0]: missing field `type`"),
        ("plugins: [{type: a}, {type: b, name: a}]", "plugins[1]: the name `a` is taken"),
        ("schedulingProfiles: [{name: a}, {name: a}]", "schedulingProfiles[1]: the name"),
        ("featureGates: [flowcontrol]", "featureGates[0]: `flowcontrol` is not a feature gate"),
        ("featureGates: [flowControl=yes]", "neither true nor false"),
        ("flowControl: {maxBytes: 1GB}", "flowControl.maxBytes: `1GB` is not a quantity"),
        ("flowControl: {defaultRequestTTL: 60}", "`60` is not a duration"),
        ("featureGates: [flowControl]\nflowControl: {priorityBands: [{}, {priority: 0}]}", "[1]"),
        ("dataLayer: {sources: [{pluginRef: x}]}", "dataLayer.sources[0]: no plugin is named `x`"),
        ("requestHandler: {parsers: [{pluginRef: x}]}", "requestHandler.parsers[0]: no plugin"),
        ("data: {}\ndataLayer: {}", "data: is an older spelling of `dataLayer`"),
    ];
    for (body, expected) in cases {
        assert_refused(bare(body), &["epp.yaml: ", expected]);
    }
    let later = "{apiVersion: llm-d.ai/v1, kind: EndpointPickerConfig, parser: {pluginRef: a}}";
    assert_refused(read(&[later], &[]), &["parser: is not a key of `llm-d.ai/v1`"]);
    assert_refused(read(&[&HEAD.replace("v1alpha1", "v2")], &[]), &["`llm-d.ai/v2` is not known"]);
    assert_refused(read(&["plugins: []"], &[]), &["0.yaml: kind: is missing"]);
    assert_refused(read(&["[1]"], &[]), &["0.yaml: kind: is missing"]);
    assert_refused(read(&[POOL], &[]), &["no EndpointPickerConfig is here"]);
}

#[test]
fn flow_control_takes_llm_ds_defaults_and_needs_its_gate() {
    let block = "flowControl: {maxRequests: 1k, saturationDetector: {pluginRef: d}, priorityBands: \
                 [{priority: -1, maxRequests: 0, defaultRequestTTL: 0s}, {priority: 5}]}";
    let off = bare(block).unwrap();
    assert!(off.flow_control.is_none() && off.warnings[0].contains("has no effect without"));
    assert_eq!(off.saturation_detector.as_deref(), Some("d"));

    let on = read(&[&format!("{HEAD}{block}")], &["--feature-gates=flowControl=true"]).unwrap();
    let on = on.flow_control.unwrap();
    assert_eq!((on.max_requests, on.max_bytes), (1_000, 0));
    let bands =
        on.bands.iter().map(|it| (it.priority, it.max_requests, it.ttl.map(|t| t.micros())));
    assert!(bands.eq([(5, 5_000, Some(60_000_000)), (-1, 5_000, None)]));
}

#[test]
fn settings_without_effect_get_a_warning() {
    let body = "featureGates: [flowControl]\nflowControl: {noEndpointRequestTTL: 5s}\n\
                requestHandler: {propagatePriority: true}";
    let spec = read(&[&format!("{HEAD}{body}")], &["--metrics-staleness-threshold=1s"]).unwrap();
    let names = ["--metrics-staleness-threshold", "noEndpointRequestTTL", "propagatePriority"];
    assert_eq!(spec.warnings.len(), names.len());
    for (warning, name) in spec.warnings.iter().zip(names) {
        assert!(warning.contains(name) && warning.contains("has no effect"), "{warning}");
    }
}

#[test]
fn scrapes_are_50_ms_apart_by_default_and_never_closer() {
    assert_eq!(bare("").unwrap().scrape_period.micros(), 50_000);
    let hasty = read(&[HEAD], &["--refresh-metrics-interval=10ms"]).unwrap();
    assert_eq!(hasty.scrape_period.micros(), 50_000);
    assert!(hasty.warnings[0].contains("is raised to 50ms"));
}

#[test]
fn a_metrics_source_scrapes_every_whole_number_of_periods() {
    for (interval, micros) in [("1ms", 100_000), ("240ms", 200_000), ("1s", 1_000_000)] {
        let plugin = format!("{{type: metrics-data-source, parameters: {{interval: {interval}}}}}");
        let flags = ["--refresh-metrics-interval", "100ms"];
        let spec = read(&[&format!("{HEAD}plugins: [{plugin}]")], &flags).unwrap();
        assert_eq!(spec.scrape_period.micros(), micros);
    }
}

#[test]
fn older_spellings_are_translated_with_a_warning() {
    let scorer =
        |parameters| format!("{{type: prefix-cache-scorer, parameters: {{{parameters}}}}}");
    let spec = bare(&format!(
        "plugins: [{}]",
        scorer("autoTune: false, blockSize: 9, blockSizeTokens: 16")
    ))
    .unwrap();
    let index = r#"{"autoTune":false,"blockSizeTokens":64,"maxPrefixTokensToMatch":4096,"lruCapacityPerServer":7813}"#;
    assert_eq!(parameters(&spec, "approx-prefix-cache-producer"), index);
    assert_eq!(spec.warnings.len(), 1);

    // The scorer without settings must go on reading an index of its own.
    let two = format!(
        "plugins: [{}, {{type: prefix-cache-scorer, name: gpu}}]",
        scorer("autoTune: false")
    );
    let named = r#"{"prefixMatchInfoProducerName":"prefix-cache-scorer-index"}"#;
    assert_eq!(parameters(&bare(&two).unwrap(), "prefix-cache-scorer"), named);

    let spec = bare(
        "saturationDetector: {queueDepthThreshold: 9}\nparser: {pluginRef: passthrough-parser}",
    )
    .unwrap();
    let detector = spec.saturation_detector.as_ref().unwrap();
    assert_eq!(parameters(&spec, detector), r#"{"queueDepthThreshold":9}"#);
    assert!(spec.prompt_unseen && spec.warnings.len() == 2);
}

#[test]
fn what_llm_d_dropped_before_v0_7_is_refused_with_its_replacement() {
    let cases = [
        ("kv-cache-scorer", "", "type: `kv-cache-scorer`", "`kv-cache-utilization-scorer`"),
        ("prefix-cache-scorer", "mode: estimate", "parameters.mode", "precise-prefix-cache-scorer"),
        ("prefix-cache-scorer", "hashBlockSize: 64", ".hashBlockSize", "`blockSizeTokens`"),
        ("prefix-cache-scorer", "blockSize: 64", ".blockSize:", "`blockSizeTokens`"),
        (
            "precise-prefix-cache-scorer",
            "indexerConfig: {tokenProcessorConfig: {blockSize: 64}}",
            "parameters.indexerConfig.tokenProcessorConfig",
            "`parameters.tokenProcessorConfig`",
        ),
        ("pd-profile-handler", "threshold: 0", ".threshold", "`always-disagg-pd-decider`"),
    ];
    let dropped = "was dropped before llm-d v0.7";
    for (kind, parameters, place, replacement) in cases {
        let spec = bare(&format!("plugins: [{{type: {kind}, parameters: {{{parameters}}}}}]"));
        assert_refused(spec, &["epp.yaml: plugins[0].", place, dropped, replacement]);
    }
    assert_refused(read(&[HEAD], &["-poolName=p"]), &["`-poolName`", dropped, "`--pool-name`"]);
    let model = with_manifests(&["{kind: InferenceModel, metadata: {name: m}}"], &[]);
    assert_refused(model, &["InferenceModel `m`", dropped, "`InferenceObjective`"]);
}

#[test]
fn a_deployments_flags_choose_among_a_config_maps_files() {
    let map = format!(
        "{{kind: ConfigMap, data: {{a.yaml: {}, b.yaml: {}, c: text}}}}",
        quoted("a"),
        quoted("b")
    );
    let deployment = "{kind: Deployment, spec: {replicas: 3, template: {spec: {containers: [{name: \
                      envoy}, {args: [-pool-name, p, -v, 4, --config-file, /b.yaml, --novel]}]}}}}";
    assert_refused(read(&[&map], &[]), &["data[b.yaml]: is a second", "--config-file=NAME"]);
    let spec = read(&[&map, deployment], &[]).unwrap();
    assert_eq!((spec.plugins[0].name(), spec.active_replicas), ("b", 3));
    assert_eq!(spec.allow_experimental, Some(false));
    assert!(matches!(&spec.warnings[..], [only] if only.contains("`--novel` is not modelled")));
    assert_eq!(
        read(&[&map, deployment], &["--config-file=a.yaml"]).unwrap().plugins[0].name(),
        "a"
    );
    assert_refused(read(&[&map], &["--config-file=z"]), &["`z`", "they hold a.yaml, b.yaml"]);
    assert_refused(read(&[&map], &["--novel"]), &["`--novel` is not a flag of llm-d's router"]);
}

#[test]
fn helm_values_are_layered() {
    let base = format!(
        "router: {{epp: {{replicas: 2, flags: {{refresh-metrics-interval: 1s}}, pluginsCustomConfig: \
         {{a: {}}}}}, inferenceObjectives: [{{name: gold, priority: 7}}]}}",
        quoted("a")
    );
    let over = format!(
        "router: {{epp: {{flags: {{ha-enable-leader-election: false}}, pluginsConfigFile: b, \
         pluginsCustomConfig: {{b: {}}}}}}}",
        quoted("b")
    );
    let alone = read(&[&base], &[]).unwrap();
    assert_eq!((alone.plugins[0].name(), alone.active_replicas), ("a", 1));
    let layered = read(&[&base, &over], &[]).unwrap();
    assert_eq!((layered.plugins[0].name(), layered.active_replicas), ("b", 2));
    assert_eq!(
        (layered.scrape_period.micros(), layered.priorities.of("gold")),
        (1_000_000, Some(7))
    );

    let older = read(&["inferenceExtension: {flags: [{name: v, value: 1}]}"], &[]).unwrap();
    assert!(older.plugins.len() == 3 && older.warnings[0].contains("llm-d's default runs"));
}

#[test]
fn only_the_pools_own_objectives_give_priorities() {
    let objectives = [
        objective("gold", "priority: 9, poolRef: {name: chat}"),
        objective("silver", "priority: 5, poolRefs: [{name: code}, {name: chat}]"),
        objective("tin", "priority: -4, poolSelector: {matchLabels: {team: a}}"),
        objective("other", "priority: 1, poolRef: {name: code}"),
    ]
    .join("\n---\n");
    let priorities =
        |spec: RouterSpec| ["gold", "silver", "tin", "other"].map(|it| spec.priorities.of(it));
    let spec = with_manifests(&[POOL, &objectives], &[]).unwrap();
    assert!(spec.warnings[0].contains("`other`: has no effect"));
    assert_eq!(priorities(spec), [9, 5, -4, 0].map(Some));
    assert_eq!(priorities(with_manifests(&[POOL], &[]).unwrap()), [None; 4]);
    let poolless = with_manifests(&[&objectives], &["--endpoint-selector=app=vllm"]).unwrap();
    assert_eq!(priorities(poolless), [Some(0); 4]);

    assert_refused(with_manifests(&[&objectives], &[]), &["`other`", "--pool-name=NAME"]);
    let code = POOL.replace("chat", "code");
    assert_refused(with_manifests(&[POOL, &code], &[]), &["one pool", "--pool-name=NAME"]);
    let spec = with_manifests(&[POOL, &code, &objectives], &["--pool-name=code"]).unwrap();
    assert_eq!(priorities(spec), [0, 5, -4, 1].map(Some));
    assert_refused(with_manifests(&[POOL], &["--pool-name=code"]), &["is not the pool"]);
}

#[test]
fn a_slip_in_a_manifest_draws_a_warning() {
    let warnings = |text: &str| with_manifests(&[text], &[]).unwrap().warnings.concat();
    assert!(warnings("kind: Service").contains("1.yaml: holds nothing that a router reads"));
    assert!(warnings("{apiVersion: llm-d.ai/v1, kind: Objective}").contains("is not modelled"));
    assert!(warnings(&objective("a", "prio: 1, poolRef: {name: p}")).contains("spec.prio: is not"));
}

#[test]
fn a_rewrite_that_names_the_model_wins_over_one_for_all() {
    let rewrite = "{kind: InferenceModelRewrite, spec: {poolRef: {name: chat}, rules: [{targets: \
                   [{modelRewrite: any}]}, {matches: [{model: {value: m}}], targets: \
                   [{modelRewrite: a, weight: 9}, {modelRewrite: b, weight: 0}]}]}}";
    let spec = with_manifests(&[rewrite], &[]).unwrap();
    let targets = ["m", "x"].map(|model| format!("{:?}", spec.rewrites.of(model).unwrap().targets));
    assert_eq!(targets, [r#"[("a", 9)]"#, r#"[("any", 1)]"#]);
    let mixed = rewrite.replace(", weight: 0", "");
    assert_refused(with_manifests(&[&mixed], &[]), &["spec.rules[1].targets", "all or none"]);
}
