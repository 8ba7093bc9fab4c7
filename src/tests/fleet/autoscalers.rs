//! ScaledObjects and HPAs, from their text to a rule or a message.

use fleetwarp_fleet::scaling::{Aggregate, MetricType, Rule, ScaledObject, Series};
use fleetwarp_warp::SimDuration;

use super::change_files::{ONE, RUNNING, SPLIT, assemble, check, scaled_object};
use crate::tests::fleet::change_files::Planned;

fn querying(query: &str) -> String {
    let metadata = serde_json::json!({"query": query, "threshold": "1", "serverAddress": "x"});
    let trigger = format!("{{type: prometheus, metadata: {metadata}}}");
    scaled_object("decode", "minReplicaCount: 1", &trigger)
}

/// An HPA for the decode pool, with one metric of this type.
pub fn hpa(keys: &str, kind: &str, metric: &str, target: &str) -> String {
    format!(
        "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {{name: scaler}}\n\
         spec: {{scaleTargetRef: {{kind: Deployment, name: decode}}, {keys}, metrics: [{{type: {kind}, \
         {}: {{metric: {{{metric}}}, target: {{{target}}}}}}}]}}",
        kind.to_lowercase()
    )
}

/// With the pools that its first trigger reads.
fn read(flags: &str, text: &str) -> (ScaledObject, Vec<u32>) {
    let run = assemble(flags, &[("--scaled-object", text)]).unwrap();
    let Rule::Hpa { object, sources, .. } = &run.plan().rules[0] else { panic!() };
    let reads = |series| object.triggers.iter().any(|it| it.query.series == series);
    assert_eq!(run.plan().reads_running, reads(Series::EngineRunning));
    assert!(run.fleet.reports.running || !run.plan().reads_running);
    (object.clone(), sources[0].clone())
}

#[test]
fn the_recipes_queries_are_recognised() {
    use Aggregate::{Avg, Max, Sum};
    let minute = SimDuration::from_micros(60_000_000);
    for (query, expected) in [
        (
            r#"sum(llm_d_epp_flow_control_queue_size{namespace="a",model_name="b/c}"}) or vector(0)"#,
            (Series::Queued, Some(Sum), 1.0),
        ),
        (
            "max(\n llm_d_epp_flow_control_pool_saturation{}\n)\n",
            (Series::Saturation, Some(Max), 1.0),
        ),
        (
            "(sum(llm_d_epp_inflight_tokens{name='x',}) or on() vector(0)) / 15928",
            (Series::InFlightTokens, Some(Sum), 15_928.0),
        ),
        (
            r#"sum(llm_d_epp_inflight_requests{namespace="${NAMESPACE}",producer_name="load"})"#,
            (Series::InFlightRequests, Some(Sum), 1.0),
        ),
        ("avg(vllm:num_requests_running / 2)", (Series::EngineRunning, Some(Avg), 2.0)),
        ("sum by (model_name) (vllm:kv_cache_usage_perc)", (Series::KvUsage, Some(Sum), 1.0)),
        ("max(vllm:kv_cache_usage_perc) by (namespace, model)", (Series::KvUsage, Some(Max), 1.0)),
        ("vllm:num_requests_waiting", (Series::EngineWaiting, None, 1.0)),
        (
            "sum(rate(vllm:num_incoming_requests_total[1m]) > bool 0)",
            (Series::HasTraffic { window: minute }, Some(Sum), 1.0),
        ),
    ] {
        let read = &read(SPLIT, &querying(query)).0.triggers[0].query;
        assert_eq!((read.series, read.aggregate, read.divisor), expected);
    }
}

#[test]
fn a_query_reads_every_pool_that_its_matchers_leave() {
    for (matchers, expected) in [
        ("", &[0, 1][..]),
        ("namespace='prefill-decode', model_name='decode'", &[0, 1]),
        ("pod=~'.*-prefill-.*'", &[0]),
        ("job='vllm-prefill'", &[0]),
        ("pod!~'.*prefill.*'", &[1]),
        ("pod=~'.*(prefill|decode).*'", &[0, 1]),
        ("pod=~'llama-.*'", &[1]),
    ] {
        let query = format!("sum(vllm:num_requests_waiting{{{matchers}}})");
        let flags = format!("{SPLIT} --served-model-name decode");
        assert_eq!(read(&flags, &querying(&query)).1, expected, "{matchers}");
    }
}

