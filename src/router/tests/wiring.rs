//! What is injected, and what is refused.

use super::*;
use crate::plugins::registry;

#[test]
fn a_bad_configuration_is_refused_with_its_place() {
    let profile = |plugins| {
        let declared = "plugins: [{type: queue-scorer}, {type: max-score-picker}]";
        format!("{declared}\nschedulingProfiles: [{{name: p, plugins: [{plugins}]}}]")
    };
    let plugin =
        |kind, parameters| format!("plugins: [{{type: {kind}, parameters: {{{parameters}}}}}]");
    let flow = |keys| {
        format!(
            "featureGates: [flowControl]\nplugins: [{{type: queue-scorer}}]\nflowControl: {keys}"
        )
    };
    let cases = [
        (plugin("oracle-scorer", ""), "plugins[0].type: `oracle-scorer` is not a known"),
        (plugin("latency-scorer", ""), "`latency-scorer` cannot be simulated: it depends on"),
        (plugin("token-load-scorer", "a: 1"), "plugins[0].parameters.a"),
        (
            plugin("prefix-cache-scorer", "prefixMatchInfoProducerName: x"),
            "ProducerName: no plugin is named `x`",
        ),
        (
            plugin("prefix-cache-affinity-filter", "ttftSource: latencyPredictor"),
            "cannot be simulated",
        ),
        (
            plugin("utilization-detector", "kvCacheUtilThreshold: .nan"),
            "kvCacheUtilThreshold: is NaN",
        ),
        (
            plugin("max-saturation-detector", "detectors: [max-saturation-detector]"),
            "part of a loop",
        ),
        (plugin("disagg-profile-handler", ""), "no profile is named `decode`"),
        (
            plugin("disagg-profile-handler", "profiles: {}, decodeProfile: d"),
            "mixed with their flat",
        ),
        (
            plugin("core-metrics-extractor", "engineConfigs: [{customMetrics: [a]}]"),
            "customMetrics",
        ),
        ("schedulingProfiles: [{name: a}, {name: b}]".into(), "there are 2, and no handler"),
        (
            "plugins: [{type: single-profile-handler}, {type: data-parallel-profile-handler}]"
                .into(),
            "plugins[1]: is a second profile handler",
        ),
        (profile("{pluginRef: nobody}"), "plugins[0]: no plugin is named `nobody`"),
        (profile("{pluginRef: queue-scorer, weight: .nan}"), "the weight is NaN"),
        (profile("{pluginRef: max-score-picker}, {pluginRef: max-score-picker}"), "second picker"),
        (flow("{saturationDetector: {pluginRef: queue-scorer}}"), "is not a saturation detector"),
        (
            flow("{defaultPriorityBand: {fairnessPolicyRef: queue-scorer}}"),
            "is not a fairness policy",
        ),
    ];
    for (body, expected) in cases {
        let error = config(&body).err().expect(&body).to_string();
        assert!(error.starts_with("router.yaml: ") && error.contains(expected), "{error}");
    }
}

#[test]
fn an_alpha_plugin_needs_its_flag_if_the_flags_are_known() {
    let body = "plugins: [{type: topology-affinity-scorer}]";
    let warnings =
        |flag| config_with(body, |spec| spec.allow_experimental = flag).map(|it| it.warnings.len());
    assert_eq!((warnings(Some(true)), warnings(None)), (Ok(0), Ok(1)));
    assert!(
        warnings(Some(false)).unwrap_err().to_string().contains("--allow-experimental-plugins")
    );
}

#[test]
fn only_the_producers_that_are_read_run() {
    let running = |plugins: &str| {
        let config = config(&format!("plugins: [{plugins}]")).unwrap();
        let discounts = config.ledgers.iter().filter(|rule| rule.prefix.is_some()).count();
        (config.prefix_producers.len(), config.reads.kv_events, config.ledgers.len(), discounts)
    };
    let precise = "{type: precise-prefix-cache-producer}";
    assert_eq!(running("{type: active-request-scorer}"), (0, false, 0, 0));
    assert_eq!(running("{type: token-load-scorer}"), (0, false, 1, 0));
    assert_eq!(running("{type: token-load-scorer}, {type: prefix-cache-scorer}"), (1, false, 1, 1));
    assert_eq!(running(&format!("{precise}, {{type: prefix-cache-scorer}}")), (1, false, 0, 0));
    assert_eq!(
        running(&format!("{precise}, {{type: precise-prefix-cache-scorer}}")),
        (1, true, 0, 0)
    );
}

#[test]
fn the_manual_lists_every_simulated_type() {
    let manual = [
        include_str!("../../../docs/reference/router-plugins.md"),
        include_str!("../../../docs/reference/flow-control.md"),
    ]
    .concat();
    let is_listed =
        |kind: &str| manual.contains(&format!("`{}`", kind.trim_start_matches("multicluster-")));
    assert_eq!(registry::simulated().filter(|kind| !is_listed(kind)).collect::<Vec<_>>(), [""; 0]);
}
