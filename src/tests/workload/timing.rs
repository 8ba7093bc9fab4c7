//! Windows, cohorts and rate curves.

use super::*;

fn micros(sent: &[Request]) -> Vec<u64> {
    sent.iter().map(|request| request.arrival.micros()).collect()
}

fn between(sent: &[Request], seconds: std::ops::Range<f64>) -> f64 {
    sent.iter().filter(|request| seconds.contains(&request.arrival.as_secs_f64())).count() as f64
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found}, not {expected}");
}

#[test]
fn clients_share_the_rate_only_with_those_that_they_overlap() {
    let client = |weight, start, end| {
        format!(
            "{{@, rate_fraction: {weight}, arrival: {{process: constant}}, \
             lifecycle: {{windows: [{{start_us: {start}e6, end_us: {end}e6}}]}}}}"
        )
    };
    let clients =
        [client(1, 1, 2), client(3, 1, 2), client(5, 100_000_000, 100_000_002)].join(", ");
    let sent = sent(&format!("aggregate_rate: 100, clients: [{clients}]"));
    let of = |client| sent.iter().filter(|request| request.client == client).count();
    assert_eq!([0, 1, 2].map(of), [25, 75, 200]);
    assert_eq!(sent[100].arrival.micros(), 100_000_000_000_000);
}

#[test]
fn a_window_with_its_own_rate_is_filled_and_keeps_its_clients_settings() {
    let spec = |horizon: u64| {
        format!(
            "horizon: {horizon}, clients: [{{@, arrival: {{process: constant}}, prefix_group: g, timeout: 9,
             lifecycle: {{windows: [{{start_us: 0, end_us: 2e6, trace_rate: 2}},
               {{start_us: 1e6, end_us: 4e6, num_requests: 2,
                 input_distribution: {{type: constant, params: {{value: 1}}}}}}]}}}}]"
        )
    };
    let whole = sent(&spec(0));
    assert_eq!(micros(&whole), [400_000, 800_000, 1_200_000, 1_600_000, 2_000_000, 3_000_000]);
    assert_eq!(lengths(&whole), [[(150, 10); 4].as_slice(), &[(51, 10); 2]].concat());
    assert_eq!(whole[0].deadline.micros(), 400_009);
    assert_eq!(micros(&sent(&spec(1_500_000))), [375_000, 750_000, 1_125_000]);
}

#[test]
fn a_crowd_whose_members_each_send_under_one_request_keeps_its_rate() {
    let sent = sent(
        "cohorts: [{@, population: 4000, arrival: {process: poisson}, spike: {duration_us: 1e7, trace_rate: 100}}]",
    );
    assert_near(sent.len() as f64, 1_000.0, 90.0);
}

#[test]
fn trace_rates_are_weights_under_an_aggregate_rate() {
    let spec = parsed(
        "aggregate_rate: 100, clients: [
         {@, arrival: {process: poisson}, lifecycle: {windows: [{end_us: 1e7, trace_rate: 3}]}},
         {@, arrival: {process: poisson}, rate_fraction: 1, lifecycle: {windows: [{end_us: 1e7}]}},
         {@, arrival: {process: constant}, rate_fraction: 1}], horizon: 10000001",
    );
    let sent = sent_by(spec);
    assert_eq!(
        [0, 1, 2].map(|of| sent.iter().filter(|it| it.client == of).count()),
        [600, 200, 200]
    );
}

#[test]
fn gaps_that_fill_a_window_keep_their_burstiness() {
    for (process, cv) in [("poisson", 1.0), ("gamma, cv: 2", 2.0), ("weibull, cv: 0.5", 0.5)] {
        let sent = sent(&format!(
            "clients: [{{@, arrival: {{process: {process}}},
             lifecycle: {{windows: [{{end_us: 2e9, num_requests: 20000}}]}}}}]"
        ));
        let gaps = micros(&sent)
            .windows(2)
            .map(|pair| (pair[1] - pair[0]) as f64 / 1e5)
            .collect::<Vec<_>>();
        let variance = gaps.iter().map(|gap| (gap - 1.0).powi(2)).sum::<f64>() / gaps.len() as f64;
        assert_eq!(sent.len(), 20_000);
        assert_near(variance.sqrt(), cv, 0.05 * cv);
        assert_near(between(&sent, 0.0..1_000.0), 10_000.0, 250.0 * cv);
    }
}

#[test]
fn a_cohorts_members_split_its_weight_and_may_each_have_a_prefix() {
    let spec = parsed(
        "aggregate_rate: 8, horizon: 10000001, clients: [{@, id: a, rate_fraction: 1, arrival: {process: constant}}],
         cohorts: [{@, id: c, population: 2, rate_fraction: 3, arrival: {process: constant},
           prefix_group: g, prefix_sharing: per_member}]",
    );
    let names: Vec<_> =
        spec.clients.iter().map(|it| (&*it.labels.id, &*it.labels.prefix_group)).collect();
    assert_eq!(names, [("a", ""), ("c-0", "g-0"), ("c-1", "g-1")]);
    assert_ne!(spec.clients[1].prefix, spec.clients[2].prefix);
    let sent = sent_by(spec);
    assert_eq!([0, 1, 2].map(|of| sent.iter().filter(|it| it.client == of).count()), [20, 30, 30]);
}

