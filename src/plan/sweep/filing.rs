//! What a run's outcome is filed under, so that it is never taken for that of another run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fleetwarp_formats::inputs::{self, Content, Inputs};

/// A hash of what a run is told.
pub type SettingsHash = u128;

pub fn settings_hash(settings: &[String]) -> SettingsHash {
    xxhash_rust::xxh3::xxh3_128(serde_json::json!(settings).to_string().as_bytes())
}

/// The same files, by paths that start from `folder`, so that a study can move with its journals.
pub fn within(folder: &Path, inputs: Inputs) -> Inputs {
    let relative = |path: PathBuf| path.strip_prefix(folder).unwrap_or(&path).to_owned();
    inputs.into_iter().map(|(path, content)| (relative(path), content)).collect()
}

/// The files as they are at present. Each is read once, however many runs ask for it.
#[derive(Default)]
pub struct PresentFiles(BTreeMap<PathBuf, Content>);

impl PresentFiles {
    pub fn hold(&mut self, folder: &Path, inputs: &Inputs) -> bool {
        inputs.iter().all(|(path, content)| {
            self.0.entry(path.clone()).or_insert_with(|| inputs::content_of(&folder.join(path)))
                == content
        })
    }
}
