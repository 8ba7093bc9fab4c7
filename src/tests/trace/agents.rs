use std::path::Path;

use fleetwarp_base::testing::as_flags;
use fleetwarp_fleet::run::Run;
use fleetwarp_formats::agentic::AgenticOptions;
use fleetwarp_formats::trace::agents::*;
use fleetwarp_formats::trace::v2::write_lines;
use fleetwarp_workload::Client;
use fleetwarp_workload::agentic::AgenticSpec;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::replay::{FLEET, spans};
use super::testing::*;
use crate::tests::fleet::harness::{check_identity, results};

/// A main agent's three calls, and between the last two a sub-agent's two.
pub fn weka_session(id: u32) -> Value {
    let call = |t: f64, first: u32, blocks: u32| {
        let ids = Vec::from_iter(first..first + blocks);
        json!({"t": t, "in": 64 * blocks + 5, "out": 4 + id % 5, "hash_ids": ids, "api_time": 0.01})
    };
    let subagent = json!({"t": 0.05, "requests": [call(0.0, 50, 2), call(0.02, 50, 3)]});
    let requests = [call(0.0, 1, 4), call(0.03, 1, 5), subagent, call(0.1, 1, 3)];
    json!({"id": format!("s{id}"), "block_size": 64, "requests": requests})
}

pub fn weka_corpus(sessions: u32) -> tempfile::NamedTempFile {
    saved((0..sessions).map(|id| format!("{}\n", weka_session(id))).collect::<String>())
}

fn options(input: &Path, format: Format) -> ConvertOptions {
    let (input, accumulates, drop_subagents) = (input.to_owned(), true, true);
    ConvertOptions { input, format, accumulates, min_rounds: 1, max_think: None, drop_subagents }
}

/// The requests that a conversion replays as.
fn converted(options: &ConvertOptions) -> Vec<fleetwarp_workload::Request> {
    let (trace, folder) = (convert(options).unwrap(), tempfile::tempdir().unwrap());
    let file = |name| std::fs::File::create(folder.path().join(name)).unwrap();
    trace.header.write(file("t.yaml")).unwrap();
    write_lines(&trace.lines, &[Client::default()], &mut file("t.csv")).unwrap();
    requests(&folder.path().join("t.csv"), "")
}

fn otel_span(second: u32, input: u32, names: [&str; 2]) -> Value {
    let [input_name, output_name] = names.map(|name| format!("gen_ai.usage.{name}_tokens"));
    json!({
        "name": "chat model", "trace_id": "t", "start_time": format!("2026-01-01T00:00:{second:02}"),
        "attributes": {input_name: input, output_name: "10"},
    })
}

#[test]
fn weka_is_replayed_with_its_subagents_and_local_hashes() {
    let file = weka_corpus(2);
    let sent = requests(file.path(), "");
    let arrivals = Vec::from_iter(sent.iter().step_by(2).map(|it| it.arrival.micros() / 1000));
    assert_eq!(arrivals, [0, 30, 50, 70, 100]);
    let common = |one: usize, other: usize| common_tokens(&sent[one], &sent[other]);
    assert_eq!(
        [common(0, 1), common(0, 2), common(2, 4), common(4, 6), common(2, 8)],
        [0, 256, 0, 128, 192]
    );
    assert_eq!(requests(file.path(), "--drop-subagents").len(), 6);
}

#[test]
fn a_closed_loop_forks_a_subagent_and_waits_for_it() {
    let file = weka_corpus(1);
    let spans =
        spans(&format!("{FLEET} --trace {} --session-mode closed-loop", file.path().display()));
    let pauses = Vec::from_iter(spans.windows(2).map(|pair| pair[1].0 - pair[0].1));
    assert_eq!(pauses, [20_000, 10_000, 10_000, 20_000]);
}

#[test]
fn subagents_survive_undo_and_forced_rollbacks() {
    let file = weka_corpus(20);
    for more in ["--session-mode closed-loop --router-shards 2", "--concurrent-sessions 8"] {
        check_identity(&format!("{FLEET} --trace {} {more}", file.path().display()));
    }
}

