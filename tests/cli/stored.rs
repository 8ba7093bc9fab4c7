//! Files of each format's earlier versions, as the release of that version wrote or read them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::*;

const JOURNAL: &str = "rows.csv.parts/0-of-1.journal";

fn version_1() -> TempDir {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/version-1");
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("rows.csv.parts")).unwrap();
    let names = stored.read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    for name in names.chain([JOURNAL.into()]).filter(|name| stored.join(name).is_file()) {
        fs::write(folder.path().join(&name), fs::read(stored.join(name)).unwrap()).unwrap();
    }
    folder
}

fn json_in(folder: &TempDir, line: &str) -> Value {
    let mut command = command(&format!("{line} --format json"));
    stdout_of(command.current_dir(folder).output().unwrap()).parse().unwrap()
}

fn text(folder: &TempDir, name: impl AsRef<Path>) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

#[test]
fn scenarios_studies_and_an_exported_trace_of_version_1_open_whole() {
    let folder = version_1();
    let recorded: Value = text(&folder, JOURNAL).lines().next().unwrap().parse().unwrap();
    // All but the columns that depend on when the replies came.
    let requests = |name| {
        let mut rows = csv::Reader::from_path(folder.path().join(name)).unwrap();
        let mut rows: Vec<BTreeMap<String, String>> =
            rows.deserialize().map(Result::unwrap).collect();
        rows.iter_mut().for_each(|row| {
            row.retain(|column, _| !column.contains("chunk") && column != "think_time_us")
        });
        rows
    };
    for scenario in ["fleet.yaml", "cheapest.yaml"] {
        let line =
            format!("replay --scenario {scenario} --trace exported.yaml --trace-output again");
        let results = json_in(&folder, &line);
        for key in ["completed_requests", "total_input_tokens", "total_output_tokens"] {
            assert_eq!(results[key], recorded["results"][key], "{key}");
        }
        assert_eq!(requests("again.csv"), requests("exported.csv"));
        assert_eq!(
            text(&folder, "again.yaml").replace("replayed", "generated"),
            text(&folder, "exported.yaml")
        );
    }
    json_in(&folder, "search search.yaml --seeds 1 --output found");
    assert!(text(&folder, "found/cheapest.yaml").contains("max_num_seqs: 32"));
}

#[test]
fn a_sweep_of_version_1_is_simulated_again_and_keeps_its_journal_and_its_rows() {
    let folder = version_1();
    let (journal, rows) = (text(&folder, JOURNAL), text(&folder, "rows.csv"));
    let sweep = "sweep sweep.yaml --output rows.csv";
    let shard = command(&format!("{sweep} --shard 1/2")).current_dir(&folder).output().unwrap();
    let stderr = String::from_utf8(shard.stderr).unwrap();
    assert!(stderr.contains("fleetwarp 0.1.0 (2 in all) are kept") && !stderr.contains("damaged"));
    // The one result of this build is not mixed with the others.
    json_in(&folder, &format!("{sweep} --merge"));
    assert_eq!(
        (text(&folder, JOURNAL), text(&folder, "rows.csv")),
        (journal.clone(), rows.clone())
    );

    assert_eq!(json_in(&folder, sweep)["simulated"], 1);
    assert_eq!(json_in(&folder, sweep)["reused"], 2);
    assert!(text(&folder, JOURNAL).starts_with(&journal));
    let parts =
        folder.path().join("rows.csv.parts").read_dir().unwrap().map(|it| it.unwrap().path());
    let copies = parts.filter(|path| path.extension().is_some_and(|it| it == "csv"));
    assert_eq!(Vec::from_iter(copies.map(|path| text(&folder, path))), [rows]);
}

#[test]
fn shards_of_version_1_merge_into_the_rows_that_it_would_write() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/shards-v1");
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("rows.jsonl.parts")).unwrap();
    let copy = |name: &str| fs::copy(stored.join(name), folder.path().join(name)).unwrap();
    let merge = || {
        let mut merge = command("sweep sweep.yaml --output rows.jsonl --merge");
        let output = merge.current_dir(&folder).output().unwrap();
        (output.status.success(), String::from_utf8(output.stderr).unwrap())
    };
    copy("sweep.yaml");
    copy("rows.jsonl.parts/0-of-2.journal");
    assert!(merge().1.contains("are not finished") && !folder.path().join("rows.jsonl").exists());

    copy("rows.jsonl.parts/1-of-2.journal");
    let (succeeded, stderr) = merge();
    assert!(
        succeeded && stderr.contains("all rows are the results of fleetwarp 0.1.0"),
        "{stderr}"
    );
    assert_eq!(text(&folder, "rows.jsonl"), fs::read_to_string(stored.join("rows.jsonl")).unwrap());

    let other_study = text(&folder, "sweep.yaml").replace("num-requests: 2", "num-requests: 3");
    fs::write(folder.path().join("sweep.yaml"), other_study).unwrap();
    assert!(!merge().0);
}