#[test]
fn a_cohorts_patterns_switch_it_on_and_off() {
    let cohort = |rate, pattern| {
        sent(&format!(
            "aggregate_rate: {rate}, cohorts: [{{@, population: 1, rate_fraction: 1, arrival: {{process: constant}}, {pattern}}}]"
        ))
    };
    let day = cohort(0.1, "diurnal: {peak_hour: 3, peak_to_trough_ratio: 4}");
    let hour = |hour: f64| between(&day, hour * 3_600.0..(hour + 1.0) * 3_600.0);
    assert_eq!([3.0, 9.0, 15.0, 24.0].map(hour), [360.0, 225.0, 90.0, 0.0]);
    let both = "drain: {start_time_us: 5e6, ramp_duration_us: 1e7}, spike: {start_time_us: 14e6, duration_us: 2e6}";
    let ramp = cohort(100.0, both);
    let second = |second: f64| between(&ramp, second..second + 1.0);
    assert_eq!(
        [4.0, 5.0, 8.0, 13.0, 14.0, 15.0, 16.0].map(second),
        [100.0, 100.0, 70.0, 20.0, 100.0, 100.0, 0.0]
    );
}

#[test]
fn a_daily_cycle_has_its_peak_its_ratio_and_its_mean_on_every_day() {
    for (process, tolerance) in [("constant", 1.0), ("poisson", 130.0)] {
        let spec = parsed(&format!(
            "aggregate_rate: 100, horizon: 480e6, rate_curve: {{daily: {{peak_hour: 6.5, peak_to_trough_ratio: 3, day: 4m}}}},
             clients: [{{@, rate_fraction: 1, arrival: {{process: {process}}}}}]"
        ));
        assert_eq!(Workload::generate(spec.clone()).unwrap().expected_requests(), Some(48_000));
        let sent = sent_by(spec);
        for (start, expected) in
            [(60.0, 1_498.6), (180.0, 501.4), (120.0, 1_000.0), (300.0, 1_498.6)]
        {
            assert_near(between(&sent, start..start + 10.0), expected, tolerance);
        }
    }
}

#[test]
fn a_curve_of_points_ramps_steps_pauses_and_then_holds_or_repeats() {
    let curve = |last: u32, more: &str| {
        sent(&format!(
            "clients: [{{@, rate: 100, arrival: {{process: constant}}, rate_curve: {{points: [
               {{at: 1s, factor: 1}}, {{at: 3s, factor: 3}}, {{at: 3s, factor: 0}}, {{at: 4s, factor: 0}},
               {{at: 4s, factor: 2}}, {{at: 5s, factor: {last}}}], {more}"
        ))
    };
    let check = |sent: Vec<Request>, expected: [f64; 7]| {
        for (second, expected) in (0..).map(f64::from).zip(expected) {
            assert_near(between(&sent, second..second + 1.0), expected, 1.0);
        }
    };
    check(curve(2, "}}], horizon: 7e6"), [100.0, 150.0, 250.0, 0.0, 200.0, 200.0, 200.0]);
    check(curve(0, "}}]"), [100.0, 150.0, 250.0, 0.0, 100.0, 0.0, 0.0]);
    check(
        curve(0, "repeat: true}}], horizon: 7e6"),
        [100.0, 150.0, 250.0, 0.0, 100.0, 100.0, 150.0],
    );
    let late = "repeat: true}, lifecycle: {windows: [{start_us: 5e12, end_us: 5000002e6}]}}]";
    assert_near(curve(0, late).len() as f64, 250.0, 1.0);
}

#[test]
fn scaling_the_rate_scales_flows_windows_and_users() {
    let mut spec = parsed(
        "horizon: 1000001, clients: [{@, rate: 10, arrival: {process: constant}},
         {@, arrival: {process: poisson}, lifecycle: {windows: [{end_us: 1e6, num_requests: 4}]}}]",
    );
    spec.scale_rate(2.5).unwrap();
    assert_eq!(sent_by(spec).len(), 35);
    for (factor, users) in [(2.5, 8), (0.01, 1)] {
        let mut spec = parsed("clients: [{@, concurrency: 3}]");
        spec.scale_rate(factor).unwrap();
        assert_eq!(spec.clients[0].users().unwrap().count, users);
    }
}

#[test]
fn more_of_traffic_that_varies_still_reaches_its_peak() {
    let mut spec = parsed(
        "num_requests: 30, clients: [{@, rate: 10, arrival: {process: constant},
         lifecycle: {windows: [{end_us: 1e6}, {start_us: 5e6, end_us: 9e6}]}}]",
    );
    let end_s = |spec| sent_by(spec).last().unwrap().arrival.as_secs_f64();
    let unscaled_s = end_s(spec.clone());
    spec.scale_rate(4.0).unwrap();
    assert!(unscaled_s > 6.0);
    assert_near(end_s(spec), unscaled_s, 0.3);
}
