//! The journals of a sweep: one file of JSON Lines for each shard, which is only appended to.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use fleetwarp_base::InputError;
use fleetwarp_formats::inputs::{self, Inputs};
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::filing::SettingsHash;
use super::stored::Stored;
use super::{Fingerprint, SweepPart};

/// A line of version 1 has one hash for its settings and files, and does not tell builds apart.
const FORMAT_VERSION: u64 = 2;
const EXTENSION: &str = "journal";
/// The file that names the build which last wrote the rows.
const ROWS_BUILD: &str = "rows-build";

/// How a run ended.
pub enum Entry {
    Results(Stored),
    Error(String),
}

/// An outcome, with the files that its run read.
pub(super) struct Filed {
    pub inputs: Arc<Inputs>,
    pub entry: Entry,
}

/// Everything in a folder of journals.
#[derive(Default)]
pub struct Journals {
    pub(super) folder: PathBuf,
    pub(super) build: &'static str,
    /// This build's, in the order of their lines.
    outcomes: BTreeMap<SettingsHash, Vec<Filed>>,
    /// Most runs read the same files, so each set is held once.
    inputs: BTreeSet<Arc<Inputs>>,
    /// How many results each other build has left.
    other_builds: BTreeMap<String, u64>,
    pub(super) of_version_1: BTreeMap<Fingerprint, Entry>,
    damaged: Vec<String>,
}

pub(super) struct Writer {
    path: PathBuf,
    build: &'static str,
    file: Mutex<File>,
    failure: OnceLock<InputError>,
}

impl Journals {
    /// Where the sweep whose rows go to `output` keeps its journals.
    pub fn folder_for(output: &Path) -> PathBuf {
        output.with_added_extension("parts")
    }

    pub(super) fn read(folder: &Path, build: &'static str) -> Result<Journals, InputError> {
        let mut journals = Journals { folder: folder.to_owned(), build, ..Journals::default() };
        let files = match fs::read_dir(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(journals),
            files => files.map_err(|error| unreadable(folder, &error))?,
        };
        let paths = files.map(|file| file.map(|file| file.path())).collect::<io::Result<Vec<_>>>();
        let mut paths = paths.map_err(|error| unreadable(folder, &error))?;
        paths.retain(|path| path.extension().is_some_and(|it| it == EXTENSION));
        paths.sort();
        paths.iter().try_for_each(|path| journals.read_file(path))?;
        Ok(journals)
    }

    fn read_file(&mut self, path: &Path) -> Result<(), InputError> {
        inputs::before_reading(path)?;
        let file = File::open(path).map_err(|error| unreadable(path, &error))?;
        for (number, line) in (1u64..).zip(BufReader::new(file).split(b'\n')) {
            let line = line.map_err(|error| unreadable(path, &error))?;
            let line: Value = serde_json::from_slice(&line).unwrap_or_default();
            if line["format_version"].as_u64().is_some_and(|version| version > FORMAT_VERSION) {
                let problem =
                    format!("is in a later format than this fleetwarp's {FORMAT_VERSION}");
                let remedy = "use the fleetwarp that wrote it, or remove the file";
                let place = format!("line {number}");
                return Err(InputError::new(path.display(), place, problem, remedy));
            }
            if self.take(&line).is_none() {
                self.damaged.push(format!(
                    "{}: line {number} is cut short or damaged, and is not used",
                    path.display()
                ));
            }
        }
        Ok(())
    }

    /// Gives `None` for a line that is not whole.
    fn take(&mut self, line: &Value) -> Option<()> {
        let entry = match Stored::in_line(line) {
            Some(stored) => Entry::Results(stored),
            None => Entry::Error(line["error"].as_str()?.to_owned()),
        };
        let build = match line["format_version"].as_u64()? {
            1 => super::VERSION_1_BUILD,
            _ => line["build"].as_str()?,
        };
        if build != self.build {
            if let Entry::Results(_) = entry {
                *self.other_builds.entry(build.to_owned()).or_default() += 1;
            }
            if build == super::VERSION_1_BUILD {
                let fingerprint = Fingerprint::from_str_radix(line["inputs"].as_str()?, 16).ok()?;
                // A failure never replaces results.
                if !matches!(self.of_version_1.get(&fingerprint), Some(Entry::Results(_))) {
                    self.of_version_1.insert(fingerprint, entry);
                }
            }
            return Some(());
        }
        let settings = SettingsHash::from_str_radix(line["settings"].as_str()?, 16).ok()?;
        let inputs: Inputs = serde_json::from_value(line["files"].clone()).ok()?;
        if inputs.values().all(|content| content != inputs::STREAM) {
            self.add(settings, inputs, entry);
        }
        Some(())
    }

    pub(super) fn add(&mut self, settings: SettingsHash, inputs: Inputs, entry: Entry) {
        let inputs = self.inputs.get(&inputs).cloned().unwrap_or_else(|| Arc::new(inputs));
        self.inputs.insert(Arc::clone(&inputs));
        self.outcomes.entry(settings).or_default().push(Filed { inputs, entry });
    }

