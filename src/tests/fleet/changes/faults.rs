use fleetwarp_fleet::processes::Outcome;

use super::*;
use crate::tests::fleet::harness::check_identity;

const QUICK: &str = "detection_delay: 500ms, loading_delay: 1s, retries: {backoff: 100ms}";

fn failing(flags: &str, faults: &str) -> Case {
    let flags =
        format!("{FLEET} {SHORT} --rate 60 --num-requests 360 --faults @faults.yaml {flags}");
    Case::new(&flags, &[("faults.yaml", faults)])
}

#[test]
fn a_rack_is_lost_noticed_retried_and_recovered() {
    let faults = format!("{{faults: [{{at: 1100ms, rack: 1, duration: 2s}}], {QUICK}}}");
    let ran = failing("--num-instances 8", &faults).run();
    let fleet = |time| (ran.row(time).ready_instances, ran.row(time).failed_instances);
    assert_eq!([1.0, 1.25, 3.0, 4.0, 4.25].map(fleet), [(8, 0), (4, 4), (4, 4), (4, 0), (8, 0)]);
    assert_eq!(ran.at("completed_requests"), 360.0);
    assert!(ran.at("retries") > 15.0, "{:#}", ran.json);
    assert_eq!(ran.sum(|row| row.retries), ran.at("retries"));

    let on_rack = || ran.requests.iter().filter(|request| request.instance >= 4);
    assert!(on_rack().all(|it| !(1.11..4.1).contains(&it.end.as_secs_f64())));
    assert!(on_rack().any(|it| it.end.as_secs_f64() > 4.1));
    // Nothing is retried until routers notice, and its client's wait counts in full.
    let mut retried = ran.requests.iter().filter(|request| request.retries > 0);
    assert!(
        retried.all(|it| it.arrival.as_secs_f64() < 1.61 && it.first_token.as_secs_f64() > 1.6)
    );
}

#[test]
fn a_fault_that_the_run_ends_before_is_warned_of() {
    let warning =
        |faults| failing("--num-instances 4 --num-requests 30", faults).run().missed_fault;
    let late =
        "faults: [{at: 1h, node: 0}, {at: 100ms, instance: 0, slowdown: 2}, {at: 30s, node: 1}]";
    assert!(warning(late).unwrap().contains("before the fault of node 1 at 30 s"));
    assert_eq!(warning("faults: [{at: 100ms, node: 0}, {mtbf: 1d, node: 1}]"), None);
}

#[test]
fn a_recovered_instance_starts_cold() {
    let lengths = "--prefix-tokens 1600 --prompt-tokens-stdev 0 --rate 10 --num-requests 60";
    let faults = format!("{{faults: [{{at: 1500ms, instance: 0, duration: 1s}}], {QUICK}}}");
    let ran = failing(
        &format!("--num-instances 1 {lengths}"),
        &faults.replace("backoff: 100ms", "limit: 0"),
    )
    .run();
    let rates: Vec<_> =
        ran.timeline.iter().filter_map(|row| Some((row.time_s, row.cache_hit_rate?))).collect();
    let back = rates.iter().position(|(time_s, _)| *time_s > 3.5).unwrap();
    assert!(
        rates[back - 1].1 > 0.8 && rates[back].1 < 0.75 && rates[back + 1].1 > 0.8,
        "{rates:?}"
    );
}

#[test]
fn a_request_that_runs_out_of_retries_has_failed() {
    let faults = "{faults: [{at: 2s, node: 0}], detection_delay: 100ms, retries: {limit: 2}}";
    let ran = failing("--num-instances 2", faults).run();
    let failed: Vec<_> = ran.requests.iter().filter(|it| it.outcome == Outcome::Failed).collect();
    assert!(failed.len() > 200 && failed.iter().all(|request| request.retries == 2));
    assert_eq!(ran.at("outcomes.failed"), failed.len() as f64);
    assert_eq!(ran.at("outcomes.failed") + ran.at("outcomes.completed"), 360.0);
    assert_eq!(ran.at("retries"), 2.0 * ran.at("outcomes.failed"));
}

#[test]
fn a_deadline_ends_the_retries() {
    let faults = "{faults: [{at: 2s, node: 0}], detection_delay: 100ms, retries: {limit: 50}}";
    let ran = failing("--num-instances 2 --timeout 3", faults).run();
    assert_eq!(ran.at("outcomes.timed_out") + ran.at("outcomes.completed"), 360.0);
    assert!(ran.requests.iter().all(|it| (it.end - it.arrival).micros() <= 3_000_000));
}

#[test]
fn clients_turn_from_a_lost_router_or_an_empty_cell_to_the_others() {
    for (layout, target) in [
        ("replicas", "router_shard"),
        ("cells", "router_shard"),
        ("hub", "router_shard"),
        ("cells", "rack"),
        ("hub", "rack"),
    ] {
        let faults = format!("{{faults: [{{at: 1s, {target}: 1, duration: 2s}}], {QUICK}}}");
        let flags = format!("--num-instances 8 --router-shards 2 --router-layout {layout}");
        let ran = failing(&flags, &faults).run();
        assert_eq!(ran.at("completed_requests"), 360.0, "{layout} {target}");
        assert!(ran.at("retries") > 5.0, "{layout} {target}");
        let late = || ran.requests.iter().filter(|it| it.arrival.as_secs_f64() > 1.51);
        assert!(late().all(|request| request.retries == 0), "{layout} {target}");
        assert!(late().any(|request| request.instance >= 4), "{layout} {target}");
    }
}

