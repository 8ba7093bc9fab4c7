use super::tests::{check_identity, results};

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
    let micros =
        |row: &serde_json::Value, key, unit: f64| (row[key].as_f64().unwrap() * unit).round();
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
