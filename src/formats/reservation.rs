//! Keeps a command's outputs from replacing its inputs, or each other.
//!
//! Every reader tells of its file and every output is reserved, on whichever thread and in either
//! order. That covers the files which other files name. Files belong to the whole process, so
//! nothing is noted until its `main` asks for it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fleetwarp_base::InputError;
use parking_lot::Mutex;

static FILES: Mutex<Option<Files>> = Mutex::new(None);

#[derive(Default)]
struct Files {
    /// Each with the name that it was read under.
    inputs: BTreeMap<Identity, PathBuf>,
    /// Each with its flag and the name that this gave.
    outputs: BTreeMap<Identity, (&'static str, PathBuf)>,
}

/// The same for every name of a file.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    #[cfg(unix)]
    Inode(u64, u64),
    Path(PathBuf),
}

/// A file that is going to be written. It is reserved until this is dropped.
pub struct Reservation(Identity);

impl Reservation {
    /// Starts to note the files that are read.
    pub fn guard_inputs() {
        FILES.lock().get_or_insert_default();
    }

    /// Reserves the `path` that `flag` gave, whose links end at `target`.
    pub fn new(flag: &'static str, path: &Path, target: &Path) -> Result<Reservation, InputError> {
        let identity = Identity::of(target);
        if Identity::of_file(Path::new("/dev/stdout")).as_ref() == Some(&identity) {
            return Err(refusal(flag, path, "the file that stdout goes to"));
        }
        if let Some(files) = &mut *FILES.lock() {
            if let Some((other, _)) = files.outputs.get(&identity) {
                return Err(refusal(flag, path, &format!("the file of {other}")));
            }
            if let Some(input) = files.inputs.get(&identity) {
                return Err(replaces_input(flag, path, input));
            }
            files.outputs.insert(identity.clone(), (flag, path.to_owned()));
        }
        Ok(Reservation(identity))
    }

    /// The flag that has reserved `path`.
    pub fn flag_of(path: &Path) -> Option<&'static str> {
        Some(FILES.lock().as_ref()?.outputs.get(&Identity::of_file(path)?)?.0)
    }

    /// Whether any reserved file exists, and so might be an input.
    pub fn any_replaces_a_file() -> bool {
        let files = FILES.lock();
        files.iter().flat_map(|files| files.outputs.values()).any(|(_, path)| path.exists())
    }

    /// Fails if a reserved file was to be read, whatever became of that reader's own error.
    pub fn check_all() -> Result<(), InputError> {
        let Some(files) = &*FILES.lock() else { return Ok(()) };
        files.outputs.keys().try_for_each(|identity| files.check(identity))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some(files) = &mut *FILES.lock() {
            files.outputs.remove(&self.0);
        }
    }
}

/// Notes that `path` is an input, and fails if it is an output too.
pub(super) fn check_input(path: &Path) -> Result<(), InputError> {
    let Some(files) = &mut *FILES.lock() else { return Ok(()) };
    let Some(identity) = Identity::of_file(path) else { return Ok(()) };
    files.inputs.entry(identity.clone()).or_insert_with(|| path.to_owned());
    files.check(&identity)
}

impl Files {
    fn check(&self, identity: &Identity) -> Result<(), InputError> {
        match (self.outputs.get(identity), self.inputs.get(identity)) {
            (Some((flag, path)), Some(input)) => Err(replaces_input(flag, path, input)),
            _ => Ok(()),
        }
    }
}

fn replaces_input(flag: &str, path: &Path, input: &Path) -> InputError {
    refusal(flag, path, &format!("{}, which is an input", input.display()))
}

fn refusal(flag: &str, path: &Path, victim: &str) -> InputError {
    InputError::new(flag, path.display(), format!("would replace {victim}"), "choose another name")
}

impl Identity {
    /// Whether or not the file exists yet.
    fn of(path: &Path) -> Identity {
        let in_real_folder = || {
            let path = std::path::absolute(path).ok()?;
            Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
        };
        let to_be_made = || Identity::Path(in_real_folder().unwrap_or_else(|| path.to_owned()));
        Identity::of_file(path).unwrap_or_else(to_be_made)
    }

    #[cfg(unix)]
    fn of_file(path: &Path) -> Option<Identity> {
        use std::os::unix::fs::MetadataExt;
        let file = path.metadata().ok().filter(|found| found.is_file())?;
        Some(Identity::Inode(file.dev(), file.ino()))
    }

    #[cfg(not(unix))]
    fn of_file(path: &Path) -> Option<Identity> {
        path.canonicalize().ok().filter(|path| path.is_file()).map(Identity::Path)
    }
}
