//! Writes results so that a failure never leaves a half-written file in place of a good one.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use fleetwarp_base::InputError;
use fleetwarp_base::spill::Temporary;
use fleetwarp_formats::Reservation;
use tempfile::NamedTempFile;

use super::Failure;

const STDOUT: [&str; 2] = ["/dev/stdout", "/dev/fd/1"];

/// A file that a flag asked for.
pub struct OutputFile {
    flag: &'static str,
    path: PathBuf,
    /// A pipe or a device needs none, since nothing replaces it.
    _reservation: Option<Reservation>,
}

impl OutputFile {
    /// As [`OutputFile::at`], for a flag that may be left out.
    pub fn check(flag: &'static str, path: Option<&Path>) -> Result<Option<OutputFile>, Failure> {
        path.map(|path| OutputFile::at(flag, path)).transpose()
    }

    /// Checks that the file can be written, so that a bad path fails before the run and not after.
    /// From here on it cannot be read as an input, or be another output.
    pub fn at(flag: &'static str, path: &Path) -> Result<OutputFile, Failure> {
        let target = replaceable(path);
        let _reservation =
            target.as_ref().map(|it| Reservation::new(flag, path, it)).transpose()?;
        let file = OutputFile { flag, path: path.to_owned(), _reservation };
        if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
            return Err(file.failure(&io::ErrorKind::IsADirectory.into()));
        }
        if let Some(target) = target {
            if is_read_only(&target) {
                let remedy = "choose another name, or make it writable";
                return Err(InputError::new(flag, path.display(), "is read-only", remedy).into());
            }
            let trial = Temporary::new(|| draft_beside(&target));
            trial.map_err(|error| file.failure(&error.kind().into()))?;
        }
        Ok(file)
    }

    pub fn write<T>(
        &self,
        content: impl FnOnce(&mut BufWriter<Outlet>) -> io::Result<T>,
    ) -> Result<T, Failure> {
        let mut drafts = Drafts::default();
        let value = drafts.add(self, content)?;
        drafts.keep().map(|()| value)
    }

    fn failure(&self, error: &io::Error) -> Failure {
        unwritable(self.flag, &self.path, error)
    }
}

/// Files of one flag that belong together, so that none replaces an earlier one until all are whole.
#[derive(Default)]
pub struct Drafts {
    flag: &'static str,
    /// Each with the file that it is to replace.
    written: Vec<(Temporary, PathBuf)>,
}

impl Drafts {
    pub fn add<T>(
        &mut self,
        file: &OutputFile,
        content: impl FnOnce(&mut BufWriter<Outlet>) -> io::Result<T>,
    ) -> Result<T, Failure> {
        let is_stdout = STDOUT.iter().any(|name| file.path == Path::new(name));
        let fill = |file: &File| {
            let mut out = BufWriter::with_capacity(1 << 16, Outlet { file, is_stdout });
            let value = content(&mut out)?;
            out.flush().map(|()| value)
        };
        self.flag = file.flag;
        Reservation::check_all()?;
        let written = match replaceable(&file.path) {
            Some(target) => Temporary::new(|| draft_beside(&target)).and_then(|draft| {
                // A private result stays private. Some file systems have no permissions to set.
                if let Ok(earlier) = target.metadata() {
                    let _ = draft.as_file().set_permissions(earlier.permissions());
                }
                let value = fill(draft.as_file())?;
                // A network file system may tell of a full disk only now.
                draft.as_file().sync_data()?;
                self.written.push((draft, target));
                Ok(value)
            }),
            None => File::options().append(true).open(&file.path).and_then(|file| fill(&file)),
        };
        written.map_err(|error| file.failure(&error))
    }

    pub fn keep(self) -> Result<(), Failure> {
        Temporary::persist_all(self.written)
            .map_err(|(path, error)| unwritable(self.flag, &path, &error))
    }
}

/// An open output. Stdout's reader may leave early under any name, but another pipe's has failed.
pub struct Outlet<'a> {
    file: &'a File,
    is_stdout: bool,
}

