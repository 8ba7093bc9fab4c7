//! Specs that are made of other files.

use fleetwarp_base::testing::{assert_refused, folder_with, third_party};
use fleetwarp_formats::workload::{Document, ServeGen};
use fleetwarp_formats::{Catalog, Source};
use fleetwarp_workload::spec::TokenShape;

use super::*;

/// What a user gets who saves the printed spec and runs it.
fn reread(document: &Document) -> WorkloadSpec {
    parse("printed.yaml", &document.to_yaml()).unwrap()
}

fn benchmark(stages: &str, more: &str) -> String {
    format!(
        "inference_perf: {{stages: [{stages}], shared_prefix: {{num_unique_system_prompts: 2,
         num_users_per_system_prompt: 2, system_prompt_len: 9, question_len: 5, output_len: 3, {more}}}}}"
    )
}

fn compose(specs: &[&str]) -> Result<Document, InputError> {
    Document::compose(
        specs.iter().map(|text| Document::parse("w.yaml", &spelled(text)).unwrap()).collect(),
    )
}

fn rates(spec: &WorkloadSpec) -> Vec<f64> {
    spec.clients
        .iter()
        .map(|client| (1e9 / client.gaps().unwrap().mean_us()).round() / 1e3)
        .collect()
}

#[test]
fn one_stage_has_an_exact_count_and_several_have_their_rates() {
    let one = benchmark("{rate: 0.7, duration: 10}", "");
    let exact = sent(&one);
    assert_eq!(
        [0, 1, 2, 3].map(|of| exact.iter().filter(|it| it.client == of).count()),
        [2, 2, 2, 1]
    );
    assert!(exact.iter().all(|it| it.prompt.tokens() == 14 && it.arrival.as_secs_f64() < 10.0));
    assert!(
        exact == sent_by(reread(&Document::of_inference_perf("w.yaml", &spelled(&one)).unwrap()))
    );

    let spec = parsed(&benchmark("{rate: 8, duration: 10}, {rate: 20, duration: 5}", ""));
    assert_eq!(rates(&spec), [2.0, 2.0, 2.0, 2.0, 5.0, 5.0, 5.0, 5.0]);
    let labels = &spec.clients[6].labels;
    assert_eq!((&*labels.id, &*labels.tenant_id), ("stage-1-prompt-1-user-0", "prompt-1"));
    assert!(sent_by(spec).iter().all(|it| (it.client < 4) == (it.arrival.as_secs_f64() < 10.0)));
}

#[test]
fn a_chat_benchmark_gives_each_user_one_session() {
    let sent = sent(&benchmark("{rate: 2, duration: 5}", "enable_multi_turn_chat: true"));
    let rounds: u64 = sent.iter().map(|first| first.session().unwrap().requests()).sum();
    assert_eq!((sent.len(), rounds), (4, 10));
}

#[test]
fn native_lengths_keep_their_means() {
    for (lengths, mean) in [
        ("70", 70.0),
        ("{mean: 90, std_dev: 9}", 90.0),
        ("{type: lognormal, mean: 150, std_dev: 60, max: 9999}", 150.0),
        ("{type: uniform, min: 100, max: 5000}", 2_550.0),
        ("{type: poisson, mean: 40}", 40.0),
        ("{type: skew_normal, mean: 200, std_dev: 80, skew: 2.5}", 259.3),
    ] {
        let config = format!(
            "{{load: {{stages: [{{rate: 500, duration: 10}}]}},
             data: {{type: shared_prefix, shared_prefix: {{num_groups: 3, output_len: {lengths}}}}}}}"
        );
        let sent = sent_by(reread(&Document::of_inference_perf("c.yml", &config).unwrap()));
        let found = sent.iter().map(|it| f64::from(it.output_tokens)).sum::<f64>() / 5e3;
        assert!(sent.len() == 5_000 && (found / mean - 1.0).abs() < 0.02, "{lengths}: {found}");
    }
}

#[test]
fn a_native_benchmark_sends_each_of_its_questions_again_in_every_stage() {
    let config = "{load: {stages: [{rate: 12, duration: 1}, {rate: 6, duration: 1}]},
        data: {type: shared_prefix, shared_prefix: {num_groups: 2, num_prompts_per_group: 3,
          question_len: {mean: 300, std_dev: 90}}}}";
    let sent = sent_by(reread(&Document::of_inference_perf("c.yml", config).unwrap()));
    let mut times = std::collections::HashMap::<_, u32>::new();
    sent.iter().for_each(|request| *times.entry(&request.prompt).or_default() += 1);
    assert_eq!(Vec::from_iter(times.values()), [&3; 6]);
    assert!(times.keys().all(|prompt| prompt.named.len() == 2 && prompt.anonymous_tokens == 0));
}