#[test]
fn a_conversion_keeps_whole_prompts_through_differences_and_resets() {
    let file = weka_corpus(1);
    let options = options(file.path(), Format::Weka);
    let lines: Vec<_> = convert(&options).unwrap().lines.read().map(Result::unwrap).collect();
    let cells =
        Vec::from_iter(lines.iter().map(|it| (it.input_tokens, it.reset_tokens, it.think_us)));
    assert_eq!(cells, [(261, None, None), (60, None, Some(20_000)), (0, Some(197), Some(60_000))]);
    for (accumulates, common) in [(true, 261), (false, 0)] {
        let sent =
            converted(&ConvertOptions { accumulates, ..self::options(file.path(), Format::Weka) });
        assert_eq!(Vec::from_iter(sent.iter().map(|it| it.prompt.tokens())), [261, 325, 197]);
        assert_eq!(
            [common_tokens(&sent[0], &sent[1]), common_tokens(&sent[1], &sent[2])],
            [common, 0]
        );
    }
    let refusal = convert(&ConvertOptions { drop_subagents: false, ..options }).err().unwrap();
    assert!(refusal.to_string().contains("session `s0`: has sub-agents"));
}

#[test]
fn a_bad_session_fails_a_replay_and_is_skipped_by_a_conversion() {
    let text = format!("{}\n{{\"id\": \"x\", \"requests\": [{{}}]}}", weka_session(0));
    assert_refused(&text, "line 2, column 27: missing field `t`");
    let trace = convert(&options(saved(text).path(), Format::Weka)).unwrap();
    assert!(trace.sessions == 1 && trace.warnings[0].starts_with("a session is skipped"));
}

#[test]
fn otel_spans_have_either_generation_of_names() {
    let mut failed = otel_span(2, 9, ["input", "output"]);
    failed["status"] = json!({"code": 2});
    let spans = [
        otel_span(40, 80, ["prompt", "completion"]),
        otel_span(1, 50, ["input", "output"]),
        failed,
    ];
    let file = saved(json!({"spans": spans}).to_string());
    let (rows, warnings) = replay(file.path(), "");
    assert_eq!(rows, [(0, 50, 10), (39_000_000, 80, 10)]);
    assert!(warnings.ends_with("line 1: a span that failed is left out (1 in all)"));

    let format = Format::Otel(SpanOptions::default());
    let max_think = Some(fleetwarp_warp::SimDuration::from_micros(15_000_000));
    let sent = converted(&ConvertOptions { max_think, ..options(file.path(), format) });
    assert_eq!((sent[1].arrival.micros(), common_tokens(&sent[0], &sent[1])), (15_000_000, 50));
}

#[test]
#[ignore = "reads ../shared/data"]
fn the_public_recordings_have_their_known_totals() {
    let converted_totals = |path: &Path, format| {
        let row = |it: &fleetwarp_workload::Request| (0, it.prompt.tokens(), it.output_tokens);
        totals(&Vec::from_iter(converted(&options(path, format)).iter().map(row)))
    };
    let (weka, main_agents) = (shared_data("traces/weka"), (183, 12_893_935, 104_310));
    let (rows, warnings) = replay(&weka, "");
    assert_eq!((totals(&rows), warnings.as_str()), ((195, 13_571_732, 111_043), ""));
    assert_eq!(totals(&replay(&weka, "--drop-subagents").0), main_agents);
    assert_eq!(converted_totals(&weka, Format::Weka), main_agents);
    let lines = convert(&options(&weka, Format::Weka)).unwrap().lines;
    assert_eq!(lines.read().flatten().filter(|line| line.reset_tokens.is_some()).count(), 15);

    let otel = |name| shared_data(&format!("traces/otel/{name}.json"));
    for name in ["prefix_sharing_example", "prefix_sharing_example.renamed-usage"] {
        assert_eq!(totals(&replay(&otel(name), "").0), (7, 1_065, 280));
        assert_eq!(
            converted_totals(&otel(name), Format::Otel(SpanOptions::default())),
            (7, 1_065, 280)
        );
    }
    assert!(open(&otel("simple_chain"), "").is_err());
    let estimating = Format::Otel(SpanOptions { estimate_tokens: true, include_errors: false });
    assert_eq!(converted_totals(&otel("simple_chain"), estimating).0, 3);
}

fn benchmark_flags(corpus: &tempfile::NamedTempFile, more: &str) -> String {
    let corpus = corpus.path().display();
    format!("{FLEET} --agentic-scenario inferencex-agentx-mvp --corpus {corpus} {more}")
}