impl Write for Outlet<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.file.write(bytes) {
            Err(error) if self.is_stdout && error.kind() == io::ErrorKind::BrokenPipe => {
                Ok(bytes.len())
            }
            written => written,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Writes `file`, if one was asked for.
pub fn save(
    file: &Option<OutputFile>,
    content: impl FnOnce(&mut BufWriter<Outlet>) -> io::Result<()>,
) -> Result<(), Failure> {
    file.as_ref().map_or(Ok(()), |file| file.write(content))
}

/// Writes each text to its path: all of them, or none.
pub fn write_together<'a>(
    flag: &'static str,
    texts: impl IntoIterator<Item = (PathBuf, &'a str)>,
) -> Result<(), Failure> {
    let mut drafts = Drafts::default();
    for (path, text) in texts {
        drafts.add(&OutputFile::at(flag, &path)?, |out| out.write_all(text.as_bytes()))?;
    }
    drafts.keep()
}

/// Gives its absolute path.
pub fn make_folder(flag: &str, folder: &Path) -> Result<PathBuf, InputError> {
    std::fs::create_dir_all(folder).and_then(|()| std::path::absolute(folder)).map_err(|error| {
        let problem = format!("cannot be made a folder: {error}");
        InputError::new(flag, folder.display(), problem, "choose another path")
    })
}

/// Checks and reserves the files of `folder` that have one of `names`.
pub fn check_in(
    flag: &'static str,
    folder: &Path,
    names: impl IntoIterator<Item = String>,
) -> Result<Vec<OutputFile>, Failure> {
    names.into_iter().map(|name| OutputFile::at(flag, &folder.join(name))).collect()
}

/// Tells of every output that failed, so that no earlier file is taken for a new one.
pub fn all(outcomes: impl IntoIterator<Item = Result<(), Failure>>) -> Result<(), Failure> {
    let failures = outcomes.into_iter().filter_map(Result::err);
    failures.reduce(|earlier, next| format!("{earlier}\nerror: {next}").into()).map_or(Ok(()), Err)
}

fn unwritable(flag: &str, path: &Path, error: &io::Error) -> Failure {
    let from_csv = error.get_ref().and_then(|inner| inner.downcast_ref::<csv::Error>());
    let cause = match from_csv.map(csv::Error::kind) {
        Some(csv::ErrorKind::Io(cause)) => cause,
        _ => error,
    };
    let remedy = match cause.kind() {
        io::ErrorKind::BrokenPipe => "check the command that reads it",
        _ => "name a file in a folder that exists, is writable and has room",
    };
    InputError::new(flag, path.display(), format!("cannot be written: {error}"), remedy).into()
}

/// The file to replace, with links followed. A pipe or a device is written in place instead,
/// and so is a name such as `/dev/stdout` for a file that is already open.
fn replaceable(path: &Path) -> Option<PathBuf> {
    let names_a_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];
    match path.metadata() {
        Err(_) => Some(end_of_links(path)),
        Ok(_) if names_a_descriptor.iter().any(|name| path.starts_with(name)) => None,
        Ok(found) => path.canonicalize().ok().filter(|_| found.is_file()),
    }
}

/// A draft could take its place all the same, since that asks only the folder. Its permissions are
/// looked at too, because they do not stop root from opening it.
fn is_read_only(file: &Path) -> bool {
    let is_denied = |error: io::Error| error.kind() == io::ErrorKind::PermissionDenied;
    file.metadata().is_ok_and(|found| found.permissions().readonly())
        || File::options().append(true).open(file).is_err_and(is_denied)
}

/// Where a file that does not exist would be made.
fn end_of_links(path: &Path) -> PathBuf {
    const MAX_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(link.with_file_name("").join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS).last().unwrap_or_default()
}

fn draft_beside(target: &Path) -> io::Result<NamedTempFile> {
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty());
    // Opened as any other file, since a temporary one would be readable by its owner alone.
    tempfile::Builder::new()
        .prefix(".fleetwarp-")
        .make_in(folder.unwrap_or(Path::new(".")), |path| File::create_new(path))
}

/// Writes to stdout.
pub fn print(content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    let mut out = BufWriter::new(io::stdout().lock());
    printed(content(&mut out).and_then(|()| out.flush()))
}

/// Judges a write to stdout. A reader that has seen enough and left, as `head` does, is no error.
pub fn printed(written: io::Result<()>) -> Result<(), Failure> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("the results cannot be written to stdout: {error}").into())
        }
        _ => Ok(()),
    }
}
