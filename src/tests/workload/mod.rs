mod converters;
mod sessions;
mod timing;

use fleetwarp_base::InputError;
use fleetwarp_formats::workload::parse;
use fleetwarp_warp::SimTime;
use fleetwarp_workload::spec::WorkloadSpec;
use fleetwarp_workload::*;

const TOKENS: &str = "{type: gaussian, params: {mean: 256, std_dev: 64, min: 16, max: 1024}}";

/// `top` holds top-level keys, and each of `clients` an arrival process and further keys.
fn workload(top: &str, clients: &[(&str, &str)]) -> Result<Workload, InputError> {
    let client = |(process, keys): &(&str, &str)| {
        format!(
            "{{rate_fraction: 1, arrival: {{process: {process}}}, \
             input_distribution: {TOKENS}, output_distribution: {TOKENS}, {keys}}}"
        )
    };
    let clients = clients.iter().map(client).collect::<Vec<_>>().join(", ");
    Workload::generate(parse("w.yaml", &format!("{{{top}, clients: [{clients}]}}"))?)
}

fn requests(top: &str, clients: &[(&str, &str)]) -> Vec<Request> {
    workload(top, clients).unwrap().requests().unwrap().map(Result::unwrap).collect()
}

fn lengths(requests: &[Request]) -> Vec<(u32, u32)> {
    requests.iter().map(|request| (request.prompt.tokens(), request.output_tokens)).collect()
}

#[test]
fn ties_go_in_client_order_and_the_horizon_is_excluded() {
    let sent = requests("aggregate_rate: 6, horizon: 1000000", &[("constant", ""); 2]);
    let sent: Vec<_> = sent.iter().map(|r| (r.id, r.arrival.micros(), r.client)).collect();
    assert_eq!(sent, [(0, 333_333, 0), (1, 333_333, 1), (2, 666_667, 0), (3, 666_667, 1)]);
}

#[test]
fn requests_that_other_threads_draw_ahead_are_the_same() {
    let windows = "lifecycle: {windows: [{start_us: 2000000, end_us: 9000000}]}";
    let clients = [("poisson", ""), ("gamma, cv: 2", "prefix_group: x"), ("constant", windows)];
    let workload = workload("aggregate_rate: 3000, horizon: 20000000", &clients).unwrap();
    let (mut stream, Some(read_ahead)) = workload.requests_with_read_ahead().unwrap() else {
        panic!("a spec can be read ahead")
    };
    let mut sent = Vec::new();
    for slab in [5_000, 1, 9_000, 5_000, 100_000] {
        std::thread::scope(|scope| {
            let read_ahead = &read_ahead;
            read_ahead.prepare(0, 10_000);
            for part in 1..read_ahead.parts() {
                scope.spawn(move || read_ahead.prepare(part, 10_000));
            }
            sent.extend(stream.by_ref().take(slab).map(Result::unwrap));
        });
    }
    assert!(sent.len() > 40_000);
    assert!(workload.requests().unwrap().map(Result::unwrap).eq(sent));
}

#[test]
fn gaps_near_a_microsecond_keep_the_rate() {
    for process in ["constant", "poisson", "gamma, cv: 1.5", "weibull, cv: 0.5"] {
        for rate in [400_000, 3_000_000] {
            let top = format!("aggregate_rate: {rate}, num_requests: 100000");
            let sent = requests(&top, &[(process, "")]);
            assert!(sent.is_sorted_by_key(|request| request.arrival));
            let found = 1e5 / sent[99_999].arrival.as_secs_f64();
            assert!((found / f64::from(rate) - 1.0).abs() < 0.015, "{process}: {found}");
        }
    }
}

#[test]
fn prefixes_and_deadlines_follow_the_client() {
    let clients = [
        ("constant", "prefix_group: x, prefix_length: 7, timeout: 5"),
        ("constant", "prefix_group: y"),
        ("constant", "prefix_group: x"),
        ("constant", ""),
    ];
    let sent = requests("aggregate_rate: 4, num_requests: 4", &clients);
    let named: Vec<_> = sent.iter().map(|request| request.prompt.named.first().copied()).collect();
    let segment = |content, tokens| Some(Segment { content: ContentId(content), tokens });
    assert_eq!(named, [segment(0, 7), segment(1, 50), segment(0, 7), None]);
    assert_eq!(sent[0].deadline, SimTime::from_micros(1_000_005));
    assert_eq!(sent[1].deadline, SimTime::NEVER);
}

