use proptest::prelude::*;

use super::*;
use crate::spec::InputError;
use crate::spec::router::RouterSpec;
use crate::warp::SimTime;
use crate::warp::journal::Rollback;
use crate::workload::{ContentId, Prompt, Segment};

const CACHE: CacheInfo = CacheInfo { block_size: 16, blocks: 21 };

const EVERY_PLUGIN: &str = "
plugins:
  - {type: single-profile-handler}
  - {type: approx-prefix-cache-producer, name: coarse, parameters: {autoTune: false, blockSize: 128}}
  - {type: inflight-load-producer, name: counts, parameters: {outputRatio: 2}}
  - {type: prefix-cache-scorer}
  - {type: prefix-cache-scorer, name: long, parameters: {prefixMatchInfoProducerName: coarse, matchLengthWeight: 0.5}}
  - {type: active-request-scorer, parameters: {inFlightLoadProducerName: counts, idleThreshold: 1}}
  - {type: queue-scorer}
  - {type: kv-cache-utilization-scorer}
  - {type: max-score-picker, parameters: {maxNumOfEndpoints: 2}}
";

fn config(body: &str) -> Result<RouterConfig, InputError> {
    let text = format!("apiVersion: llm-d.ai/v1alpha1\nkind: EndpointPickerConfig\n{body}");
    RouterConfig::build(&RouterSpec::parse("router.yaml", &text)?)
}

fn router(body: &str, endpoints: u32) -> Router {
    Router::new(Arc::new(config(body).unwrap()), endpoints, CACHE, 1)
}

fn request(id: u64, prompt: Prompt) -> Request {
    Request::new(id, SimTime::ZERO, prompt, 1)
}

/// Prompts over few contents and lengths, so that they often share blocks.
pub fn prompts() -> impl Strategy<Value = Prompt> {
    let segment = (0..2u64, prop::sample::select(vec![1, 30, 64, 100, 200, 400]))
        .prop_map(|(content, tokens)| Segment { content: ContentId(content), tokens });
    (prop::collection::vec(segment, 0..3), prop::sample::select(vec![0, 0, 1, 150])).prop_map(
        |(named, anonymous_tokens): (Vec<Segment>, u32)| Prompt {
            anonymous_tokens: anonymous_tokens.max(named.is_empty().into()),
            named: named.into(),
        },
    )
}

/// Scores every endpoint with every scorer, on extremes computed afresh.
fn best_by_full_pass(router: &mut Router) -> Vec<u32> {
    router.endpoints.rollback(u64::MAX);
    router.endpoints.prepare();
    let total = |endpoint| {
        let load = (router.config.load_scorers.iter())
            .map(|(scorer, weight)| weight.points(scorer.score(&router.endpoints, endpoint)));
        let prefix = router.config.prefix_scorers.iter().map(|(scorer, weight, producer)| {
            let found = &router.matches[*producer];
            let held = found.holders.iter().find(|holder| holder.0 == endpoint);
            held.map_or(0, |&(_, blocks)| weight.points(scorer.score(found, blocks)))
        });
        load.chain(prefix).sum::<i32>()
    };
    let all = 0..router.endpoints.count() as u32;
    let best = all.clone().map(total).max();
    all.filter(|&endpoint| Some(total(endpoint)) == best).collect()
}

proptest! {
    #[test]
    fn the_incremental_ranking_equals_a_full_pass_and_every_change_can_be_undone(
        body in prop::sample::select(vec![EVERY_PLUGIN, "plugins: [{type: prefix-cache-scorer}]", ""]),
        endpoints in 1..40u32,
        events in prop::collection::vec((0..8u8, any::<u32>(), prompts()), 1..150),
    ) {
        let mut router = router(body, endpoints);
        let mut before = Vec::new();
        for (kind, draw, prompt) in events {
            before.push(format!("{router:?}"));
            let journal = &Journal::for_event(before.len() as u64, 0);
            let endpoint = draw % endpoints;
            match kind {
                0 => router.request_ended(journal, endpoint),
                1 | 2 => router.scraped(journal, endpoint, Load { waiting: draw >> 30, used_blocks: draw % 21 }),
                3 if draw % 4 == 0 => {
                    let stamp = before.len() - (draw as usize / 4) % before.len().min(10);
                    router.rollback(stamp as u64);
                    prop_assert_eq!(&format!("{router:?}"), &before[stamp - 1]);
                    before.truncate(stamp - 1);
                }
                _ => {
                    let request = request(draw.into(), prompt);
                    let best = router.best_endpoints(&request).to_vec();
                    prop_assert_eq!(&best, &best_by_full_pass(&mut router));
                    prop_assert!(best.contains(&router.route(journal, &request)));
                }
            }
        }
    }
}