#[test]
fn a_series_that_the_release_does_not_export_is_refused() {
    let gauge = "name: vllm_gpu_cache_usage_perc";
    for text in [
        querying("avg(vllm:gpu_cache_usage_perc)"),
        hpa("maxReplicas: 4", "Pods", gauge, "type: AverageValue, averageValue: 1"),
    ] {
        let flags = |release| format!("{ONE} --set engine_version={release}");
        let remedy = "from 0.11 on, so it never scales; read `vllm:kv_cache_usage_perc`";
        check(&flags("0.11.0"), "--scaled-object", &[(&text, remedy)]);
        assert_eq!(read(&flags("0.10.2"), &text).0.triggers[0].query.series, Series::KvUsage);
    }
}

#[test]
fn a_query_must_match_the_fleets_model() {
    let said = |flags: &str, series: &str, matcher: &str| {
        let text = querying(&format!("sum({series}{{model_name{matcher}}})"));
        let run = assemble(&format!("{ONE} {flags}"), &[("--scaled-object", &text)]);
        run.map(|run| run.warnings.iter().any(|it| it.contains("is taken to be llama")))
    };
    let (engine, router) = ("vllm:num_requests_running", "llm_d_epp_request_running");
    for (flags, matcher) in [
        ("", "='meta-llama/Llama-3.1-8B-Instruct'"),
        ("", r"=~'other|meta-llama/Llama-3\\.1-.*'"),
        ("", "=~'.+'"),
        ("", "!='other'"),
        ("", "='${MODEL}'"),
        ("--served-model-name other", "='other'"),
        ("--served-model-name other", "!='llama-3.1-8b-instruct'"),
    ] {
        assert_eq!(said(flags, engine, matcher), Ok(false), "{matcher}");
    }
    assert_eq!(said("", router, "='Qwen/Qwen3-32B'"), Ok(true));
    for (series, matcher, expected) in [
        (engine, "='other'", "--served-model-name"),
        (engine, "=~'Qwen.*'", "--served-model-name"),
        (router, "='other',model_name='llama-8b'", "--served-model-name"),
        (engine, "!='llama-3.1-8b-instruct'", "remove the matcher"),
        (router, "!~'.*Llama.*'", "remove the matcher"),
    ] {
        assert!(said("", series, matcher).is_err_and(|it| it.contains(expected)), "{matcher}");
    }
}

#[test]
fn other_queries_are_refused() {
    for (query, expected) in [
        ("sum(rate(vllm:num_requests_running[1m]))", "beyond the PromQL"),
        ("sum(vllm:num_requests_running) + sum(vllm:num_requests_waiting)", "beyond the PromQL"),
        ("sum by (pod) (vllm:num_requests_running)", "beyond the PromQL"),
        ("sum(vllm:num_requests_running) / 0", "beyond the PromQL"),
        ("vllm:num_requests_running", "fails once two engines serve; put it under `sum`"),
        ("sum(up)", "`up` is not simulated; use one of llm_d_epp_flow_control_queue_size"),
        ("max(llm_d_epp_request_running)", "use `sum`"),
        ("sum(llm_d_epp_request_running{priority='1'})", "`priority` is taken to match all"),
        ("sum(llm_d_epp_flow_control_queue_size)", "flow control, which is off"),
    ] {
        check(SPLIT, "--scaled-object", &[(&querying(query), expected)]);
    }
}

#[test]
fn bad_scaled_objects_are_explained() {
    let decode = |keys: &str| scaled_object("decode", keys, RUNNING);
    check(
        SPLIT,
        "--scaled-object",
        &[
            ("autoscaler: {}", "no ScaledObject is here"),
            (&scaled_object("llama", "", RUNNING), "use one of prefill, decode"),
            (&[decode(""), decode("")].join("\n---\n"), "has a ScaledObject already"),
            (&decode("minReplicaCount: 9"), "pools[1].nodes: there is room for 8 replicas"),
            (&decode("minReplicaCount: 5, maxReplicaCount: 4"), "spec.minReplicaCount: is above"),
            (&decode("maxReplicas: 4"), "unknown field `maxReplicas`"),
            (&decode(""), "it may never wake"),
            (&decode("").replace("prometheus", "cron"), "triggers[0].type: `cron`"),
            (&decode("").replace("'16'", "'0'"), "metadata.threshold: is not above 0"),
            (&decode("").replace("'16'", "'1', ignoreNullValues: maybe"), "neither true nor false"),
        ],
    );
    check(SPLIT, "--policy-config", &[(&decode(""), "give it to --scaled-object")]);
    check(SPLIT, "--router-manifest", &[(&decode(""), "give the file to --scaled-object")]);
    let both = format!("{SPLIT} --model-autoscaler-interval-us 1000000");
    check(&both, "--scaled-object", &[(&decode(""), "together with BLIS's autoscaler")]);
}