#[test]
fn native_concurrent_stages_become_phases() {
    let config =
        "{load: {type: concurrent, stages: [{num_requests: 9, concurrency_level: 2}], sweep: {}},
        data: {type: random, input_distribution: {}, output_distribution: {}}}";
    let spec = Document::of_inference_perf("c.yml", config).unwrap().validate().unwrap();
    assert_eq!((spec.phases[0].requests, spec.phases[0].concurrency), (9, Some(2)));
    assert_eq!(spec.warnings, ["c.yml: load.sweep: is not carried over"]);
    let data_set = Document::of_inference_perf("c.yml", &config.replace("random", "shareGPT"));
    assert_refused(data_set, &["c.yml: data.type: `shareGPT`"]);
    assert_refused(parse("c.yml", config), &["convert inference-perf"]);
}

#[test]
fn composing_keeps_every_rate_limit_and_target() {
    let first = "seed: 3, aggregate_rate: 8, num_requests: 5, horizon: 9, goodput_slo_targets: {default: {ttft_ms: 1}},
        clients: [{@, rate_fraction: 30, arrival: {process: poisson}}],
        cohorts: [{@, population: 2, rate_fraction: 10, arrival: {process: poisson}}]";
    let second = "aggregate_rate: 5, num_requests: 6, clients: [{@, rate_fraction: 1, arrival: {process: poisson}}]";
    let joined = compose(&[first, second]).unwrap();
    let spec = reread(&joined);
    assert_eq!(rates(&spec), [6.0, 5.0, 1.0, 1.0]);
    assert_eq!((spec.seed, spec.num_requests, spec.horizon), (3, Some(11), None));
    assert_eq!(spec.targets.0["default"].ttft_ms, 1.0);
    assert!(joined.to_yaml().contains("aggregate_rate: 13"));
    assert!(joined.validate().unwrap().warnings[1].starts_with("`horizon` is left out"));

    let window = |start| {
        format!(
            "{{@, rate_fraction: 1, arrival: {{process: poisson}}, lifecycle: {{windows: [{{start_us: {start}, end_us: {start}5}}]}}}}"
        )
    };
    let bursts = format!("aggregate_rate: 40, clients: [{}, {}]", window(1), window(20));
    assert_eq!(rates(&reread(&compose(&[&bursts, second]).unwrap())), [40.0, 40.0, 5.0]);
    let other_target = first.replace("ttft_ms: 1", "ttft_ms: 2");
    assert_refused(compose(&[first, &other_target]), &["goodput_slo_targets: differ"]);
}

#[test]
fn a_printed_preset_runs_as_the_preset_does() {
    let preset = Catalog::open(None).unwrap().preset("chatbot").unwrap();
    let spec =
        reread(&Document::of_preset("chatbot", &preset, (10.0, Default::default()), 7).unwrap());
    assert_eq!((rates(&spec), spec.num_requests), (vec![10.0], Some(7)));
    assert_eq!(
        spec.clients[0].lengths.input.shape,
        TokenShape::Gaussian { mean: 256.0, std_dev: 100.0 }
    );
}

#[test]
fn servegen_data_is_averaged_over_the_days_that_it_is_active() {
    let rows = |day: u32, rate| {
        (0..3)
            .map(|slot| format!("{},{rate},1,Weibull,2,0.5\n", day * 86_400 + 28_800 + slot * 600))
            .collect::<String>()
    };
    let rates = rows(0, 2) + &rows(1, 0) + &rows(2, 4);
    let lengths =
        r#"{"21600": {"input_tokens": "{10: 0.5, 1000: 0.5}", "output_tokens": "{7: 1.0}"}}"#;
    let folder = folder_with(&[("chunk-1-trace.csv", &rates), ("chunk-1-dataset.json", lengths)]);
    let spec = parsed(&format!(
        "servegen_data: {{path: '{}', window_duration_secs: 100}}",
        folder.path().display()
    ));
    let TokenShape::Lognormal { mu, sigma } = spec.clients[0].lengths.input.shape else { panic!() };
    assert!((mu.exp() - 100.0).abs() < 1e-9 && (sigma.exp() - 10.0).abs() < 1e-9);
    assert_eq!(spec.clients[0].labels.id, "morning-critical-0");
    let sent = sent_by(spec);
    assert!(
        sent.len() == 300
            && sent.iter().all(|it| (280.0..380.0).contains(&it.arrival.as_secs_f64()))
    );

    let data = ServeGen { folder: folder.path().into(), window_s: 1, drain_s: 1, period: None };
    let clean = data.document().unwrap().to_yaml();
    let saved = format!("sep=;\r\n{}", rates.replace(',', ";").replace('.', ","));
    std::fs::write(folder.path().join("chunk-1-trace.csv"), saved).unwrap();
    assert_eq!(data.document().unwrap().to_yaml(), clean);

    std::fs::write(folder.path().join("chunk-1-trace.csv"), "0,0,0,,0,0\n600,1\n").unwrap();
    assert_refused(data.document(), &["chunk-1-trace.csv: line 2"]);
}

