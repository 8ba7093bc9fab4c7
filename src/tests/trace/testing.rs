//! What the tests of every format share.

use std::path::{Path, PathBuf};

use fleetwarp_base::InputError;
use fleetwarp_workload::{Request, Workload};
use tempfile::NamedTempFile;

/// Arrival in microseconds, prompt tokens, output tokens.
pub type Replayed = (u64, u32, u32);

pub fn saved(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

pub fn shared_data(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data").join(path)
}

/// What `fleetwarp replay` makes of `path` and `flags`.
pub fn open(path: &Path, flags: &str) -> Result<Workload, InputError> {
    let flags = format!("--scenario any --trace {} {flags}", path.display());
    let options = crate::cli::parse_run(&flags)?;
    let fleetwarp_formats::scenario::TrafficSources::Trace(trace) = options.traffic else {
        unreachable!()
    };
    Ok(fleetwarp_formats::trace::read(&trace)?.demand(Some(0), options.horizon)?.workload)
}

pub fn requests(path: &Path, flags: &str) -> Vec<Request> {
    open(path, flags).unwrap().requests().unwrap().map(Result::unwrap).collect()
}

/// The requests of an open loop, and the warnings.
pub fn replay(path: &Path, flags: &str) -> (Vec<Replayed>, String) {
    let workload = open(path, flags).unwrap();
    let rows = workload.requests().unwrap().map(|request| {
        let request = request.unwrap();
        (request.arrival.micros(), request.prompt.tokens(), request.output_tokens)
    });
    let rows: Vec<_> = rows.collect();
    assert_eq!(workload.expected_requests(), Some(rows.len() as u64));
    (rows, workload.warnings().join("\n"))
}

pub fn read(bytes: impl AsRef<[u8]>) -> (Vec<Replayed>, String) {
    replay(saved(bytes).path(), "")
}

/// The requests, and their prompt and output tokens.
pub fn totals(rows: &[Replayed]) -> (usize, u32, u32) {
    (rows.len(), rows.iter().map(|row| row.1).sum(), rows.iter().map(|row| row.2).sum())
}

/// How many tokens two prompts start with in common.
pub fn common_tokens(one: &Request, other: &Request) -> u32 {
    let mut common = 0;
    for (one, other) in one.prompt.named.iter().zip(&other.prompt.named) {
        common += if one.content == other.content { one.tokens.min(other.tokens) } else { 0 };
        if one != other {
            break;
        }
    }
    common
}

#[track_caller]
pub fn assert_refused_with(flags: &str, bytes: impl AsRef<[u8]>, expected: &str) {
    let file = saved(bytes);
    let message = open(file.path(), flags).err().expect(expected).to_string();
    assert!(message.starts_with(&format!("{}: {expected}", file.path().display())), "{message}");
}

#[track_caller]
pub fn assert_refused(bytes: impl AsRef<[u8]>, expected: &str) {
    assert_refused_with("", bytes, expected);
}
