use fleetwarp_base::testing::third_party;
use serde_json::Value;

use super::harness::{check_identity, results};

const LOOP: &str = "--scenario llama-70b-4096-h100 --num-instances 5 --concurrency 24 \
    --num-requests 200 --prefix-tokens 100 --output-tokens 30 --output-tokens-stdev 20";

#[test]
fn closed_loops_survive_undo_and_forced_rollbacks() {
    for more in ["", "--network-latency 0", "--think-time-ms 50", "--timeout 1", "--horizon 2s"] {
        check_identity(&format!("{LOOP} {more}"));
    }
}

#[test]
fn every_user_has_one_request_in_flight() {
    let (json, file) = results(LOOP);
    let micros = |row: &Value, key, unit: f64| (row[key].as_f64().unwrap() * unit).round();
    let rows = file["requests"].as_array().unwrap();
    let starts: Vec<f64> = rows.iter().map(|row| micros(row, "arrived_at", 1e6)).collect();
    let mut ends: Vec<f64> =
        rows.iter().zip(&starts).map(|(row, start)| start + micros(row, "e2e_ms", 1e3)).collect();
    ends.sort_by(f64::total_cmp);
    assert_eq!(json["completed_requests"], 200);
    assert_eq!((&starts[..24], &starts[24..]), (&[0.0; 24][..], &ends[..176]));
}

#[test]
fn a_specs_closed_clients_keep_their_own_users_and_lengths() {
    let client = |users, tokens| {
        let lengths = format!("{{type: constant, params: {{value: {tokens}}}}}");
        format!(
            "{{concurrency: {users}, input_distribution: {lengths}, output_distribution: {lengths}}}"
        )
    };
    let spec = tempfile::NamedTempFile::new().unwrap();
    let clients = format!("{{num_requests: 300, clients: [{}, {}]}}", client(9, 20), client(6, 40));
    std::fs::write(&spec, clients).unwrap();
    let fleet = "--scenario llama-70b-4096-h100 --num-instances 4";
    let flags = format!("{fleet} --workload-spec {}", spec.path().display());
    check_identity(&flags);
    let rows = results(&flags).1["requests"].as_array().unwrap().clone();
    let long = rows.iter().filter(|row| row["num_prefill_tokens"] == 40).count();
    assert!(rows.len() == 300 && (65..=90).contains(&long), "{long}");
}

#[test]
fn users_and_their_cap_span_the_shards() {
    for layout in ["cells", "replicas"] {
        let flags = format!("{LOOP} --router-shards 3 --router-layout {layout}");
        check_identity(&flags);
        assert_eq!(results(&flags).0["completed_requests"], 200);
    }
}

/// Checks a spec's identity on each layout of shards, and gives its rows on the last. In its text,
/// `@` stands for the keys of a Poisson client with short prompts and replies.
fn checked_rows(text: &str) -> Vec<Value> {
    let lengths = "{type: gaussian, params: {mean: 40, std_dev: 15, min: 2, max: 90}}";
    let keys = format!(
        "arrival: {{process: poisson}}, input_distribution: {lengths}, output_distribution: {lengths}"
    );
    let spec = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&spec, format!("{{{}}}", text.replace('@', &keys))).unwrap();
    let flags = |more: &str| {
        format!(
            "--scenario llama-70b-4096-h100 --num-instances 6 --workload-spec {} {more}",
            spec.path().display()
        )
    };
    let layouts =
        ["--router-shards 2 --router-layout replicas --network-latency 0", "--router-shards 3"];
    layouts.iter().for_each(|layout| check_identity(&flags(layout)));
    results(&flags(layouts[1])).1["requests"].as_array().unwrap().clone()
}

fn arrival_us(row: &Value) -> f64 {
    (row["arrived_at"].as_f64().unwrap() * 1e6).round()
}

fn end_us(row: &Value) -> f64 {
    arrival_us(row) + (row["e2e_ms"].as_f64().unwrap() * 1e3).round()
}

#[test]
fn a_session_keeps_to_its_cell_and_sends_when_its_reply_ends() {
    let mut rows = checked_rows(
        "num_requests: 160, clients: [{@, rate: 40, reasoning: {multi_turn: {max_rounds: 4, context_growth: accumulate}}}]",
    );
    let number = |row: &Value, key: &str| {
        row[key].as_str().unwrap().rsplit('_').next().unwrap().parse::<u32>().unwrap()
    };
    rows.sort_by_key(|row| number(row, "requestID"));
    assert_eq!(rows.len(), 160);
    for [before, next] in rows.chunks(4).flat_map(<[_]>::array_windows) {
        assert_eq!(arrival_us(next), end_us(before));
        assert_eq!(number(next, "handled_by") / 2, number(before, "handled_by") / 2);
        assert_eq!(next["round_index"], before["round_index"].as_u64().unwrap() + 1);
    }
}

