//! Speed, copies and sessions, and whole fleets under each kind of trace.

use std::collections::HashSet;
use std::fmt::Write;

use fleetwarp_fleet::scenario::Traffic;
use fleetwarp_warp::SimDuration;
use fleetwarp_workload::Turn;
use fleetwarp_workload::trace::*;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::testing::*;
use crate::tests::fleet::harness::{check_identity, results};

pub const FLEET: &str = "--scenario llama-70b-4096-h100 --num-instances 4";

/// `sessions` chats of three rounds, 100 ms apart, whose prompts share blocks of 64 tokens.
pub fn chats(sessions: u32) -> NamedTempFile {
    let mut text = String::new();
    for (session, round) in (0..sessions).flat_map(|session| (0..3).map(move |it| (session, it))) {
        let ids: Vec<u32> =
            [0].into_iter().chain((0..=round).map(|it| 9 + 3 * session + it)).collect();
        let row = json!({
            "time_ms": 7 * session + 100 * round, "session_id": session, "hash_ids": ids,
            "input_tokens": 64 * ids.len(), "output_tokens": 3 + session % 7,
        });
        writeln!(text, "{row}").unwrap();
    }
    saved(text)
}

fn flags(file: &NamedTempFile, more: &str) -> String {
    format!("{FLEET} --trace {} --hash-block-size 64 {more}", file.path().display())
}

/// Each request's arrival and end in microseconds, by arrival.
pub fn spans(flags: &str) -> Vec<(u64, u64)> {
    let micros = |row: &Value, key, unit: f64| (row[key].as_f64().unwrap() * unit).round() as u64;
    let span = |row: &Value| {
        let arrival = micros(row, "arrived_at", 1e6);
        (arrival, arrival + micros(row, "e2e_ms", 1e3))
    };
    results(flags).1["requests"].as_array().unwrap().iter().map(span).collect()
}

#[test]
fn staggered_copies_go_round_the_trace_from_even_steps() {
    let file = saved("time_s,isl,osl\n10,1,1\n11,2,1\n12,3,1\n13,4,1");
    let sent =
        |flags| Vec::from_iter(replay(file.path(), flags).0.iter().map(|it| (it.0 / 1000, it.1)));
    assert_eq!(sent("--trace-speed 4"), [(0, 1), (250, 2), (500, 3), (750, 4)]);
    let staggered =
        [(0, 1), (0, 3), (500, 2), (500, 4), (1000, 3), (1000, 1), (1500, 4), (1500, 2)];
    assert_eq!(sent("--trace-speed 2 --trace-copies 2 --trace-stagger 1h"), staggered);
    let close = sent("--trace-copies 2 --trace-stagger 200ms --horizon 1950ms");
    assert_eq!(close, [(0, 1), (900, 2), (1000, 2), (1900, 3)]);
}

/// Poisson arrivals for ten minutes: one a second, and `rate` a second during `peak_s`.
fn with_a_peak(peak_s: std::ops::Range<f64>, rate: f64, decimals: usize) -> NamedTempFile {
    let (mut text, mut now_s) = ("time_s,isl,osl\n".to_owned(), 0.0);
    for draw in 0u64.. {
        let uniform = (fleetwarp_warp::digest::of(draw) >> 11) as f64 / (1u64 << 53) as f64;
        now_s -= uniform.ln() / rate;
        if now_s > 600.0 {
            break;
        } else if peak_s.contains(&now_s) || draw.is_multiple_of(rate as u64) {
            writeln!(text, "{now_s:.decimals$},9,1").unwrap();
        }
    }
    saved(text)
}

fn arrivals_us(path: &std::path::Path, flags: &str) -> Vec<u64> {
    replay(path, flags).0.iter().map(|row| row.0).collect()
}

/// The most arrivals in any `window_s`.
fn busiest(arrivals_us: &[u64], window_s: u64) -> f64 {
    let from = |(at, start): (usize, &u64)| {
        arrivals_us[at..].partition_point(|it| *it < start + window_s * 1_000_000)
    };
    arrivals_us.iter().enumerate().map(from).max().unwrap() as f64
}

#[test]
fn copies_keep_a_peak_of_any_length_and_do_not_send_together() {
    for (start_s, length_s, rate, decimals) in [
        (200, 90, 20.0, 6),
        (0, 10, 30.0, 6),
        (300, 2, 50.0, 6),
        (590, 10, 20.0, 6),
        (100, 60, 20.0, 0),
    ] {
        let file = with_a_peak(start_s as f64..(start_s + length_s) as f64, rate, decimals);
        let one = arrivals_us(file.path(), "");
        let instants = |arrivals: &[u64]| arrivals.chunk_by(|a, b| a == b).count();
        for copies in [2, 3, 16] {
            let all = arrivals_us(file.path(), &format!("--trace-copies {copies}"));
            let kept = busiest(&all, length_s) / busiest(&one, length_s) / copies as f64;
            assert!(kept > 0.88, "{copies} copies keep {kept} of {length_s} s");
            assert_eq!(all.len(), copies * one.len());
            assert!(instants(&all) as f64 >= 0.999 * (copies * instants(&one)) as f64);
        }
    }
}

#[test]
fn many_copies_of_steady_traffic_are_steady() {
    let all = arrivals_us(with_a_peak(0.0..0.0, 1.0, 6).path(), "--trace-copies 200");
    let mean_per_s = all.len() as f64 / 600.0;
    assert!(busiest(&all, 1) < 1.7 * mean_per_s, "{}", busiest(&all, 1) / mean_per_s);
}

