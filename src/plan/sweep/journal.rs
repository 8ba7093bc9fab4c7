//! The journals of a sweep: one file of JSON Lines for each shard, which is only appended to.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use parking_lot::Mutex;
use serde_json::Value;

use super::Shard;
use super::fingerprint::Fingerprint;
use crate::spec::InputError;

const FORMAT_VERSION: u64 = 1;
const EXTENSION: &str = "journal";

/// How a run ended.
pub enum Entry {
    /// A JSON object, kept as text because that takes a tenth of the memory.
    Results(String),
    Error(String),
}

/// Everything in a folder of journals.
pub struct Journals {
    folder: PathBuf,
    entries: BTreeMap<Fingerprint, Entry>,
    pub(super) warnings: Vec<String>,
}

pub(super) struct Writer {
    path: PathBuf,
    file: Mutex<File>,
    failure: OnceLock<InputError>,
}

impl Journals {
    /// Where the sweep whose rows go to `output` keeps its journals.
    pub fn folder_for(output: &Path) -> PathBuf {
        output.with_added_extension("parts")
    }

    pub(super) fn read(folder: &Path) -> Result<Journals, InputError> {
        let mut journals =
            Journals { folder: folder.to_owned(), entries: BTreeMap::new(), warnings: Vec::new() };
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
        let file = File::open(path).map_err(|error| unreadable(path, &error))?;
        for (number, line) in (1u64..).zip(BufReader::new(file).split(b'\n')) {
            let line = line.map_err(|error| unreadable(path, &error))?;
            let line: Value = serde_json::from_slice(&line).unwrap_or_default();
            if line["format_version"].as_u64().is_some_and(|version| version != FORMAT_VERSION) {
                let problem =
                    format!("is not in format {FORMAT_VERSION}, which this fleetwarp reads");
                let remedy = "use the fleetwarp that wrote it, or remove the file";
                return Err(InputError::new(
                    path.display(),
                    format!("line {number}"),
                    problem,
                    remedy,
                ));
            }
            match decode(&line) {
                Some((fingerprint, entry)) => self.add(fingerprint, entry),
                None => self.warnings.push(format!(
                    "{}: line {number} is cut short or damaged, and is not used",
                    path.display()
                )),
            }
        }
        Ok(())
    }

    /// A failure never replaces results.
    pub(super) fn add(&mut self, fingerprint: Fingerprint, entry: Entry) {
        if !matches!(self.get(fingerprint), Some(Entry::Results(_))) {
            self.entries.insert(fingerprint, entry);
        }
    }

    pub(super) fn get(&self, fingerprint: Fingerprint) -> Option<&Entry> {
        self.entries.get(&fingerprint)
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn writer(&self, shard: Shard) -> Result<Writer, InputError> {
        let path = self.folder.join(format!("{shard}.{EXTENSION}"));
        let open = |()| File::options().read(true).append(true).create(true).open(&path);
        let file = fs::create_dir_all(&self.folder).and_then(open);
        let mut file = file.map_err(|error| unwritable(&path, &error))?;
        // Some cluster file systems have no locks, which is no reason to refuse to run.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            let remedy = "wait for it to end, or choose another --output";
            return Err(InputError::new(path.display(), "", "another sweep is writing it", remedy));
        }
        end_last_line(&mut file).map_err(|error| unwritable(&path, &error))?;
        Ok(Writer { path, file: Mutex::new(file), failure: OnceLock::new() })
    }
}

impl Writer {
    /// Returns once the entry is on the disk.
    pub fn append(&self, fingerprint: Fingerprint, entry: &Entry) -> Result<(), InputError> {
        let outcome = match entry {
            Entry::Results(results) => format!("\"results\":{results}"),
            Entry::Error(error) => format!("\"error\":{}", Value::from(error.as_str())),
        };
        let line = format!(
            "{{\"format_version\":{FORMAT_VERSION},\"inputs\":\"{fingerprint:032x}\",{outcome}}}\n"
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

fn decode(line: &Value) -> Option<(Fingerprint, Entry)> {
    let fingerprint = Fingerprint::from_str_radix(line["inputs"].as_str()?, 16).ok()?;
    let entry = match &line["results"] {
        results @ Value::Object(_) => Entry::Results(results.to_string()),
        _ => Entry::Error(line["error"].as_str()?.to_owned()),
    };
    Some((fingerprint, entry))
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

pub(super) fn unwritable(path: &Path, error: &io::Error) -> InputError {
    let remedy = "put --output in a folder that is writable and has room";
    InputError::new(path.display(), "", format!("cannot be written: {error}"), remedy)
}
