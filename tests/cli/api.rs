//! The typed library gives what the command gives.

use std::num::{NonZeroU64, NonZeroUsize};
use std::time::Duration;

use fleetwarp::{Latency, Metric, Planner, Scenario, ScenarioBuilder, simulate};

const ONE: &str = "llama-8b-single-h100";

fn short() -> ScenarioBuilder {
    Scenario::builder(ONE).prompt_tokens(4000).output_tokens(8)
}

fn planner() -> Planner {
    Planner::default().seeds(NonZeroU64::MIN)
}

#[test]
fn a_built_scenario_gives_the_json_of_its_flags() {
    let built = short().set("pools.0.engine.max_num_seqs", 4).rate(9.0).seed(7);
    let built = built.horizon(Duration::from_secs(20)).warmup(Duration::from_secs(2));
    let flags = format!(
        "--scenario {ONE} --prompt-tokens 4000 --output-tokens 8 --rate 9 --seed 7 --horizon 20s \
         --warmup 2s --set pools.0.engine.max_num_seqs=4"
    );
    let report = built.build().unwrap().run_on(NonZeroUsize::MIN).unwrap();
    let expected = simulate(flags.split(' ')).unwrap().json;
    assert_eq!(report.to_json(), expected);
    let keys: serde_json::Value = serde_json::from_str(&expected).unwrap();
    assert_eq!(report.get(Latency::Ttft.percentile(99.0)), keys["ttft_p99_ms"].as_f64());
}

#[test]
fn a_trace_is_read_once_and_a_cluster_grows_for_its_instances() {
    let trace = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&trace, "time_ms,input_tokens,output_tokens\n0,90,5\n710,80,5\n").unwrap();
    let scenario = Scenario::builder(ONE).trace(trace.path()).trace_copies(3.0).build().unwrap();
    drop(trace);
    let report = scenario.with_instances(&[3]).unwrap().run().unwrap();
    assert_eq!([Metric::Completed, Metric::Gpus].map(|it| report.get(it)), [Some(6.0), Some(3.0)]);
}

#[test]
fn an_error_names_the_setting_and_no_flag() {
    let cases = [
        (short().rate(-1.0), "`rate`"),
        (
            short().set("pools.0.engine.max_num_seqs", "many"),
            r#"set("pools.0.engine.max_num_seqs")"#,
        ),
        (short().set("pools..x", 1), "key path"),
        (short().horizon(Duration::ZERO), "`horizon`"),
        (short().trace("any.csv"), "`trace`"),
        (short().num_instances(0), "`num_instances`"),
        (Scenario::builder("nowhere"), "`scenario`"),
    ];
    for (builder, expected) in cases {
        let message = builder.build().unwrap_err().to_string();
        assert!(message.contains(expected) && !message.contains("--"), "{message}");
    }
}

#[test]
fn a_sized_fleet_is_the_least_that_meets_its_target() {
    let (scenario, target) = (short().rate(20.0).build().unwrap(), ["ttft_p90<400ms"]);
    let plan = planner().size(&scenario, &target).unwrap();
    let count = plan.scenario.instances()[0];
    assert!(count > 1 && plan.gpus == u64::from(count) && plan.figures[0].mean < 400.0, "{count}");
    let fewer = planner().max_rate(&scenario.with_instances(&[count - 1]).unwrap(), &target);
    assert!(fewer.unwrap().requests_per_s < 21.0);
    assert!(Planner::default().seeds(NonZeroU64::MAX).size(&scenario, &target).is_err());
    assert!(!planner().size(&scenario, &["ttft_p90<1ms"]).unwrap_err().to_string().is_empty());
}

#[test]
fn a_search_and_a_comparison_tell_the_faster_chip() {
    let on = |chip| {
        let priced = short().set("cluster.hardware", chip).set("cluster.gpu_hour_usd", 2);
        priced.rate(12.0).num_requests(200).build().unwrap()
    };
    let chips = [on("a100-80"), on("b200")];
    let front = planner().search(&chips, &["ttft_p90<1s"]).unwrap();
    assert_eq!(Vec::from_iter(front.iter().map(|(index, _)| *index)), [1]);
    let figures = planner().compare(&chips[0], &chips[1]).unwrap();
    let ttft = figures.iter().find(|it| it.metric == Latency::Ttft.mean()).unwrap();
    assert!(ttft.difference.mean < 0.0 && ttft.other.mean < ttft.baseline.mean);
}
