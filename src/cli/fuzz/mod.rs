//! Feeds every reader damaged copies of a good sample. It may refuse them, but not panic or hang.
//!
//! `FLEETWARP_FUZZ=SEEDS cargo test --lib fuzz` makes a longer run, where `SEEDS` is a range such as
//! `0..2000`. With `FLEETWARP_FUZZ_RUNS=1`, every copy that is accepted is simulated too, which takes
//! far longer. `FLEETWARP_FUZZ_ONLY` picks the samples whose names hold its text.

mod mutate;
mod targets;

use std::fs;
use std::ops::Range;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use targets::{TARGETS, Target};

const USUAL_SEEDS: Range<u64> = 0..100;
/// Long enough for the largest fleet that is allowed, without optimisation.
const PATIENCE: Duration = Duration::from_secs(120);

#[test]
fn no_damaged_input_panics_or_hangs() {
    let asked = std::env::var("FLEETWARP_FUZZ").ok().map(|seeds| {
        let (first, end) =
            seeds.split_once("..").expect("FLEETWARP_FUZZ is a range such as 0..2000");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let only = std::env::var("FLEETWARP_FUZZ_ONLY").unwrap_or_default();
    let runs = std::env::var_os("FLEETWARP_FUZZ_RUNS").is_some();
    let folder = samples();
    let mut failures = Vec::new();
    for target in TARGETS.iter().filter(|target| target.file.contains(&only)) {
        let seeds = asked.clone().unwrap_or(USUAL_SEEDS);
        failures.extend(fuzz(target, folder.path(), seeds, runs));
    }
    if !failures.is_empty() {
        panic!("{}\nThe copies are in {}", failures.join("\n"), folder.keep().display());
    }
}

/// A folder with the samples, the built-in catalog and the built-in registry.
fn samples() -> tempfile::TempDir {
    fn copy(from: &Path, to: &Path) {
        fs::create_dir_all(to).unwrap();
        for entry in from.read_dir().unwrap().map(Result::unwrap) {
            let (from, to) = (entry.path(), to.join(entry.file_name()));
            if from.is_dir() { copy(&from, &to) } else { _ = fs::copy(from, to).unwrap() }
        }
    }
    let folder = tempfile::Builder::new().prefix("fleetwarp-fuzz-").tempdir().unwrap();
    for source in ["tests/fuzz", "scenarios"] {
        copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join(source), folder.path());
    }
    folder
}

/// Returns a line for each copy that failed, which is kept beside the sample.
fn fuzz(target: &'static Target, folder: &Path, seeds: Range<u64>, runs: bool) -> Vec<String> {
    let path = folder.join(target.file);
    let sample = fs::read(&path).unwrap();
    let mut failures = Vec::new();
    // A sample that has gone stale would test nothing but the first error.
    if let Err(refusal) = target.attempt(folder, true) {
        failures.push(format!("{}: the sample is refused: {refusal}", target.file));
    }
    for seed in seeds {
        let copy = mutate::mutated(&sample, &mut ChaCha8Rng::seed_from_u64(seed));
        fs::write(&path, &copy).unwrap();
        if let Some(problem) = problem(target, folder.to_owned(), runs, seed) {
            fs::write(path.with_added_extension(seed.to_string()), copy).unwrap();
            failures.push(format!("{}.{seed}: {problem}", target.file));
        }
    }
    fs::write(path, sample).unwrap();
    failures
}

fn problem(target: &'static Target, folder: PathBuf, runs: bool, seed: u64) -> Option<String> {
    let (sender, receiver) = channel();
    let attempt = move || sender.send(catch_unwind(|| target.attempt(&folder, runs)));
    // As much stack as a main thread has, and a name that a panic's message shows.
    let thread = std::thread::Builder::new().name(format!("{}.{seed}", target.file));
    thread.stack_size(8 << 20).spawn(attempt).unwrap();
    match receiver.recv_timeout(PATIENCE) {
        Ok(Ok(Err(refusal))) if refusal.contains("panicked") => Some(refusal),
        Ok(Ok(_)) => None,
        Ok(Err(_)) | Err(RecvTimeoutError::Disconnected) => Some("panics".to_owned()),
        Err(RecvTimeoutError::Timeout) => Some("hangs".to_owned()),
    }
}
