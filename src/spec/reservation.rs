//! Keeps a command's outputs from replacing its inputs, or each other.
//!
//! An output is reserved before the inputs are read, and every reader refuses a reserved file. That
//! covers the files which other files name. Reservations hold for the thread that makes them, so
//! commands on different threads do not see each other's.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use super::InputError;

thread_local! {
    static RESERVED: RefCell<Vec<Weak<Reservation>>> = const { RefCell::new(Vec::new()) };
}

/// A file that is going to be replaced. It is reserved until this is dropped.
pub struct Reservation {
    flag: &'static str,
    path: PathBuf,
    identity: Option<PathBuf>,
}

impl Reservation {
    /// Reserves the `path` that `flag` gave.
    pub fn new(flag: &'static str, path: &Path) -> Result<Arc<Reservation>, InputError> {
        let own = Arc::new(Reservation { flag, path: path.to_owned(), identity: identity(path) });
        if let Some(other) = holder_of(path) {
            return Err(own.refusal(&format!("the file of {}", other.flag)));
        }
        RESERVED.with_borrow_mut(|reserved| {
            reserved.retain(|earlier| earlier.strong_count() > 0);
            reserved.push(Arc::downgrade(&own));
        });
        Ok(own)
    }

    fn refusal(&self, victim: &str) -> InputError {
        let problem = format!("would replace {victim}");
        InputError::new(self.flag, self.path.display(), problem, "choose another name")
    }
}

/// Fails if the file that is about to be read is one of the outputs.
pub(super) fn check_input(path: &Path) -> Result<(), InputError> {
    let victim = || format!("{}, which is an input", path.display());
    holder_of(path).map_or(Ok(()), |output| Err(output.refusal(&victim())))
}

fn holder_of(path: &Path) -> Option<Arc<Reservation>> {
    RESERVED.with_borrow(|reserved| {
        let mut held = reserved.iter().filter_map(Weak::upgrade).peekable();
        held.peek()?;
        let identity = identity(path)?;
        held.find(|output| output.identity.as_ref() == Some(&identity))
    })
}

/// The same for every spelling of a path, whether or not its file exists yet.
fn identity(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    })
}
