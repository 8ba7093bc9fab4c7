use fleetwarp_base::testing::as_flags;
use fleetwarp_warp::{SimDuration, SimTime};
use fleetwarp_workload::spec::*;

use super::*;
use crate::catalog::Lengths as Usual;

const SPEC: &str = "
version: '2'
aggregate_rate: 8
clients:
  - &first
    id: a
    rate_fraction: 3
    arrival: {process: poisson}
    input_distribution: {type: constant, params: {value: 100}}
    output_distribution: {type: exponential, params: {mean: 60}}
  - {<<: *first, id: b, rate_fraction: 1}
";
const CONSTANT: &str = "{type: constant, params: {value: 100}}";
const BASE: Usual = Usual { mean: 512, stdev: 256, min: 1, max: MAX_TOKENS };
const UNTYPED: LengthOptions = LengthOptions { mean: None, stdev: None, min: None, max: None };
const FLAGS: OneClient = OneClient {
    rate: 4.0,
    spacing: Spacing::Poisson,
    users: None,
    prefix_tokens: 9,
    prompt: (UNTYPED, BASE),
    output: (UNTYPED, BASE),
};

fn edited(from: &str, to: &str) -> Result<WorkloadSpec, fleetwarp_base::InputError> {
    assert!(SPEC.contains(from));
    parse("w.yaml", &SPEC.replace(from, to))
}

fn with_client_keys(keys: &str) -> WorkloadSpec {
    edited("id: a", &keys.replace(", ", "\n    ")).unwrap()
}

fn gaps(arrival: &str) -> Gaps {
    edited("{process: poisson}", arrival).unwrap().clients[1].gaps().unwrap()
}

fn input(distribution: &str) -> TokenDistribution {
    edited(CONSTANT, distribution).unwrap().clients[0].lengths.input.clone()
}

#[test]
fn weights_share_the_rate() {
    let spec = parse("w.yaml", SPEC).unwrap();
    let rates: Vec<_> =
        spec.clients.iter().map(|client| 1e6 / client.gaps().unwrap().mean_us()).collect();
    assert_eq!(rates, [6.0, 2.0]);
    assert_eq!((spec.seed, spec.num_requests, spec.horizon), (0, None, None));
    assert!(spec.warnings.is_empty());
}

#[test]
fn scalars_may_be_spelled_as_blis_allows() {
    let top = "version: 2\nseed: -1\nnum_requests: 1e6\nhorizon: 5_000\ncohorts: []";
    let spec = edited("version: '2'", top).unwrap();
    assert_eq!((spec.seed, spec.num_requests), (u64::MAX, Some(1_000_000)));
    assert_eq!(spec.horizon, Some(SimTime::from_micros(5000)));
    let keys = "id: 7, tenant_id: t, model: m, timeout: 9, concurrency: 0, streaming: true";
    let client = with_client_keys(keys).clients.remove(0);
    let Client { id, tenant_id, model, .. } = client.labels;
    assert_eq!([id, tenant_id, model], ["7", "t", "m"]);
    assert_eq!(client.timeout, Some(SimDuration::from_micros(9)));
}

#[test]
fn version_1_classes_are_renamed() {
    let text = SPEC.replace("'2'", "'1'").replace("id: a", "slo_class: realtime");
    let spec = parse("w.yaml", &text).unwrap();
    assert_eq!(spec.clients[0].labels.slo_class, "critical");
    assert!(spec.warnings[0].starts_with("w.yaml: clients[0].slo_class: `realtime`"));
}

#[test]
fn a_groups_first_client_fixes_its_prefix() {
    let text = SPEC.replace("id: a", "prefix_group: g").replace("id: b", "prefix_length: 70");
    let spec = parse("w.yaml", &text).unwrap();
    assert!(spec.clients.iter().all(|c| c.prefix == Some(Prefix { group: 0, tokens: 50 })));
    assert!(spec.warnings[0].contains("clients[1].prefix_length: has no effect"));
}

