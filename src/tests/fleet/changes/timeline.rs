use super::*;
use crate::tests::fleet::harness::{forcing_rollbacks, results};

fn fixed(flags: &str) -> Case {
    Case::new(&format!("{FLEET} {SHORT} --num-instances 2 --num-requests 300 {flags}"), &[])
}

#[test]
fn its_rows_agree_with_the_requests() {
    let ran =
        fixed("--rate 150 --set pools.0.engine.max_num_seqs=8 --slo-ttft default=500ms").run();
    let row_of = |time: fleetwarp_warp::SimTime| (time.micros() / ROW.micros()) as usize;
    for (index, row) in ran.timeline.iter().enumerate() {
        let count = |is_counted: &dyn Fn(&RequestRecord) -> bool| {
            ran.requests.iter().filter(|request| is_counted(request)).count() as u64
        };
        assert_eq!(row.arrivals, count(&|it| row_of(it.arrival) == index));
        assert_eq!(row.completions, count(&|it| row_of(it.end) == index));
        assert_eq!(
            row.in_flight,
            count(&|it| (row_of(it.arrival)..row_of(it.end)).contains(&index))
        );
        let good = count(&|it| row_of(it.end) == index && it.ttft().unwrap().micros() <= 500_000);
        let share = good as f64 / row.completions as f64;
        assert!(row.slo_attainment.map_or(row.completions == 0, |it| (it - share).abs() < 1e-6));
        // The engines' gauges are those of the step under way, so they lead or lag by a few.
        assert!(row.in_flight.abs_diff(row.queue_depth + row.running) < 12, "{row:?}");
        assert_eq!((row.ready_instances, row.gpus), (2, 8));
    }
    let (peak, last) = (ran.row(2.0), ran.timeline.last().unwrap());
    assert!(peak.queue_depth > 50 && peak.kv_usage > Some(0.0) && peak.ttft_p99_ms > Some(500.0));
    assert_eq!((last.in_flight, last.running, last.kv_usage), (0, 0, Some(0.0)));
}

#[test]
fn it_changes_no_result_and_is_the_same_under_forced_rollbacks() {
    let case = fixed("--rate 150 --router-shards 2 --horizon 1100ms");
    let (run, ran) = (assemble(&case.flags), case.run());
    assert_eq!(ran.json, results(&case.flags).0);
    assert_eq!(ran.timeline.last().unwrap().time_s, 1.1);
    let csv = |executor: &Executor| {
        let (detail, mut out) = (Detail { timeline: Some(ROW), ..Detail::default() }, Vec::new());
        let timeline = run.execute(executor, detail, None).unwrap().timeline.unwrap();
        fleetwarp_formats::results::write_timeline_csv(&timeline, &mut out).unwrap();
        String::from_utf8(out).unwrap()
    };
    let expected = csv(&Executor::Sequential);
    assert!(expected.starts_with("time_s,arrivals,completions,") && expected.lines().count() == 6);
    assert_eq!(csv(&forcing_rollbacks(&run, 3, 1)), expected);
}
