//! Finds a scenario's file, and carries what every part of reading it needs.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::ScenarioRequest;
use super::overrides::Overrides;
use crate::base::InputError;
use crate::formats::router::built_in_config;
use crate::formats::source::{Folder, Source};

pub(super) struct Reader {
    pub origin: String,
    pub overrides: Overrides,
    pub warnings: Vec<String>,
    /// Where the file's relative paths start.
    folder: Folder,
}

impl Reader {
    /// A reader for the scenario that `request` names, and the scenario's text.
    pub fn open(request: &ScenarioRequest) -> Result<(Reader, String), InputError> {
        let (folder, Source { origin, text }) = locate(request)?;
        Ok((Reader { origin, overrides: Overrides::default(), warnings: Vec::new(), folder }, text))
    }

    pub fn detached(origin: String) -> Reader {
        let folder = Folder::Disk(PathBuf::new());
        Reader { origin, overrides: Overrides::default(), warnings: Vec::new(), folder }
    }

    pub fn error(&self, place: &str, problem: impl Display, remedy: impl Display) -> InputError {
        InputError::new(&self.origin, place, problem, remedy)
    }

    pub fn warn(&mut self, place: &str, warning: impl Display) {
        let origin = self.overrides.flag(place).unwrap_or(&self.origin);
        self.warnings.push(format!("{origin}: {place}: {warning}"));
    }

    /// Reads the file that the key at `place` names. A path typed on the command line starts from
    /// the working directory, as the shell's completion does.
    pub fn file(&self, place: &str, path: &str) -> Result<Source, InputError> {
        match self.folder_with(place, path) {
            Err(error) if place.ends_with("picker_config") => built_in_config(path).ok_or(error),
            folder => folder?.read(path),
        }
    }

    /// The folder that `path` starts from, if the file is there.
    pub fn folder_with(&self, place: &str, path: &str) -> Result<Folder, InputError> {
        let (folder, start) = match self.overrides.flag(place) {
            Some(_) => (Folder::Disk(PathBuf::new()), "the working directory"),
            None => (self.folder.clone(), "the scenario's folder"),
        };
        if !folder.contains(path) {
            let remedy = format!("give a path that is absolute or starts from {start}");
            return Err(self.error(place, format!("there is no file `{path}`"), remedy));
        }
        Ok(folder)
    }

    /// The value of a setting that has two spellings under `prefix`. A `--set` of one spelling
    /// wins over the file's use of the other.
    pub fn either<T>(
        &self,
        prefix: &str,
        (early_key, early): (&str, Option<T>),
        (later_key, later): (&str, Option<T>),
    ) -> Result<Option<T>, InputError> {
        if early.is_none() || later.is_none() {
            return Ok(early.or(later));
        }
        let is_set = |key| self.overrides.flag(&format!("{prefix}{key}")).is_some();
        match (is_set(early_key), is_set(later_key)) {
            (true, false) => Ok(early),
            (false, true) => Ok(later),
            _ => Err(self.error(
                &format!("{prefix}{early_key}"),
                format!("is also stated as `{later_key}`"),
                "keep one spelling",
            )),
        }
    }
}

/// Tries `--scenarios`, the working directory and the built-in scenarios, in that order.
fn locate(request: &ScenarioRequest) -> Result<(Folder, Source), InputError> {
    let name = request.scenario;
    if let Some(folder) = request.folder.filter(|folder| !folder.is_dir()) {
        let (flag, place) = ("--scenarios", folder.display());
        return Err(InputError::new(flag, place, "is not a folder", "check the path"));
    }
    let given = request.folder.map(|folder| Folder::Disk(folder.to_owned()));
    let built_in = Folder::BuiltIn("");
    for folder in given.iter().chain([&Folder::Disk(PathBuf::new()), &built_in]) {
        let files = [name.to_owned(), format!("{name}.yaml")];
        if let Some(file) = files.iter().find(|file| folder.contains(file)) {
            let home = match folder {
                Folder::Disk(root) => {
                    Folder::Disk(root.join(file).parent().map(Path::to_owned).unwrap_or_default())
                }
                Folder::BuiltIn(_) => built_in.clone(),
            };
            return Ok((home, folder.read(file)?));
        }
    }
    let known: Vec<_> =
        given.iter().chain([&built_in]).flat_map(|f| f.names("", ".yaml")).collect();
    Err(InputError::new(
        "--scenario",
        name,
        "is neither a file nor a built-in scenario",
        format!("check the path, or choose one of {}", known.join(", ")),
    ))
}
