//! Temporary files that need a name, and so would outlive a process that a signal ends.

use std::io;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tempfile::NamedTempFile;

/// The files that exist. Holding the lock keeps a signal from ending the process.
static FILES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
/// Set before any other thread starts, so it needs no ordering.
static OWNS_SIGNALS: AtomicBool = AtomicBool::new(false);

/// Has Ctrl-C and `kill` remove the temporary files, and a file size limit fail a write as a full
/// disk does. Signals belong to the whole process, so only its `main` may ask for this.
pub fn clean_up_on_signals() {
    OWNS_SIGNALS.store(true, Ordering::Relaxed);
    // Any handler will do to keep the signal from killing. If there is none, a draft is left behind.
    #[cfg(unix)]
    let _ = signal_hook::flag::register(
        signal_hook::consts::SIGXFSZ,
        std::sync::Arc::new(AtomicBool::new(false)),
    );
}

/// A file that is removed when it is dropped, or by [`clean_up_on_signals`].
pub struct Temporary {
    file: NamedTempFile,
    _listed: Listed,
}

struct Listed(PathBuf);

impl Temporary {
    pub fn new(create: impl FnOnce() -> io::Result<NamedTempFile>) -> io::Result<Temporary> {
        #[cfg(unix)]
        if OWNS_SIGNALS.load(Ordering::Relaxed) {
            remove_files_on_a_signal();
        }
        let mut files = FILES.lock();
        let file = create()?;
        files.push(file.path().to_owned());
        Ok(Temporary { _listed: Listed(file.path().to_owned()), file })
    }

    /// Keeps each file in place of its target, with no signal between them. An error comes with
    /// the target that it is about.
    pub fn persist_all(files: Vec<(Temporary, PathBuf)>) -> Result<(), (PathBuf, io::Error)> {
        let (files, listed): (Vec<_>, Vec<_>) =
            files.into_iter().map(|(it, target)| ((it.file, target), it._listed)).unzip();
        let no_signals = FILES.lock();
        let renamed = files.into_iter().try_for_each(|(file, target)| {
            file.persist(&target).map(drop).map_err(|failed| (target, failed.error))
        });
        drop((no_signals, listed));
        renamed
    }
}

impl Deref for Temporary {
    type Target = NamedTempFile;

    fn deref(&self) -> &NamedTempFile {
        &self.file
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        FILES.lock().retain(|path| *path != self.0);
    }
}

/// The process still dies of the signal, so that a shell's loop stops as well. A hang-up is left
/// alone, because a handler would undo `nohup`.
#[cfg(unix)]
fn remove_files_on_a_signal() {
    use signal_hook::consts::{SIGINT, SIGTERM};

    static WATCHING: std::sync::Once = std::sync::Once::new();
    let watch = |ready: std::sync::mpsc::Sender<()>| {
        let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]) else {
            return;
        };
        drop(ready);
        for signal in &mut signals {
            let files = FILES.lock();
            files.iter().for_each(|path| drop(std::fs::remove_file(path)));
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    };
    WATCHING.call_once(|| {
        // If either step fails, signals keep their usual effect and only a file is left behind.
        let (ready, is_ready) = std::sync::mpsc::channel();
        let _ = std::thread::Builder::new().name("signals".into()).spawn(move || watch(ready));
        let _ = is_ready.recv();
    });
}