#[test]
fn ties_are_broken_uniformly() {
    let (mut router, mut picks) = (router("", 4), [0; 4]);
    let prompt = Prompt { anonymous_tokens: 10, ..Prompt::default() };
    for id in 0..4_000 {
        picks[router.route(&Journal::off(), &request(id, prompt.clone())) as usize] += 1;
    }
    assert!(picks.iter().all(|count| (900..1_100).contains(count)), "{picks:?}");
}

#[test]
fn a_prompt_returns_to_its_endpoint_until_load_outweighs_it() {
    let body = "
plugins: [{type: prefix-cache-scorer}, {type: queue-scorer}]
schedulingProfiles: [{name: p, plugins: [{pluginRef: prefix-cache-scorer}, {pluginRef: queue-scorer, weight: 2}]}]";
    let (mut router, journal) = (router(body, 8), &Journal::off());
    let shared = Segment { content: ContentId(1), tokens: 256 };
    let prompt = Prompt { named: [shared].into(), anonymous_tokens: 10 };
    let home = router.route(journal, &request(0, prompt.clone()));
    assert!((1..20).all(|id| router.route(journal, &request(id, prompt.clone())) == home));
    router.scraped(journal, home, Load { waiting: 3, used_blocks: 0 });
    assert_ne!(router.route(journal, &request(20, prompt)), home);
}

#[test]
fn a_bad_configuration_is_refused_with_its_place() {
    let profile = |plugins| {
        let declared = "plugins: [{type: queue-scorer}, {type: max-score-picker}]";
        format!("{declared}\nschedulingProfiles: [{{name: p, plugins: [{plugins}]}}]")
    };
    let cases = [
        ("plugins: [{type: oracle-scorer}]".into(), "plugins[0].type: `oracle-scorer` is not"),
        ("plugins: [{type: queue-scorer}, {type: queue-scorer}]".into(), "plugins[1]: the name"),
        ("plugins: [{type: queue-scorer, parameters: {a: 1}}]".into(), "plugins[0].parameters.a"),
        (
            "plugins: [{type: prefix-cache-scorer, parameters: {prefixMatchInfoProducerName: x}}]"
                .into(),
            "no approx-prefix-cache-producer is named `x`",
        ),
        (profile("{pluginRef: nobody}"), "plugins[0]: no plugin is named `nobody`"),
        (profile("{pluginRef: queue-scorer, weight: .nan}"), "the weight is NaN"),
        (profile("{pluginRef: max-score-picker}, {pluginRef: max-score-picker}"), "second picker"),
    ];
    for (body, expected) in cases {
        let error = config(&body).err().expect(&body).to_string();
        assert!(error.starts_with("router.yaml: ") && error.contains(expected), "{error}");
    }
}

#[test]
#[ignore = "reads ../shared/data"]
fn scores_are_those_of_llm_ds_own_tests() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data/llm-d/scorer-cases.json");
    let file: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let mut checked = 0;
    for case in file["cases"].as_array().unwrap().iter().filter(|case| case["op"] == "score") {
        let body =
            format!("plugins: [{{type: {}, parameters: {}}}]", case["plugin"], case["parameters"]);
        let Ok(config) = config(&body) else { continue };
        let rows = case["endpoints"].as_array().unwrap();
        let mut endpoints = Endpoints::new(rows.len() as u32, CacheInfo { blocks: 1_001, ..CACHE });
        let number = |value: &serde_json::Value| value.as_f64().unwrap_or(0.0);
        for (endpoint, row) in (0..).zip(rows) {
            let used_blocks = (number(&row["kv_usage"]) * 1_000.0).round() as u32;
            let load = Load { waiting: number(&row["waiting"]) as u32, used_blocks };
            endpoints.set_load(&Journal::off(), endpoint, load);
            let requests = number(&row["inflight_requests"]) as i32;
            endpoints.in_flight.add(&Journal::off(), endpoint, requests);
        }
        endpoints.prepare();
        for (endpoint, row) in (0..).zip(rows) {
            let mut found = PrefixMatch::default();
            found.total_blocks = number(&row["match"]["total"]).max(1.0) as u32;
            found.block_size = number(&row["match"]["block_size"]) as u32;
            let score = match config.load_scorers.first() {
                Some((scorer, _)) => scorer.score(&endpoints, endpoint),
                None => {
                    config.prefix_scorers[0].0.score(&found, number(&row["match"]["blocks"]) as u32)
                }
            };
            let expected = number(&case["expected"][endpoint as usize]);
            assert!((score - expected).abs() < 1e-4, "{}: {score}", case["id"]);
        }
        checked += 1;
    }
    assert_eq!(checked, 14);
}
