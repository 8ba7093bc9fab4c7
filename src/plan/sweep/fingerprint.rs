//! Names a run by its inputs, so that a result is never reused after one of them has changed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use xxhash_rust::xxh3::Xxh3;

use crate::plan::trial::{Cores, Parser};
use crate::spec::InputError;
use crate::spec::study::{Grid, Setting};

/// The flags that name a folder all of whose files count.
const LIBRARY_FLAGS: [&str; 2] = ["catalog", "registry"];

pub type Fingerprint = u128;

/// Covers fleetwarp's version, the run's arguments, the files that they name, and the scenario
/// as it is read, which holds the text of the files that it names in turn.
pub fn of_each_run(grid: &Grid, parser: Parser) -> Result<Vec<Fingerprint>, InputError> {
    let mut contents = BTreeMap::new();
    for path in grid.all_settings().flat_map(named_paths) {
        if !contents.contains_key(path) {
            contents.insert(path, of_content(path)?);
        }
    }
    let runs: Vec<usize> = (0..grid.points()).collect();
    Ok(Cores::all().map(&runs, |&run, _| {
        let arguments = grid.arguments(run);
        let scenario = parser(&arguments).map(|setup| setup.scenario());
        let paths = grid.settings(run).into_iter().flat_map(named_paths);
        let files: Vec<_> = paths.map(|path| contents.get(path)).collect();
        let inputs = (env!("CARGO_PKG_VERSION"), arguments, scenario, files);
        xxhash_rust::xxh3::xxh3_128(format!("{inputs:?}").as_bytes())
    }))
}

fn named_paths(setting: &Setting) -> impl Iterator<Item = &Path> {
    let is_library = setting.flag.as_deref().is_some_and(|flag| LIBRARY_FLAGS.contains(&flag));
    let paths = setting.values.iter().flatten().map(Path::new);
    paths.filter(move |path| path.is_file() || (is_library && path.is_dir()))
}

fn of_content(path: &Path) -> Result<Fingerprint, InputError> {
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