#[test]
fn cv_sets_the_shape_and_keeps_the_rate() {
    assert_eq!(gaps("{process: gamma, cv: 2}"), Gaps::Gamma { shape: 0.25, scale_us: 2e6 });
    assert_eq!(
        gaps("{process: gamma, cv: 16}"),
        Gaps::Gamma { shape: 1.0 / 256.0, scale_us: 128e6 }
    );
    let given = gaps("{process: weibull, cv: 9, shape: 2, scale: 7}");
    assert_eq!(given, Gaps::Weibull { shape: 2.0, scale_us: 7.0 });
    for cv in [0.01, 0.5, 1.0, 10.4] {
        let solved = gaps(&format!("{{process: weibull, cv: {cv}}}"));
        let Gaps::Weibull { shape, scale_us } = solved else { panic!("{solved:?}") };
        let second_moment = scale_us * scale_us * libm::tgamma(1.0 + 2.0 / shape);
        assert!((solved.mean_us() - 5e5).abs() < 1e-3);
        assert!(((second_moment / 25e10 - 1.0).sqrt() - cv).abs() < 1e-6);
    }
}

#[test]
fn bounds_follow_blis() {
    for (distribution, bounds) in [
        ("{type: gaussian, params: {mean: 5, std_dev: 1, min: 0, max: 0}}", (0, 0)),
        ("{type: gaussian, params: {mean: 5, std_dev: 1, min: 0, max: 1e12}}", (1, MAX_TOKENS)),
        ("{type: lognormal, params: {mu: 5, sigma: 1, min: 3, max: 0}}", (3, MAX_TOKENS)),
        ("{type: exponential, params: {mean: 5, max: 8}}", (1, 8)),
    ] {
        let TokenDistribution { min, max, .. } = input(distribution);
        assert_eq!((min, max), bounds, "{distribution}");
    }
}

#[test]
fn an_empirical_table_ascends_by_number() {
    let table = input("{type: empirical, params: {'100': 3, 20: 1, 5: 0}}").shape;
    assert_eq!(table, TokenShape::Empirical(vec![(20, 0.25), (100, 1.0)]));
}

#[test]
fn keys_without_effect_get_a_warning() {
    for (from, to, place) in [
        ("mean: 60", "mean: 60, maximum: 9", "output_distribution.params.maximum"),
        ("type: constant", "type: constant, file: x", "input_distribution.file"),
        ("poisson", "poisson, cv: 2", "arrival"),
        ("poisson", "gamma, shape: 2", "arrival"),
        ("id: a", "prefix_length: 9", "prefix_length"),
    ] {
        let warnings = edited(from, to).unwrap().warnings;
        assert!(warnings[0].starts_with(&format!("w.yaml: clients[0].{place}: ")), "{warnings:?}");
    }
}

