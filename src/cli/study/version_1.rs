//! Tells which run a line of a journal of version 1 is of.
//!
//! Such lines are in the order in which their runs ended, and each has only a hash of its run's
//! arguments, scenario and files. So that hash is worked out again for every run of the grid.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use fleetwarp_base::InputError;
use fleetwarp_formats::scenario::{
    ScenarioFile, ScenarioWorkload, Sources, TrafficSources, version_1,
};
use fleetwarp_formats::{Source, inputs};
use fleetwarp_plan::study::Study;
use fleetwarp_plan::sweep::{Fingerprint, VERSION_1_BUILD};
use fleetwarp_plan::trial::Cores;
use parking_lot::Mutex;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::StudyFile;

/// For each run, the one of the `known` fingerprints that is its own, if any is.
pub fn of_each_run(
    study: &StudyFile,
    known: &BTreeSet<Fingerprint>,
) -> Result<Vec<Option<Fingerprint>>, InputError> {
    let contents = Mutex::new(BTreeMap::new());
    let content = |path: PathBuf| {
        contents.lock().entry(path).or_insert_with_key(|path| of_content(path)).clone()
    };
    let runs: Vec<usize> = (0..study.grid.points()).collect();
    Cores::all().try_map(&runs, |&run, _| {
        let (arguments, sources) = (study.arguments(run), study.sources(run));
        let file = sources.as_ref().map(|it| ScenarioFile::load(it, &it.library()?));
        let values = study.in_force(run).into_iter().flat_map(|it| it.values.iter().flatten());
        let mut paths =
            Vec::from_iter(values.map(|it| study.folder.join(it)).filter(|it| it.is_file()));
        let texts = match (&sources, &file) {
            (Ok(sources), Ok(Ok(file))) => {
                paths.extend(implied_paths(sources, file).iter().map(|it| study.folder.join(it)));
                version_1::candidates(file)
            }
            _ => vec![format!("{file:?}")],
        };
        let files: Vec<_> = paths.into_iter().map(content).collect::<Result<_, _>>()?;
        let hash = |text: &String| {
            xxh3_128(format!("({VERSION_1_BUILD:?}, {arguments:?}, {text}, {files:?})").as_bytes())
        };
        Ok(texts.iter().map(hash).find(|fingerprint| known.contains(fingerprint)))
    })
}

/// The folders that a run reads, and the files that no flag names.
fn implied_paths(sources: &Sources, file: &ScenarioFile) -> Vec<PathBuf> {
    let base = &sources.folder;
    let traffic = match &sources.traffic {
        TrafficSources::Synthetic(given) => Vec::from_iter(match (&given.spec, &file.workload) {
            (Some(path), _) => {
                Source::read_in(base, path).ok().and_then(|it| servegen_folder(base, &it))
            }
            (None, Some(ScenarioWorkload::Spec(spec))) => servegen_folder(base, spec),
            (None, _) => None,
        }),
        TrafficSources::Trace(trace) => trace_paths(&trace.path),
        TrafficSources::Agentic(given) => {
            Vec::from_iter(given.corpus.clone().or_else(|| given.corpus_path().ok()))
        }
    };
    [&sources.catalog, &sources.registry].into_iter().flatten().cloned().chain(traffic).collect()
}

/// A TraceV2 is a header and data under one name, either of which stands for both.
fn trace_paths(path: &Path) -> Vec<PathBuf> {
    let is_gzipped = path.extension().is_some_and(|it| it == "gz");
    let plain = if is_gzipped { path.with_extension("") } else { path.to_owned() };
    let is_header = plain.extension().is_some_and(|it| it == "yaml" || it == "yml");
    let others: &[&str] = if is_header { &["csv"] } else { &["yaml", "yml"] };
    others.iter().map(|it| plain.with_extension(it)).chain([path.to_owned()]).collect()
}

fn servegen_folder(base: &Path, spec: &Source) -> Option<PathBuf> {
    let document: serde_yaml::Value = serde_yaml::from_str(&spec.text).ok()?;
    let path = Path::new(document["servegen_data"]["path"].as_str()?);
    Some(if base.join(path).exists() {
        path.to_owned()
    } else {
        Path::new(&spec.origin).parent()?.join(path)
    })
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