#[test]
#[ignore = "reads ../shared/data"]
fn copies_of_the_public_traces_keep_their_busiest_minutes() {
    for path in ["azure-2023/AzureLLMInferenceTrace_conv.csv", "mooncake/conversation_trace.jsonl"]
    {
        let path = shared_data("traces").join(path);
        let [one, three] = ["", "--trace-copies 3"].map(|flags| arrivals_us(&path, flags));
        let kept = busiest(&three, 60) / busiest(&one, 60) / 3.0;
        assert!(kept > 0.95, "{}: {kept}", path.display());
    }
}

#[test]
fn copies_share_within_themselves_and_not_with_each_other() {
    let sent = requests(chats(5).path(), "--hash-block-size 64 --trace-copies 3");
    assert!(sent.iter().map(|request| request.id).eq(0..45));
    assert!(sent.is_sorted_by_key(|request| request.arrival));
    assert_eq!(sent.iter().filter(|other| common_tokens(&sent[0], other) > 0).count(), 15);
    assert_eq!(HashSet::<Turn>::from_iter(sent.iter().flat_map(|it| it.turn())).len(), 45);
}

#[test]
fn a_closed_loop_waits_for_each_reply() {
    let file = chats(1);
    for (more, pause_us) in
        [("", 100_000), ("--trace-speed 4", 25_000), ("--think-time-ms 7", 7_000)]
    {
        let spans = spans(&flags(&file, &format!("--session-mode closed-loop {more}")));
        assert_eq!([spans[1].0 - spans[0].1, spans[2].0 - spans[1].1], [pause_us; 2]);
    }
}

#[test]
fn a_pool_keeps_its_sessions_alive_and_repeats_miss_the_cache() {
    let file = chats(1);
    let pool = |total| flags(&file, &format!("--concurrent-sessions 1 --total-sessions {total}"));
    let spans = spans(&pool(3));
    assert_eq!((spans.len(), spans[3].0, spans[6].0), (9, spans[2].1, spans[5].1));
    assert_eq!(results(&pool(3)).0["cache_hit_rate"], results(&pool(1)).0["cache_hit_rate"]);
}

#[test]
fn every_mode_survives_undo_and_forced_rollbacks() {
    let file = chats(30);
    for more in [
        "--trace-copies 2 --router-shards 2",
        "--session-mode closed-loop --think-time-dist lognormal:mu=-4,sigma=1 --router-shards 2",
        "--concurrent-sessions 12 --total-sessions 40 --shuffle-corpus --think-time-ms 0",
    ] {
        check_identity(&flags(&file, more));
    }
}

#[test]
fn think_times_follow_their_distribution() {
    let micros = SimDuration::from_micros;
    assert_eq!("constant:value=500".parse(), Ok(ThinkTime::Constant(micros(500_000))));
    assert_eq!("constant:value=2.5s".parse(), Ok(ThinkTime::Constant(micros(2_500_000))));
    for bad in ["constant", "normal:mu=1", "lognormal:mu=1", "lognormal:mu=1,sigma=1,min=9s,max=1s"]
    {
        assert!(bad.parse::<ThinkTime>().is_err(), "{bad}");
    }
    let think: ThinkTime = "lognormal:mu=2.0,sigma=0.6,min=3s,max=30s".parse().unwrap();
    let mut draws = Vec::from_iter((0..2001).map(|session| think.before(Turn::new(session, 1), 5)));
    draws.sort();
    assert_eq!((draws[0], draws[2000]), (micros(3_000_000), micros(30_000_000)));
    let log_seconds = |rank: usize| (draws[rank].micros() as f64 / 1e6).ln();
    assert!((log_seconds(1000) - 2.0).abs() < 0.06 && (log_seconds(1683) - 2.6).abs() < 0.08);
}

#[test]
fn a_fraction_of_a_copy_is_whole_sessions_from_all_of_the_trace() {
    let row = |it: u32| format!("{it},{},9,2\n", it / 2);
    let file =
        saved(format!("time_s,session_id,isl,osl\n{}", String::from_iter((0..4_000).map(row))));
    let times = |copies: f64| {
        let (rows, _) = replay(file.path(), &format!("--trace-copies {copies}"));
        Vec::from_iter(rows.iter().map(|row| row.0 / 1_000_000))
    };
    let (quarter, half) = (times(0.25), times(0.5));
    assert!(quarter.chunks(2).all(|pair| pair[0] % 2 == 0 && pair[1] == pair[0] + 1));
    assert!(quarter.iter().all(|time| half.contains(time)));
    let late = quarter.iter().filter(|time| **time >= 2_000).count();
    assert!((420..580).contains(&late) && (880..1_120).contains(&quarter.len()), "{late}");
    assert!((9_850..10_150).contains(&times(2.5).len()));
    assert_refused_with("--trace-copies 1e-9", "time_s,isl,osl\n1,9,2", "0.000000001 of a copy");
}

#[test]
fn a_scenario_varies_its_trace_without_reading_it_again() {
    let file = chats(10);
    let mut scenario = crate::cli::parse_run(&flags(&file, "")).unwrap().load().unwrap();
    file.close().unwrap();
    let requests = |traffic: &Traffic| {
        traffic.demand(None, None, u32::MAX).unwrap().workload.requests().unwrap().count()
    };
    let traffic = &mut scenario.service.traffic;
    assert_eq!(requests(traffic), 30);
    traffic.scale(3.0);
    assert_eq!(requests(traffic), 90);
}