#[test]
fn requests_queued_in_a_stopped_router_time_out_at_their_deadlines() {
    let router =
        "{apiVersion: llm-d.ai/v1, kind: EndpointPickerConfig, featureGates: [flowControl],
        plugins: [{type: concurrency-detector, name: full, parameters: {maxConcurrency: 2}}],
        flowControl: {saturationDetector: {pluginRef: full}}}";
    let faults = format!("{{faults: [{{at: 1s, router_shard: 0, duration: 1s}}], {QUICK}}}");
    let flags = format!(
        "{FLEET} {SHORT} --num-instances 1 --rate 200 --num-requests 300 --timeout 0.3 \
         --faults @faults.yaml --router-config @router.yaml"
    );
    let case = Case::new(&flags, &[("faults.yaml", &faults), ("router.yaml", router)]);
    let ran = case.run();
    let while_stopped = |it: &&RequestRecord| (1.0..1.3).contains(&it.end.as_secs_f64());
    assert!(ran.requests.iter().filter(while_stopped).count() > 30);
    assert!(ran.requests.iter().all(|it| (it.end - it.arrival).micros() <= 300_000));
    check_identity(&case.flags);
}

#[test]
fn a_request_that_nothing_will_answer_times_out_at_its_deadline() {
    for target in ["instance", "router_shard"] {
        let faults = format!("{{faults: [{{at: 1s, {target}: 0}}], detection_delay: 20s}}");
        let case = failing("--num-instances 1 --timeout 0.8 --num-requests 120", &faults);
        let ran = case.run();
        assert!(ran.at("outcomes.timed_out") > 40.0);
        // Until the fault, the instance itself ends such a request, at its next step.
        for (index, row) in (0..).zip(&ran.timeline).skip(5) {
            let ends_here = |it: &&RequestRecord| it.end.micros() / ROW.micros() == index;
            let ended = ran.requests.iter().filter(ends_here).count() as u64;
            assert_eq!(row.completions + row.dropped, ended, "{target}: {row:?}");
        }
        assert_eq!(ran.sum(|row| row.completions + row.dropped), 120.0);
        check_identity(&case.flags);
    }
}

#[test]
fn a_fleet_whose_only_node_is_lost_serves_again_from_another() {
    let faults = format!("{{faults: [{{at: 1s, node: 0}}], eviction_delay: 1s, {QUICK}}}");
    let ran = failing("--num-instances 2", &faults).run();
    assert_eq!([2.0, 3.0, 3.25].map(|time| ran.row(time).ready_instances), [0, 0, 2]);
    let late = || ran.requests.iter().filter(|it| it.arrival.as_secs_f64() > 3.1);
    assert!(late().count() > 100 && late().all(|it| it.outcome == Outcome::Completed));
}

#[test]
fn a_slow_instance_takes_longer_over_each_token_while_it_is_slow() {
    let faults = "faults: [{at: 10s, instance: 0, slowdown: 3, duration: 10s}]";
    let light = "--num-instances 1 --rate 1 --num-requests 30 --prompt-tokens-stdev 0";
    let ran = failing(light, faults).run();
    let gap_ms = |from_s: f64| {
        let within =
            |it: &&RequestRecord| (from_s..from_s + 6.0).contains(&it.arrival.as_secs_f64());
        let requests = ran.requests.iter().filter(within).filter(|it| it.output_tokens > 1);
        let gaps = requests.map(|it| it.decode.micros() as f64 / f64::from(it.output_tokens - 1));
        gaps.reduce(f64::min).unwrap() / 1e3
    };
    assert!((gap_ms(11.0) / gap_ms(1.0) - 3.0).abs() < 0.1);
    assert!((gap_ms(23.0) / gap_ms(1.0) - 1.0).abs() < 0.05);
    assert_eq!(ran.at("retries"), 0.0);
}

#[test]
fn faults_survive_undo_and_forced_rollbacks() {
    let faults =
        "{faults: [{mtbf: 1s, instance: any, duration: 200ms}, {at: 300ms, router_shard: 1,
        duration: 300ms}, {at: 100ms, node: 0, slowdown: 2, duration: 1s}], detection_delay: 50ms,
        loading_delay: 50ms, retries: {backoff: 30ms}}";
    for fleet in [
        "--num-instances 4 --router-layout hub",
        "--scenario llama-70b-pd-h100 --router-layout replicas --pd-transfer-contention",
    ] {
        let flags = format!("--rate 100 --num-requests 80 --router-shards 2 {fleet}");
        check_identity(&failing(&flags, faults).flags);
    }
}