    pub(super) fn get(&self, settings: SettingsHash) -> &[Filed] {
        self.outcomes.get(&settings).map_or(&[], Vec::as_slice)
    }

    /// `used` is the build whose results make the rows.
    pub(super) fn warnings(&self, used: &str) -> impl Iterator<Item = String> {
        let ours = self.build;
        let unused = self.other_builds.iter().map(move |(build, count)| {
            let folder = self.folder.display();
            match build == used {
                true => format!(
                    "{folder}: all rows are the results of fleetwarp {build}; leave out ‹merge› to \
                     simulate them with {ours}, whose results may differ"
                ),
                false => format!(
                    "{folder}: the results of fleetwarp {build} ({count} in all) are kept there but \
                     not used, as this is {ours}"
                ),
            }
        });
        self.damaged.iter().cloned().chain(unused)
    }

    /// Copies the `rows` that another build wrote into the folder, since this one cannot write them
    /// again. Gives the copy's path.
    pub fn keep_rows_of_other_build(&self, rows: &Path) -> Result<Option<PathBuf>, InputError> {
        let marker = self.folder.join(ROWS_BUILD);
        if self.other_builds.is_empty()
            || fs::read(marker).is_ok_and(|it| it == self.build.as_bytes())
        {
            return Ok(None);
        }
        let name = format!("earlier-{:.12}", inputs::content_of(rows));
        let copy = self.folder.join(name).with_extension(rows.extension().unwrap_or_default());
        let copied = rows.is_file().then(|| fs::copy(rows, &copy)).transpose();
        Ok(copied.map_err(|error| unwritable(&copy, &error))?.and(Some(copy)))
    }

    /// Notes whose results the rows are. Failing to costs only a needless copy of them.
    pub fn claim_rows(&self, build: &str) {
        let _ = fs::write(self.folder.join(ROWS_BUILD), build);
    }

    pub(super) fn writer(&self, shard: SweepPart) -> Result<Writer, InputError> {
        let path = self.folder.join(format!("{shard}.{EXTENSION}"));
        if path.metadata().is_ok_and(|found| found.permissions().readonly()) {
            let remedy = "make it writable, or choose another ‹output›";
            return Err(InputError::new(path.display(), "", "is read-only", remedy));
        }
        let open = |()| File::options().read(true).append(true).create(true).open(&path);
        let file = fs::create_dir_all(&self.folder).and_then(open);
        let mut file = file.map_err(|error| unwritable(&path, &error))?;
        // Some cluster file systems have no locks, which is no reason to refuse to run.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            let remedy = "wait for it to end, or choose another ‹output›";
            return Err(InputError::new(path.display(), "", "another sweep is writing it", remedy));
        }
        inputs::before_reading(&path)?;
        end_last_line(&mut file).map_err(|error| unwritable(&path, &error))?;
        Ok(Writer { path, build: self.build, file: Mutex::new(file), failure: OnceLock::new() })
    }
}

impl Writer {
    /// Returns once the entry is on the disk.
    pub fn append(
        &self,
        settings: SettingsHash,
        inputs: &Inputs,
        entry: &Entry,
    ) -> Result<(), InputError> {
        let ours = self.build;
        let outcome = match entry {
            Entry::Results(stored) => stored.to_string(),
            Entry::Error(error) => format!("\"error\":{}", Value::from(error.as_str())),
        };
        let files =
            inputs.iter().map(|(path, it)| (path.display().to_string(), it.as_str().into()));
        let files = Value::Object(Map::from_iter(files));
        let line = format!(
            "{{\"format_version\":{FORMAT_VERSION},\"build\":\"{ours}\",\
             \"settings\":\"{settings:032x}\",\"files\":{files},{outcome}}}\n"
        );
        let mut file = self.file.lock();
        let written = file.write_all(line.as_bytes()).and_then(|()| file.sync_data());
        written.map_err(|error| self.failure.get_or_init(|| unwritable(&self.path, &error)).clone())
    }

    /// Fails if an entry could not be written, since further runs would then be wasted.
    pub fn check(&self) -> Result<(), InputError> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }
}

/// A kill can leave half a line, which must not swallow the next one.
fn end_last_line(file: &mut File) -> io::Result<()> {
    let mut last = *b"\n";
    if file.metadata()?.len() > 0 {
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
    }
    if last == *b"\n" { Ok(()) } else { file.write_all(b"\n") }
}

fn unreadable(path: &Path, error: &io::Error) -> InputError {
    InputError::new(path.display(), "", format!("cannot be read: {error}"), "check its permissions")
}

fn unwritable(path: &Path, error: &io::Error) -> InputError {
    let remedy = "put ‹output› in a folder that is writable and has room";
    InputError::new(path.display(), "", format!("cannot be written: {error}"), remedy)
}