#[test]
fn the_seed_alone_fixes_the_lengths() {
    let sent =
        |top: &str| lengths(&requests(&format!("num_requests: 50, {top}"), &[("poisson", "")]));
    assert_eq!(sent("seed: 1, aggregate_rate: 1"), sent("seed: 1, aggregate_rate: 900"));
    assert_ne!(sent("seed: 1, aggregate_rate: 1"), sent("seed: 2, aggregate_rate: 1"));
}

#[test]
fn every_stream_and_platform_gives_the_same_requests() {
    let clients = [("poisson", ""), ("gamma, cv: 2", ""), ("weibull, cv: 2", "")];
    let workload = workload("seed: 42, aggregate_rate: 9, num_requests: 10000", &clients).unwrap();
    let stream = || workload.requests().unwrap().map(Result::unwrap).collect::<Vec<_>>();
    let sent = stream();
    assert!(sent == stream());
    let tokens: u32 = lengths(&sent).iter().map(|(input, output)| input + output).sum();
    assert_eq!((sent[9999].arrival.micros(), tokens), (1_088_871_411, 5_122_397));
}

#[test]
fn the_expected_count_is_the_nearer_limit() {
    let expected = |top| workload(top, &[("poisson", "")]).unwrap().expected_requests();
    assert_eq!(expected("aggregate_rate: 5, horizon: 2000000, num_requests: 99"), Some(10));
    assert_eq!(expected("aggregate_rate: 5, horizon: 2000000, num_requests: 3"), Some(3));
}

#[test]
fn endless_traffic_is_refused() {
    let error = workload("aggregate_rate: 1", &[("poisson", "")]).err().unwrap();
    assert!(error.to_string().starts_with("w.yaml: the traffic never ends"));
}

#[test]
fn traffic_that_ends_before_it_sends_gets_a_warning() {
    let workload = workload("aggregate_rate: 1, horizon: 60", &[("poisson", "")]).unwrap();
    assert!(workload.warnings()[0].starts_with("w.yaml: is unlikely to send any request"));
}

#[test]
fn a_curve_that_nearly_stops_runs_out_of_time() {
    let top = "aggregate_rate: 1, num_requests: 9, rate_curve: {points: [{at: 0, factor: 1e-30}]}";
    let first = workload(top, &[("constant", "")]).unwrap().requests().unwrap().next();
    assert!(first.unwrap().is_err());
}

#[test]
fn running_out_of_time_is_an_error() {
    let workload = workload("aggregate_rate: 1e-9, num_requests: 99", &[("constant", "")]).unwrap();
    let sent: Vec<_> = workload.requests().unwrap().collect();
    assert_eq!(sent.len(), 10);
    assert!(sent[9].as_ref().unwrap_err().to_string().contains("request 9 would arrive after"));
}

/// A spec's text, in which `@` stands for the keys of 100-token prompts and 10-token replies.
fn spelled(text: &str) -> String {
    let constant = |tokens| format!("{{type: constant, params: {{value: {tokens}}}}}");
    let lengths =
        format!("input_distribution: {}, output_distribution: {}", constant(100), constant(10));
    format!("{{{}}}", text.replace('@', &lengths))
}

fn parsed(text: &str) -> WorkloadSpec {
    parse("w.yaml", &spelled(text)).unwrap()
}

fn sent_by(spec: WorkloadSpec) -> Vec<Request> {
    let sent: Vec<_> =
        Workload::generate(spec).unwrap().requests().unwrap().map(Result::unwrap).collect();
    assert!(sent.is_sorted_by(|one, next| one.arrival <= next.arrival && one.id < next.id));
    sent
}

fn sent(text: &str) -> Vec<Request> {
    sent_by(parsed(text))
}

#[test]
fn media_add_to_the_text_and_reasoning_is_a_label() {
    let sent = sent(
        "aggregate_rate: 1, num_requests: 2000, clients: [{@, rate_fraction: 1, arrival: {process: poisson},
         prefix_group: g, reasoning: {reason_ratio_distribution: {type: constant, params: {value: 250}}},
         multimodal: {text_distribution: {type: constant, params: {value: 7}},
           video_distribution: {type: constant, params: {value: 300}},
           video_count_distribution: {type: empirical, params: {0: 1, 2: 3}}}}]",
    );
    let with_video = sent.iter().filter(|request| request.prompt.tokens() == 657).count();
    assert!((1_430..1_570).contains(&with_video), "{with_video}");
    for request in &sent {
        let extra = request.extra.as_ref().unwrap();
        assert_eq!(extra.media_tokens, [0, 0, request.prompt.tokens() - 57]);
        assert_eq!((extra.reason_percent, request.output_tokens), (100, 10));
    }
}
