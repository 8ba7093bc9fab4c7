//! Where input files come from: the disk, or the copy of `scenarios/` inside the binary.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use fleetwarp_base::bounded::{MAX_FILE_BYTES, MIB};
use fleetwarp_base::{InputError, Origin};
use fleetwarp_scenarios::BUILT_IN;
use include_dir::Dir;

use super::inputs::{self, consulted};

/// The text of an input file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// The file's name, for messages.
    pub origin: String,
    pub text: String,
}

impl Source {
    /// Reads a file from the disk.
    pub fn read(path: &Path) -> Result<Source, InputError> {
        Source::read_in(Path::new(""), path)
    }

    /// Reads the file at `path`, which starts from `base`. Messages name it by `path` alone.
    pub fn read_in(base: &Path, path: &Path) -> Result<Source, InputError> {
        let (origin, whole) = (path.display().to_string(), base.join(path));
        let renamed =
            |it: InputError| if it.is_from(whole.display()) { it.with_origin(&origin) } else { it };
        let text = read_text(&whole).map_err(renamed)?;
        Ok(Source { origin, text })
    }
}

/// Reads a text file whole.
pub fn read_text(path: &Path) -> Result<String, InputError> {
    inputs::before_reading(path)?;
    let error = |problem: String, remedy| InputError::new(path.display(), "", problem, remedy);
    let unreadable = |cause| error(format!("cannot be read: {cause}"), "check the path");
    let mut file = File::open(path).map_err(unreadable)?.take(MAX_FILE_BYTES + 1);
    let mut bytes = Vec::new();
    decoded(&mut file).read_to_end(&mut bytes).map_err(unreadable)?;
    if file.limit() == 0 {
        let problem = format!("is larger than {} MiB", MAX_FILE_BYTES / MIB);
        return Err(error(problem, "check that it is the right file"));
    }
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.ok_or_else(|| not_text(path.display(), ""))
}

/// Turns UTF-16 that has a byte-order mark into UTF-8, and drops the mark. Other bytes pass through,
/// so that a reader can name the line that is not UTF-8.
pub(super) fn decoded<R: Read>(bytes: R) -> DecodeReaderBytes<R, Vec<u8>> {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// For bytes that are not UTF-8, and for the zeros of UTF-32 and of UTF-16 without its mark.
pub(super) fn not_text(origin: impl fmt::Display, place: impl fmt::Display) -> InputError {
    InputError::new(origin, place, "is not UTF-8 text", "save it as UTF-8")
}

/// A folder of input files. Paths within it are written with `/` on every platform.
#[derive(Clone, Debug)]
pub(super) enum Folder {
    /// Messages name its files by `root`, which starts from `base`.
    Disk { base: PathBuf, root: PathBuf },
    /// A prefix within `scenarios/`: empty, or ending in `/`.
    BuiltIn(&'static str),
}

impl Folder {
    /// The folder `base`, whose files messages name by their paths within it.
    pub fn at(base: &Path) -> Folder {
        Folder::Disk { base: base.to_owned(), root: PathBuf::new() }
    }

    /// The folder that `flag` gave, which must hold `landmark`, or else the built-in one.
    pub fn open(
        flag: &str,
        given: Option<&Path>,
        landmark: &str,
        built_in: &'static str,
    ) -> Result<Folder, InputError> {
        match given {
            None => Ok(Folder::BuiltIn(built_in)),
            Some(path) if path.join(landmark).is_dir() => {
                Ok(Folder::Disk { base: PathBuf::new(), root: path.to_owned() })
            }
            Some(path) => Err(InputError::new(
                flag,
                path.display(),
                format!("is not a folder that holds `{landmark}/`"),
                "check the path, or leave the flag out to use the built-in files",
            )),
        }
    }

    pub fn contains(&self, file: &str) -> bool {
        match self {
            // Not `is_file`, which would turn away a pipe such as `/dev/stdin`.
            Folder::Disk { base, root } => {
                consulted(&base.join(root).join(file)).metadata().is_ok_and(|found| !found.is_dir())
            }
            Folder::BuiltIn(root) => BUILT_IN.get_file(format!("{root}{file}")).is_some(),
        }
    }

    pub fn read(&self, file: &str) -> Result<Source, InputError> {
        match self {
            Folder::Disk { base, root } => Source::read_in(base, &root.join(file)),
            Folder::BuiltIn(root) => {
                let origin = format!("built-in {root}{file}");
                match BUILT_IN.get_file(format!("{root}{file}")).and_then(|f| f.contents_utf8()) {
                    Some(text) => Ok(Source { origin, text: text.to_owned() }),
                    None => Err(InputError::new(origin, "", "does not exist", "check the name")),
                }
            }
        }
    }

    /// The sorted names for which `<subfolder><name><suffix>` is a file.
    pub fn names(&self, subfolder: &str, suffix: &str) -> Vec<String> {
        let paths: Vec<PathBuf> = match self {
            Folder::Disk { base, root } => {
                let entries = consulted(&base.join(root).join(subfolder))
                    .read_dir()
                    .into_iter()
                    .flatten()
                    .flatten();
                entries.map(|entry| entry.path()).collect()
            }
            Folder::BuiltIn(root) => {
                let path = format!("{root}{subfolder}");
                let dir = if path.is_empty() { Some(&BUILT_IN) } else { BUILT_IN.get_dir(path) };
                dir.into_iter().flat_map(Dir::entries).map(|entry| entry.path().into()).collect()
            }
        };
        let mut names: Vec<String> = paths
            .iter()
            .filter_map(|path| path.file_name()?.to_str())
            .map(|name| name.strip_suffix(suffix).unwrap_or(name).to_owned())
            .filter(|name| self.contains(&format!("{subfolder}{name}{suffix}")))
            .collect();
        names.sort();
        names
    }

    /// Reads `<subfolder><name><suffix>`. If there is none, the error lists the names that exist.
    pub fn entry(&self, subfolder: &str, name: &str, suffix: &str) -> Result<Source, LookupError> {
        let file = format!("{subfolder}{name}{suffix}");
        if self.contains(&file) {
            return Ok(self.read(&file)?);
        }
        Err(LookupError::Unknown {
            problem: format!("`{name}` is not in {self}{subfolder}"),
            known: self.names(subfolder, suffix),
        })
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Folder::Disk { root, .. } => write!(formatter, "{}", root.join("").display()),
            Folder::BuiltIn(root) => write!(formatter, "the built-in {root}"),
        }
    }
}

/// Why a named entry could not be had.
#[derive(Debug)]
pub enum LookupError {
    /// No entry has the name, which is the fault of whoever gave it.
    Unknown { problem: String, known: Vec<String> },
    /// The entry's own file is bad.
    Invalid(InputError),
}

impl LookupError {
    /// The message for a name given at `place` in `origin`. `flag` chooses another folder.
    pub fn at(self, origin: &Origin, place: &str, flag: &str) -> InputError {
        match self {
            LookupError::Invalid(error) => error,
            LookupError::Unknown { problem, known } => {
                let elsewhere = format!("give {flag} a folder that has it");
                let remedy = match known.as_slice() {
                    [] => elsewhere,
                    known => format!("choose one of {}, or {elsewhere}", known.join(", ")),
                };
                origin.error(place, problem, remedy)
            }
        }
    }
}

impl From<InputError> for LookupError {
    fn from(error: InputError) -> LookupError {
        LookupError::Invalid(error)
    }
}