#[test]
fn an_hpas_metrics_are_read_under_their_adapters_names() {
    let average = "type: AverageValue, averageValue: 800m";
    let prefillers = "name: vllm_num_requests_running, selector: {matchLabels: {role: prefill}}";
    for (kind, metric, target, expected) in [
        (
            "Pods",
            "name: 'prometheus.googleapis.com|vllm:kv_cache_usage_perc|gauge'",
            average,
            (Series::KvUsage, MetricType::Pods, 0.8, vec![1]),
        ),
        (
            "External",
            prefillers,
            average,
            (Series::EngineRunning, MetricType::AverageValue, 0.8, vec![0]),
        ),
        (
            "Object",
            "name: epp_running_requests",
            "type: Value, value: 2k",
            (Series::Running, MetricType::Value, 2_000.0, vec![0, 1]),
        ),
    ] {
        let (object, pools) = read(SPLIT, &hpa("maxReplicas: 6", kind, metric, target));
        let trigger = &object.triggers[0];
        assert_eq!((trigger.query.series, trigger.metric_type, trigger.threshold, pools), expected);
        assert_eq!((object.min_replicas, object.max_replicas), (1, 6));
    }
}

#[test]
fn bad_hpas_are_explained() {
    let (name, target) = ("name: epp_queue_size", "type: Value, value: 5");
    let external = |keys| hpa(keys, "External", name, target);
    let of = |kind, metric, target| hpa("maxReplicas: 4", kind, metric, target);
    check(
        SPLIT,
        "--scaled-object",
        &[
            (&external("minReplicas: 1"), "missing field `maxReplicas`"),
            (&external("minReplicas: 0, maxReplicas: 4"), "scale to zero with a ScaledObject"),
            (&external("minReplicas: 5, maxReplicas: 4"), "spec.minReplicas: is above"),
            (&of("Resource", name, target), "metrics[0].type: `Resource` metrics are not"),
            (&of("External", "name: wva_desired_replicas", target), "metric.name: `wva_desired"),
            (&of("External", name, "type: Value, averageValue: 5"), "target.value: is not a"),
            (&of("Pods", name, "type: AverageValue, averageValue: 5"), "use `External`"),
        ],
    );
    check(SPLIT, "--policy-config", &[(&external("maxReplicas: 4"), "give it to --scaled-object")]);
}

#[test]
#[ignore = "reads ../shared/data"]
fn published_autoscalers_are_read_with_their_facts() {
    let folder = std::path::Path::new("../shared/data/deployments");
    let mut table = csv::Reader::from_path(folder.join("expected-autoscalers.csv")).unwrap();
    let rows: Vec<csv::StringRecord> = table.records().map(Result::unwrap).collect();
    let files = rows.chunk_by(|one, other| one[0] == other[0]);
    assert_eq!(files.clone().count(), folder.join("autoscalers").read_dir().unwrap().count());
    for rows in files {
        let text = std::fs::read_to_string(folder.join(&rows[0][0])).unwrap();
        let (object, _) = read("--scenario llama-70b-4096-h100 --num-instances 1", &text);
        // The polling interval and the cooldown matter only to a pool that can go to zero.
        let sleeping = text.replace("minReplicaCount: 1", "minReplicaCount: 0");
        let sleep = read("--scenario llama-70b-4096-h100 --num-instances 1", &sleeping).0.sleep;
        let seconds = |time: Option<SimDuration>| {
            time.map_or(String::new(), |it| (it.micros() / 1_000_000).to_string())
        };
        assert_eq!(object.triggers.len(), rows.len());
        for (row, trigger) in rows.iter().zip(&object.triggers) {
            let query = trigger.query.to_string();
            let facts = [
                object.min_replicas.to_string(),
                object.max_replicas.to_string(),
                match trigger.metric_type {
                    MetricType::Pods => query.replace("sum(", "").replace(')', ""),
                    _ => query,
                },
                trigger.threshold.to_string(),
                seconds(sleep.map(|it| it.polling_interval)),
                seconds(sleep.map(|it| it.cooldown)),
                seconds(object.behavior.as_ref().map(|it| it.up.window)),
                seconds(object.behavior.as_ref().map(|it| it.down.window)),
            ];
            assert!(object.origin.contains(&row[1]), "{}", object.origin);
            assert_eq!(Vec::from_iter(row.iter().skip(3)), facts);
        }
    }
}
