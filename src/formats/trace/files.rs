//! The files that a trace's path stands for.

use std::path::{Path, PathBuf};

use fleetwarp_base::InputError;

use crate::inputs::consulted;
use crate::table::TextFile;

const EXTENSIONS: [&str; 4] = [".json", ".jsonl", ".json.gz", ".jsonl.gz"];

pub struct Files {
    pub origin: String,
    pub files: Vec<TextFile>,
    is_folder: bool,
    pub warnings: Vec<String>,
}

impl Files {
    /// A file, or the JSON files of a folder by name.
    pub fn at(path: &Path) -> Result<Files, InputError> {
        let (origin, is_folder) = (path.display().to_string(), path.is_dir());
        if !is_folder {
            return Ok(Files {
                origin,
                files: vec![TextFile::new(path)?],
                is_folder,
                warnings: Vec::new(),
            });
        }
        let listed = consulted(path)
            .read_dir()
            .and_then(|entries| entries.map(|it| Ok(it?.path())).collect());
        let mut paths: Vec<PathBuf> = listed.map_err(|error| {
            InputError::new(&origin, "", format!("cannot be read: {error}"), "check the path")
        })?;
        paths.sort();
        let (paths, others): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            !name.starts_with('.') && EXTENSIONS.iter().any(|extension| name.ends_with(extension))
        });
        let skipped = others.first().map(|first| {
            format!(
                "{}: is skipped, as it is no JSON file ({} in all)",
                first.display(),
                others.len()
            )
        });
        let files = paths.iter().map(|path| TextFile::new(path)).collect::<Result<_, _>>()?;
        Ok(Files { origin, files, is_folder, warnings: Vec::from_iter(skipped) })
    }

    /// The one file of a format that has no folders.
    pub fn single(&self) -> Result<&TextFile, InputError> {
        self.files.first().filter(|_| !self.is_folder).ok_or_else(|| {
            let problem = "is a folder, and not one of Weka or OTel sessions";
            InputError::new(&self.origin, "", problem, "name the file in it")
        })
    }
}
