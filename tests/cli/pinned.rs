//! The whole output of one small case for each feature, so that no result changes unnoticed.
//!
//! After a change that is meant to move results, renew the snapshots and read their diff:
//! `INSTA_UPDATE=always cargo test --test cli pinned`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::*;

/// On each line a name, and then the arguments. `scripts/pin.py` runs these too.
const CASES: &str = include_str!("../pinned/features.txt");

/// The text of each file under `folder`, by its path from there.
fn files(folder: &Path) -> BTreeMap<PathBuf, String> {
    let (mut found, mut pending) = (BTreeMap::new(), vec![folder.to_owned()]);
    while let Some(path) = pending.pop() {
        if path.is_file() {
            let name = path.strip_prefix(folder).unwrap().to_owned();
            found.insert(name, fs::read_to_string(&path).unwrap());
        // A sweep's journal names the build, and its rows have the same results.
        } else if !path.to_string_lossy().ends_with(".parts") {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        }
    }
    found
}

/// What the command prints and writes, in a folder that holds `inputs`.
fn whole_output(arguments: &str, inputs: &BTreeMap<PathBuf, String>) -> String {
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path().canonicalize().unwrap();
    for (name, text) in inputs {
        fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        fs::write(folder.join(name), text).unwrap();
    }
    let output = command(arguments).current_dir(&folder).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    let mut whole = format!("--- stdout\n{}--- stderr\n{stderr}", stdout_of(output));
    for (name, text) in files(&folder) {
        if inputs.get(&name) != Some(&text) {
            whole += &format!("--- {}\n{text}", name.display());
        }
    }
    whole.replace(folder.to_str().unwrap(), "TEMPORARY")
}

#[test]
fn each_feature_gives_its_pinned_output() {
    let inputs = files(Path::new("tests/pinned/inputs"));
    for line in CASES.lines().filter(|line| !line.starts_with('#')) {
        let (name, arguments) = line.split_once(' ').unwrap();
        insta::assert_snapshot!(name, whole_output(arguments, &inputs), arguments);
    }
}
