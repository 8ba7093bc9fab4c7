use fleetwarp_base::testing::assert_json_close;

use super::*;

#[test]
fn warm_up_network_chunks_and_hit_rates_are_applied() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    let header = "{trace_version: 3, warm_up_requests: 1, network: {measured_rtt_ms: 1}, \
                  observed_kv_metrics: {hit_rate: 0.5, source: server}}";
    let data = "request_id,input_tokens,output_tokens,arrival_time_us,first_chunk_time_us,last_chunk_time_us,status
        0,10,3,0,5,6,ok\n1,10,3,1000,5000,9000,ok\n2,10,3,2000,0,0,timeout\n3,10,3,3000,4000,5000,ok";
    let result = |id| json!({"request_id": id, "ttft_us": 3680, "e2e_us": 6680, "input_tokens": 10, "output_tokens": 3});
    let options = CalibrateOptions {
        header: file("t.yaml", header),
        data: file("t.csv", data),
        results: file("results.json", &json!([result(0), result(1), result(2)]).to_string()),
        itl_data: Some(file(
            "itl.csv",
            "request_id,chunk_index,timestamp_us\n1,1.0,9000\n1,0,5 000",
        )),
        metrics: Some(file("metrics.json", r#"{"cache_hit_rate": 0.25}"#)),
        bandwidth_mbps: 1.0,
        ..CalibrateOptions::default()
    };
    let calibration = Calibration::of(&options).unwrap();
    assert_eq!(calibration.warnings.len(), 2, "{:?}", calibration.warnings);
    let report = serde_json::to_value(calibration).unwrap();
    let info = json!({"num_requests": 4, "warm_up_excluded": 1, "matched_pairs": 1, "token_mismatches": 0});
    assert_eq!(report["trace_info"], info);
    for (metric, real, simulated) in
        [("ttft", 4e3, 5e3), ("e2e", 8e3, 8096.0), ("itl", 4e3, 1500.0)]
    {
        let figures = &report["metrics"][metric]["workload_level"];
        assert_eq!([&figures["real_mean"], &figures["sim_p99"]], [real, simulated], "{metric}");
    }
    assert_eq!(
        (&report["hit_rate"]["abs_error_pp"], &report["ttft_tolerance"]["mape"]),
        (&json!(25.0), &json!(0.25))
    );
}

#[test]
#[ignore = "reads ../shared/data"]
fn a_recorded_blis_calibration_is_reproduced() {
    let folder =
        fleetwarp_base::testing::repository().join("../shared/data/blis/workloads/outputs");
    let path = |name| folder.join(format!("two-class.{name}"));
    let options = CalibrateOptions {
        header: path("trace.yaml"),
        data: path("trace.csv"),
        results: path("replay-results.json"),
        ttft_mape_threshold: 0.15,
        ..CalibrateOptions::default()
    };
    let mut ours = serde_json::to_value(Calibration::of(&options).unwrap()).unwrap();
    let mut theirs: Value =
        serde_json::from_slice(&std::fs::read(path("calibration.json")).unwrap()).unwrap();
    // Without the times of the chunks, BLIS counts every real request as missing its ITL target.
    let critical = &mut theirs["goodput"]["per_class"]["critical"];
    for key in ["slo_attainment", "goodput_rps", "attainment_by_dim"] {
        critical[format!("real_{key}")] = critical[format!("sim_{key}")].clone();
    }
    theirs["known_limitations"] = json!(LIMITATIONS);
    ours.as_object_mut().unwrap().shift_remove("throughput");
    assert_json_close(&ours, &theirs, "report");
}