#[test]
fn the_benchmark_warms_each_lane_and_then_sends_for_its_duration() {
    let corpus = weka_corpus(3);
    let flags = benchmark_flags(&corpus, "--concurrency 6 --benchmark-duration 2 --grace-period 0");
    let (json, file) = results(&flags);
    let rows = file["requests"].as_array().unwrap();
    let (warming, measured): (Vec<_>, Vec<_>) =
        rows.iter().partition(|row| row["phase"] == "warmup");
    assert!(warming.len() >= 6 && warming.iter().all(|row| row["num_decode_tokens"] == 1));
    let spans = spans(&flags);
    let start_us = spans[..warming.len()].iter().map(|span| span.1).max().unwrap();
    assert!(spans[warming.len()..][..6].iter().all(|span| span.0 == start_us));
    let last_us = spans[spans.len() - 1].0 - start_us;
    assert!((1_800_000..2_000_000).contains(&last_us) && measured.len() > 50, "{last_us}");
    assert!(json["timed_out_requests"].as_u64().unwrap() > 0);
    assert_eq!(file["cancelled_requests"], json["timed_out_requests"]);
    assert!(file["measured_window_source"] == "explicit" && file["agentic"]["concurrency"] == 6);
    assert_eq!(file["measured_window_s"].as_f64(), Some(2.0));
}

#[test]
fn an_endless_grace_period_lets_every_request_finish_inside_the_window() {
    let keys = "concurrency: 6, benchmark_duration_s: 1, grace_period_s: .inf, ignore_eos: true";
    let (corpus, descriptor) = (weka_corpus(3), saved(format!("replay: {{{keys}}}")));
    let more = format!("--workload-spec {}", descriptor.path().display());
    let (_, file) = results(&benchmark_flags(&corpus, &more));
    assert!(file["cancelled_requests"] == 0 && file["measured_window_s"].as_f64() > Some(1.0));
}

#[test]
fn the_benchmark_varies_without_reading_its_corpus_again() {
    let corpus = weka_corpus(2);
    let given = AgenticOptions {
        corpus: Some(corpus.path().into()),
        concurrency: Some(1),
        ..Default::default()
    };
    let mut spec = given.resolve().unwrap();
    corpus.close().unwrap();
    // The sessions' longest calls have 329 and 330 tokens.
    let warnings = |spec: &AgenticSpec, max_model_len| {
        spec.demand(None, None, max_model_len).unwrap().workload.warnings().join("\n")
    };
    assert_eq!(warnings(&spec, 330), "");
    assert!(warnings(&spec, 329).contains("1 of 2 sessions are left out"));
    spec.concurrency = 2;
    assert!(warnings(&spec, 330).contains("is applied to a single lane only"));
}

#[test]
fn the_benchmark_survives_undo_and_forced_rollbacks() {
    let more = "--concurrency 10 --benchmark-duration 1s --grace-period 50ms --router-shards 2";
    check_identity(&benchmark_flags(&weka_corpus(7), more));
}

#[test]
fn the_benchmark_checks_its_corpus_and_its_descriptor() {
    let refusal = |corpus: &tempfile::NamedTempFile, more: &str| {
        let run = crate::cli::parse_run(&benchmark_flags(corpus, more))
            .and_then(|sources| Run::new(&sources.load()?));
        as_flags(&run.err().unwrap().to_string())
    };
    let (corpus, descriptor) =
        (weka_corpus(2), saved("replay: {concurrency: 2, max_context_length: 300}"));
    assert!(refusal(&corpus, "").starts_with("--concurrency: is missing"));
    let described = refusal(&corpus, &format!("--workload-spec {}", descriptor.path().display()));
    assert!(
        described.contains("2 of 2 sessions are left out, being over 300 tokens"),
        "{described}"
    );
    let summed = refusal(&saved("abc"), "--concurrency 1 --corpus-sha256 00");
    assert!(summed.contains("has the SHA-256 sum ba7816bf8f01cfea4141"), "{summed}");
}

#[test]
#[ignore = "reads ../shared/data"]
fn the_catalogs_descriptor_is_read() {
    let descriptor = Some(shared_data("blis/catalog/workloads/agentx-mvp.yaml"));
    let text = weka_session(0).to_string();
    let folder = fleetwarp_base::testing::folder_with(&[("traces.jsonl", &text)]);
    let sha256 = Some(Sha256::digest(&text).iter().map(|byte| format!("{byte:02x}")).collect());
    let (corpus_folder, concurrency) = (Some(folder.path().to_owned()), Some(1));
    let flags =
        AgenticOptions { descriptor, corpus_folder, sha256, concurrency, ..Default::default() };
    let spec = flags.resolve().unwrap();
    assert_eq!(Path::new(&spec.corpus.origin), folder.path().join("traces.jsonl"));
    assert_eq!(spec.duration.micros(), 900_000_000);
}