#[test]
#[ignore = "reads ../shared/data"]
fn servegens_reasoning_data_gives_the_cohorts_that_blis_prints() {
    let figures = |yaml: &str| {
        let spec: serde_json::Value = serde_yaml::from_str(yaml).unwrap();
        let paths = [
            "/spike/trace_rate",
            "/input_distribution/params/mu",
            "/output_distribution/params/sigma",
        ];
        let figure = |cohort: &serde_json::Value| {
            paths.map(|path| (cohort.pointer(path).unwrap().as_f64().unwrap() * 1e6).round() as u64)
        };
        let mut figures: Vec<_> = spec["cohorts"].as_array().unwrap().iter().map(figure).collect();
        figures.sort_unstable();
        figures
    };
    let data = ServeGen {
        folder: third_party("traces/servegen/reason-deepseek-r1"),
        window_s: 600,
        drain_s: 180,
        period: None,
    };
    let recorded =
        Source::read(&third_party("blis/workloads/outputs/convert-servegen-reason.yaml")).unwrap();
    assert_eq!(figures(&data.document().unwrap().to_yaml()), figures(&recorded.text));
}

/// BLIS draws other random numbers, so its totals must look like those of one more seed.
#[test]
#[ignore = "reads ../shared/data"]
fn bliss_example_specs_send_what_they_do_there() {
    for (name, recorded) in [
        ("servegen-language", [500, 214_589, 116_241]),
        ("prefix-affinity-demo", [200, 68_467, 30_706]),
        ("inference-perf-shared-prefix", [16_733, 9_152_951, 4_149_784]),
        ("regression_workload_cache_warmup", [5_000, 3_124_074, 392_644]),
        ("regression_workload_load_spikes", [5_000, 3_092_646, 407_865]),
        ("mixed-slo-workload", [500, 128_000, 64_000]),
        ("bursts-workload", [580, 148_480, 18_560]),
        ("multiturn-chat-demo", [1_000, 511_686, 64_643]),
        ("multiturn-sessions", [480, 353_023, 30_904]),
        ("regression_workload_multiturn", [1_527, 4_833_117, 20_788]),
    ] {
        let source =
            Source::read(&third_party(&format!("blis/workloads/specs/{name}.yaml"))).unwrap();
        let mut spec = parse(name, &source.text).unwrap();
        if name.contains("multiturn") {
            // BLIS sends more rounds than these ask for.
            spec.num_requests = Some(recorded[0]);
        }
        let totals = |seed| {
            let sent = sent_by(WorkloadSpec { seed, ..spec.clone() });
            let lengths = lengths(&sent.iter().flat_map(sessions::rounds).collect::<Vec<_>>());
            let sum =
                |of: fn(&(u32, u32)) -> u32| lengths.iter().map(of).map(f64::from).sum::<f64>();
            [sum(|_| 1), sum(|it| it.0), sum(|it| it.1)]
        };
        let runs: Vec<_> = (0..30).map(totals).collect();
        for (index, recorded) in recorded.into_iter().enumerate() {
            let mean = runs.iter().map(|run| run[index]).sum::<f64>() / 30.0;
            let variance = runs.iter().map(|run| (run[index] - mean).powi(2)).sum::<f64>() / 29.0;
            let gap = (recorded as f64 - mean).abs();
            assert!(
                gap <= 3.0 * variance.sqrt(),
                "{name}: {recorded} is {gap} from the mean, variance {variance}"
            );
        }
    }
}