#[test]
fn errors_name_the_key() {
    for (from, to, expected) in [
        ("'2'", "'3'", "version: `3` is not a known version"),
        ("version: '2'", "rate: 1", "rate: unknown field"),
        ("version: '2'", "category: chat", "category: `chat` is not a category"),
        ("version: '2'", "horizon: -1", "horizon: `-1` is not a whole number"),
        ("version: '2'", "cohorts: [{id: x}]", "cohorts[0].population: is missing"),
        ("version: '2'", "replay: {concurrency: 1}", "replay: describes recorded traffic"),
        ("version: '2'", "inference_perf: {stages: []}", "has more than one of `clients`"),
        ("version: '2'", "phases: [{name: p, num_requests: 1}]", "phases[0]: has no client"),
        ("version: '2'", "goodput_slo_targets: {batch: {e2e_ms: -1}}", "e2e_ms: -1 is negative"),
        ("version: '2'", "rate_curve: {points: [{at: 5, factor: 1}]}", "`5` is not a duration"),
        ("version: '2'", "rate_curve: {points: [{at: 5s, factor: 0}]}", "is never above 0"),
        ("version: '2'", "rate_curve: {points: [{at: 0, factor: 1}], repeat: true}", "has no time"),
        ("id: b", "concurrency: 4", "clients[1].rate_fraction: cannot be combined"),
        ("id: b", "rate: 4", "clients[1].rate: replaces `rate_fraction`"),
        ("id: b", "population: 4", "clients[1].population: is a key of cohorts"),
        ("id: b", "phase: p", "clients[1].phase: `p` is not a phase"),
        ("id: b", "lifecycle: {windows: [{start_us: 5, end_us: 5}]}", "end_us: 5 is not after"),
        ("id: b", "reasoning: {multi_turn: {max_rounds: 0}}", "max_rounds: 0.0 is out of range"),
        ("id: b", "colour: red", "clients[1].colour: unknown field"),
        ("id: b", "slo_class: batch", "clients[0].slo_class: is missing"),
        ("id: a", "slo_class: realtime", "clients[0].slo_class: `realtime` is not an SLO class"),
        ("id: a", "prefix_length: 5000000000", "clients[0].prefix_length: 5000000000.0 is out"),
        ("rate: 8", "rate: .nan", "aggregate_rate: `.nan` is not a finite number"),
        ("rate: 8", "rate: 0", "aggregate_rate: 0.0 is out of range"),
        ("fraction: 1", "fraction: -1", "clients[1].rate_fraction: -1.0 is out of range"),
        ("poisson", "bursty", "clients[0].arrival.process: unknown variant `bursty`"),
        ("poisson", "weibull, cv: 11", "clients[0].arrival.cv: 11.0 is out of range"),
        ("value: 100", "value: 5e9", "input_distribution.params.value: 5000000000.0 is out"),
        ("mean: 60", "mu: 60", "output_distribution.params.mean: is missing"),
        ("mean: 60", "mean: 6, min: 9, max: 8", "params.min: 9 is above `max`"),
        ("type: constant", "type: empirical", "params.value: is not a token count"),
    ] {
        let message = edited(from, to).unwrap_err().to_string();
        assert!(message.starts_with("w.yaml: ") && message.contains(expected), "{message}");
    }
}

#[test]
fn flags_make_one_steady_client() {
    let mut spec = FLAGS.spec().unwrap();
    let [client] = spec.clients.as_slice() else { panic!("{spec:?}") };
    assert_eq!(client.gaps(), Some(Gaps::Exponential { mean_us: 250_000.0 }));
    assert_eq!(client.prefix, Some(Prefix { group: 0, tokens: 9 }));
    assert_eq!(client.timeout, Some(SimDuration::from_micros(300_000_000)));
    spec.set_timeout(None);
    assert_eq!(spec.clients[0].timeout, None);
}

#[test]
fn flag_errors_name_the_flag() {
    for (flags, flag) in [
        (OneClient { rate: f64::NAN, ..FLAGS }, "--rate: "),
        (OneClient { prefix_tokens: u32::MAX, ..FLAGS }, "--prefix-tokens: "),
        (
            OneClient {
                prompt: (LengthOptions { min: Some(2), max: Some(1), ..UNTYPED }, BASE),
                ..FLAGS
            },
            "--prompt-tokens-min: ",
        ),
        (
            OneClient { output: (LengthOptions { max: Some(0), ..UNTYPED }, BASE), ..FLAGS },
            "--output-tokens-max: ",
        ),
    ] {
        let message = as_flags(&flags.spec().unwrap_err().to_string());
        assert!(message.starts_with(flag), "{message}");
    }
}

#[test]
fn only_long_replies_lengthen_a_timeout_and_only_one_that_is_not_stated() {
    for (replies, stated, seconds) in [
        ("constant, params: {value: 3000}", "", 300),
        ("exponential, params: {mean: 512}", "", 300),
        ("constant, params: {value: 14000}", "", 1_400),
        ("exponential, params: {mean: 10000}", "", 4_605),
        ("gaussian, params: {mean: 8000, std_dev: 2000, min: 1, max: 9000}", "", 900),
        ("constant, params: {value: 14000}", "timeout: 5000000,", 5),
    ] {
        let text = format!(
            "clients: [{{concurrency: 1, {stated} output_distribution: {{type: {replies}}}, \
             input_distribution: {{type: constant, params: {{value: 9}}}}}}]"
        );
        let timeout = parse("w.yaml", &text).unwrap().clients[0].timeout;
        assert_eq!(timeout.unwrap().micros() / 1_000_000, seconds, "{replies}");
    }
}
