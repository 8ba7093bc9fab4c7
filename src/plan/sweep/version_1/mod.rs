//! Tells which run a line of a journal of version 1 is of.
//!
//! Such lines are in the order in which their runs ended, and each has only a hash of its run's
//! arguments, scenario and files. So that hash is worked out again for every run of the grid.

mod scenario_text;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::base::InputError;
use crate::fleet::run::Traffic;
use crate::formats::study::{Grid, Setting};
use crate::formats::{Scenario, ScenarioWorkload, Source, inputs};
use crate::plan::trial::{Cores, Parser, Setup};

/// The only build that wrote this version.
pub const BUILD: &str = "0.1.0";

pub type Fingerprint = u128;

/// For each run, the one of the `known` fingerprints that is its own, if any is.
pub fn of_each_run<T: Sync>(
    grid: &Grid,
    parser: Parser,
    known: &BTreeMap<Fingerprint, T>,
) -> Result<Vec<Option<Fingerprint>>, InputError> {
    let contents = Mutex::new(BTreeMap::new());
    let content = |path: PathBuf| {
        contents.lock().entry(path).or_insert_with_key(|path| of_content(path)).clone()
    };
    let runs: Vec<usize> = (0..grid.points()).collect();
    Cores::all().try_map(&runs, |&run, _| {
        let arguments = grid.arguments(run);
        let setup = parser(&arguments);
        let scenario = setup.as_ref().map(Setup::scenario);
        let mut paths: Vec<_> = grid.settings(run).into_iter().flat_map(named_files).collect();
        let texts = match (&setup, &scenario) {
            (Ok(setup), Ok(Ok(scenario))) => {
                paths.extend(implied_paths(setup, scenario));
                scenario_text::candidates(scenario, &setup.options.overrides)
            }
            _ => vec![format!("{scenario:?}")],
        };
        let files: Vec<_> = paths.into_iter().map(content).collect::<Result<_, _>>()?;
        let hash = |text: &String| {
            xxh3_128(format!("({BUILD:?}, {arguments:?}, {text}, {files:?})").as_bytes())
        };
        Ok(texts.iter().map(hash).find(|fingerprint| known.contains_key(fingerprint)))
    })
}

fn named_files(setting: &Setting) -> impl Iterator<Item = PathBuf> {
    setting.values.iter().flatten().map(PathBuf::from).filter(|path| path.is_file())
}

/// The folders that a run reads, and the files that no flag names.
fn implied_paths(setup: &Setup, scenario: &Scenario) -> Vec<PathBuf> {
    let traffic = match &setup.traffic {
        Traffic::Synthetic(flags) => Vec::from_iter(match (&flags.spec, &scenario.workload) {
            (Some(path), _) => Source::read(path).ok().as_ref().and_then(servegen_folder),
            (None, Some(ScenarioWorkload::Spec(spec))) => servegen_folder(spec),
            (None, _) => None,
        }),
        Traffic::Trace(trace) => trace_paths(&trace.path),
        Traffic::Agentic(flags) => Vec::from_iter(flags.resolve().map(|spec| spec.corpus)),
    };
    let libraries = [&setup.options.catalog, &setup.options.registry];
    libraries.into_iter().flatten().cloned().chain(traffic).collect()
}

/// A TraceV2 is a header and data under one name, either of which stands for both.
fn trace_paths(path: &Path) -> Vec<PathBuf> {
    let is_gzipped = path.extension().is_some_and(|it| it == "gz");
    let plain = if is_gzipped { path.with_extension("") } else { path.to_owned() };
    let is_header = plain.extension().is_some_and(|it| it == "yaml" || it == "yml");
    let others: &[&str] = if is_header { &["csv"] } else { &["yaml", "yml"] };
    others.iter().map(|it| plain.with_extension(it)).chain([path.to_owned()]).collect()
}

fn servegen_folder(spec: &Source) -> Option<PathBuf> {
    let document: serde_yaml::Value = serde_yaml::from_str(&spec.text).ok()?;
    let path = Path::new(document["servegen_data"]["path"].as_str()?);
    Some(if path.exists() { path.to_owned() } else { Path::new(&spec.origin).parent()?.join(path) })
}

fn of_content(path: &Path) -> Result<Fingerprint, InputError> {
    inputs::before_reading(path)?;
    let mut hasher = Xxh3::new();
    absorb(path, &mut hasher).map_err(|error| {
        InputError::new(path.display(), "", format!("cannot be read: {error}"), "check the path")
    })?;
    Ok(hasher.digest128())
}

fn absorb(path: &Path, hasher: &mut Xxh3) -> io::Result<()> {
    if path.is_dir() {
        let names = path.read_dir()?.map(|entry| entry.map(|entry| entry.file_name()));
        let mut names = names.collect::<io::Result<Vec<_>>>()?;
        names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
        names.sort();
        for name in names {
            hasher.update(name.as_encoded_bytes());
            absorb(&path.join(name), hasher)?;
        }
    } else if path.is_file() {
        let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
        while let length @ 1.. = file.fill_buf()?.len() {
            hasher.update(file.buffer());
            file.consume(length);
        }
    }
    Ok(())
}
