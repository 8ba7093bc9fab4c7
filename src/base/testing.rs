//! What the tests of every layer share.

use std::fmt::Debug;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::InputError;

/// `message` as the command line would give it.
pub fn as_flags(message: &str) -> String {
    super::setting::respell(message, |name| Some(format!("--{}", name.replace('_', "-"))))
}

/// Asserts that `result` is an error whose message holds every one of `parts`.
#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T, InputError>, parts: &[&str]) {
    let message = result.expect_err(&format!("should be refused with {parts:?}")).to_string();
    let message = as_flags(&message);
    for part in parts {
        assert!(message.contains(part), "`{part}` is not in: {message}");
    }
}

/// A temporary folder that holds `files`, each a path and a text.
pub fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

/// The top of the workspace.
pub fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

/// A path among the third-party files, which are not part of the project.
pub fn third_party(path: &str) -> PathBuf {
    repository().join("../shared/data").join(path)
}

/// Asserts that two documents have the same keys in the same order, and numbers equal to rounding.
#[track_caller]
pub fn assert_json_close(ours: &serde_json::Value, theirs: &serde_json::Value, path: &str) {
    use serde_json::Value::{Array, Number, Object};
    match (ours, theirs) {
        (Object(ours), Object(theirs)) => {
            assert_eq!(Vec::from_iter(ours.keys()), Vec::from_iter(theirs.keys()), "{path}");
            ours.iter().for_each(|(key, it)| {
                assert_json_close(it, &theirs[key], &format!("{path}.{key}"))
            });
        }
        (Array(ours), Array(theirs)) => {
            assert_eq!(ours.len(), theirs.len(), "{path}");
            for (index, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
                assert_json_close(ours, theirs, &format!("{path}[{index}]"));
            }
        }
        (Number(ours), Number(theirs)) => {
            let [ours, theirs] = [ours, theirs].map(|number| number.as_f64().unwrap());
            assert!(
                (ours - theirs).abs() <= 1e-9 * (1.0 + theirs.abs()),
                "{path}: {ours}, {theirs}"
            );
        }
        _ => assert_eq!(ours, theirs, "{path}"),
    }
}
