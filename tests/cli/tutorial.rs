//! The commands of `docs/tutorial.md` work, and tell the story that it tells.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::{command, number, stdout_of};

/// The commands in a page's `sh` blocks, each as its words.
fn commands(page: &str) -> Vec<Vec<String>> {
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    blocks.map(|block| shlex::split(&block.replace("\\\n", " ")).unwrap()).collect()
}

#[test]
fn the_tutorial_goes_from_a_trace_to_a_costed_fleet() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(docs.join("tutorial")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    let run = |words: &Vec<String>| -> Value {
        assert_eq!(words[0], "fleetwarp");
        let mut command = command("");
        command.args(&words[1..]).arg("--format=json").current_dir(&folder);
        stdout_of(command.output().unwrap()).parse().unwrap()
    };
    let page = fs::read_to_string(docs.join("tutorial.md")).unwrap();
    let answers: Vec<Value> = commands(&page).iter().map(run).collect();
    let [today, sized, search, headroom, smaller_batches, plan] = &answers[..] else {
        panic!("the tutorial has {} commands", answers.len());
    };
    let cost = |answer: &Value| number(&answer["cost_usd_per_hour"]);

    assert!(number(&today["ttft_p95_ms"]) > 2_000.0);
    assert!(cost(&search["cheapest"]) <= cost(sized));
    assert!(number(&headroom["rate_scale"]) >= 1.0);
    let change = |key: &str| number(&smaller_batches["variants"][1]["differences"][key]["mean"]);
    assert!(change("itl_p99_ms") < 0.0);
    assert!(number(&plan["gpus"]) >= number(&search["cheapest"]["gpus"]) + 16.0);
    assert!(number(&plan["retried_pct"]) > 0.0);
    assert!(cost(plan) > cost(&search["cheapest"]));
    assert!(
        ["today", "search", "plan"]
            .iter()
            .all(|it| folder.path().join(format!("{it}.html")).exists())
    );
}
