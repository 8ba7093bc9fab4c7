//! Names the build by its source, so that a sweep never takes another build's results for its own.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

/// Everything that can change a result.
const SOURCE: [&str; 3] = ["src", "scenarios", "Cargo.lock"];

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for path in SOURCE {
        println!("cargo::rerun-if-changed={path}");
        absorb(Path::new(path), &mut hasher)?;
    }
    println!("cargo::rustc-env=FLEETWARP_SOURCE={:016x}", hasher.finish());
    Ok(())
}

fn absorb(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_file() {
        (path, fs::read(path)?).hash(hasher);
    } else if path.is_dir() {
        let entries = path.read_dir()?.map(|entry| Ok(entry?.path()));
        let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
        entries.sort();
        entries.iter().try_for_each(|entry| absorb(entry, hasher))?;
    }
    Ok(())
}