#[test]
fn a_session_pauses_after_a_timeout_and_goes_on() {
    let mut rows = checked_rows(
        "num_requests: 200, clients: [{@, rate: 60, timeout: 7e5, reasoning: {multi_turn: {max_rounds: 4}}}]",
    );
    rows.sort_by_key(|row| (row["session_id"].to_string(), row["round_index"].as_u64()));
    let after_timeouts = rows.chunks(4).flat_map(<[_]>::array_windows);
    let pauses: Vec<f64> = after_timeouts
        .filter(|[before, _]| before["e2e_ms"] == 0)
        .map(|[before, next]| arrival_us(next) - arrival_us(before) - 7e5)
        .collect();
    assert_eq!(rows.len(), 200);
    assert!(pauses.len() > 5 && pauses.iter().all(|it| (5e5..15e5).contains(it)), "{pauses:?}");
}

#[test]
fn requests_for_a_model_that_no_pool_serves_survive_rollbacks() {
    let rows = checked_rows(
        "num_requests: 150, clients: [{@, model: llama-70b, concurrency: 20}, {@, model: other, concurrency: 9}]",
    );
    assert!((100..140).contains(&rows.len()) && rows.iter().all(|it| it["model"] == "llama-70b"));
}

#[test]
fn open_and_closed_clients_share_a_cap() {
    let rows = checked_rows(
        "num_requests: 150, clients: [{@, tenant_id: open, rate: 30}, {@, concurrency: 20}]",
    );
    let open: Vec<_> = rows.iter().filter(|row| row["tenant_id"] == "open").collect();
    let expected = 30.0 * arrival_us(&rows[149]) / 1e6;
    assert!(
        rows.len() == 150 && (open.len() as f64 / expected - 1.0).abs() < 0.35,
        "{}",
        open.len()
    );
}

#[test]
fn a_phase_waits_for_every_shard_to_drain() {
    let rows = checked_rows(
        "aggregate_rate: 100, phases: [{name: a, num_requests: 60}, {name: b, num_requests: 90, concurrency: 20}],
         clients: [{@, phase: a, tenant_id: a, rate_fraction: 1}, {@, phase: a, tenant_id: rare, rate_fraction: 1e-6},
           {@, phase: b, tenant_id: b, rate_fraction: 1}, {@, phase: b, tenant_id: c, rate_fraction: 2}]",
    );
    let (first, second) = rows.split_at(60);
    assert!(
        first.iter().all(|row| row["tenant_id"] == "a")
            && (4e5..8e5).contains(&arrival_us(&first[59]))
    );
    let drained = first.iter().map(end_us).fold(0.0, f64::max);
    assert_eq!(
        second.iter().filter(|row| arrival_us(row) <= drained).map(arrival_us).collect::<Vec<_>>(),
        [drained; 20]
    );
    let heavier = second.iter().filter(|row| row["tenant_id"] == "c").count();
    assert!(second.len() == 90 && (48..=72).contains(&heavier), "{heavier}");
}

#[test]
fn windows_curves_and_open_rounds_survive_rollbacks() {
    let rows = checked_rows(
        "num_requests: 150, clients: [{@, rate: 50, rate_curve: {daily: {peak_hour: 3, peak_to_trough_ratio: 9, day: 1s}}}],
         cohorts: [{@, population: 3, spike: {duration_us: 1e6, trace_rate: 30}, closed_loop: false,
           reasoning: {multi_turn: {max_rounds: 3, think_time_us: 1e5, context_growth: accumulate}}}]",
    );
    assert_eq!(rows.iter().filter(|row| row["round_index"] == 2).count(), 30);
}

#[test]
fn media_repeated_prompts_and_cohort_patterns_survive_rollbacks() {
    let constant = "{type: constant, params: {value: 9}}";
    let rows = checked_rows(&format!(
        "num_requests: 120, clients: [{{@, tenant_id: same, concurrency: 4, repeated_prompt: q}},
           {{@, tenant_id: same, rate: 30, repeated_prompt: q}},
           {{@, rate: 30, multimodal: {{image_distribution: {constant}, image_count_distribution: {constant}}}}}],
         cohorts: [{{@, population: 2, rate: 40, prefix_group: g, prefix_sharing: per_member,
           drain: {{ramp_duration_us: 1e6}}}}]"
    ));
    let same = rows.iter().filter(|row| row["tenant_id"] == "same");
    let lengths: Vec<_> = same.map(|row| &row["num_prefill_tokens"]).collect();
    assert!(lengths.len() > 30 && lengths.iter().all(|it| *it == lengths[0]), "{lengths:?}");
}

#[test]
#[ignore = "reads ../shared/data"]
fn every_spec_that_blis_ships_or_prints_runs() {
    let specs = std::fs::read_dir(third_party("blis/workloads/specs")).unwrap();
    let printed = [
        "two-class.spec",
        "convert-preset-chatbot",
        "convert-servegen-language",
        "convert-servegen-reason",
    ];
    let printed = printed.map(|name| third_party(&format!("blis/workloads/outputs/{name}.yaml")));
    for path in specs.map(|file| file.unwrap().path()).chain(printed) {
        let fleet = "--scenario llama-70b-4096-h100 --num-instances 8 --num-requests 24";
        let (json, _) = results(&format!("{fleet} --workload-spec {}", path.display()));
        assert_eq!(json["completed_requests"], 24, "{path:?}");
    }
}
