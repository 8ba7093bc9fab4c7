//! Records which files some work depends on, and what they held.
//!
//! A reader calls [`before_reading`] for each file that it opens, and [`consulted`] for a folder
//! that it lists or a file that it only looks for, since a file that appears changes a result too.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fleetwarp_base::InputError;
use xxhash_rust::xxh3::Xxh3;

use super::reservation;

/// What a path holds, as text that is equal for equal contents.
pub type Content = String;
/// That of a pipe or a device, which cannot be read again to see whether it is the same.
pub const STREAM: &str = "stream";

/// Each path with what it held.
pub type Inputs = BTreeMap<PathBuf, Content>;
/// The time tells of a file that was changed and changed back.
type Sighting = (Content, Option<SystemTime>);

thread_local! {
    static SEEN: RefCell<Option<BTreeMap<PathBuf, Sighting>>> = const { RefCell::new(None) };
}

/// Does `work`, which reads on this thread alone. It has no inputs if any changed meanwhile.
pub fn recording<T>(work: impl FnOnce() -> T) -> (T, Option<Inputs>) {
    let outer = SEEN.replace(Some(BTreeMap::new()));
    let value = work();
    let unchanged = |(path, before): (PathBuf, Sighting)| {
        (sighting(&path) == before).then_some((path, before.0))
    };
    (value, SEEN.replace(outer).into_iter().flatten().map(unchanged).collect())
}

/// Fails if the file is one of the command's outputs.
pub fn before_reading(path: &Path) -> Result<(), InputError> {
    reservation::check_input(consulted(path))
}

/// Gives `path` back, to be listed or looked for.
pub fn consulted(path: &Path) -> &Path {
    SEEN.with_borrow_mut(|seen| {
        if let Some(seen) = seen {
            seen.entry(path.to_owned()).or_insert_with(|| sighting(path));
        }
    });
    path
}

fn sighting(path: &Path) -> Sighting {
    let file = path.metadata().ok().filter(|found| found.is_file());
    (content_of(path), file.and_then(|file| file.modified().ok()))
}

/// A file's bytes or a folder's names, hashed.
pub fn content_of(path: &Path) -> Content {
    let hashed = match path.metadata() {
        Err(_) => return "absent".to_owned(),
        Ok(found) if found.is_file() => hash_of_bytes(path),
        Ok(found) if found.is_dir() => hash_of_names(path),
        Ok(_) => return STREAM.to_owned(),
    };
    hashed.map_or_else(|_| "unreadable".to_owned(), |hash| format!("{hash:032x}"))
}

fn hash_of_bytes(path: &Path) -> io::Result<u128> {
    let (mut file, mut hasher) =
        (BufReader::with_capacity(1 << 16, File::open(path)?), Xxh3::new());
    while let length @ 1.. = file.fill_buf()?.len() {
        hasher.update(file.buffer());
        file.consume(length);
    }
    Ok(hasher.digest128())
}

/// No reader takes a hidden file from a folder.
fn hash_of_names(folder: &Path) -> io::Result<u128> {
    let names = folder.read_dir()?.map(|entry| Ok(entry?.file_name().into_encoded_bytes()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| !name.starts_with(b"."));
    names.sort();
    Ok(xxhash_rust::xxh3::xxh3_128(&names.join(&b'/')))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Source;
    use fleetwarp_base::testing::folder_with;

    #[test]
    fn work_has_the_inputs_that_it_read_or_missed_unless_one_changed_under_it() {
        let folder = folder_with(&[("a", "one"), ("unread", "")]);
        let [present, absent] = ["a", "b"].map(|name| folder.path().join(name));
        let read = || (Source::read(&present).is_ok(), consulted(&absent).exists());
        let expected = [&present, &absent].map(|path| (path.clone(), content_of(path)));
        assert_eq!(recording(read), ((true, false), Some(expected.into())));
        for changed in [&present, &absent] {
            assert_eq!(recording(|| (read(), std::fs::write(changed, "two"))).1, None);
        }
    }
}
