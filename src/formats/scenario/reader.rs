//! Finds a scenario's file, and carries what every part of reading it needs.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use fleetwarp_base::{InputError, Origin};
use serde_yaml::Value;

use super::Sources;
use super::edits::Edited;
use super::file::split_documents;
use crate::router::built_in_config;
use crate::source::{Folder, Source};

pub(super) struct Reader {
    pub origin: Origin,
    pub edited: Vec<Edited>,
    pub warnings: Vec<String>,
    /// Where the file's relative paths start, and where those of edits do.
    folder: Folder,
    pub base: PathBuf,
}

impl Reader {
    /// A reader for the scenario that `sources` names, and its two documents as they are edited.
    pub fn open(sources: &Sources) -> Result<(Reader, [Value; 2]), InputError> {
        let (folder, Source { origin, text }) = locate(sources)?;
        let mut reader =
            Reader { folder, base: sources.folder.clone(), ..Reader::detached(&origin) };
        let mut documents = split_documents(&reader, &text)?;
        for edit in &sources.edits {
            reader.edited.push(edit.apply(&mut documents, &mut reader.origin)?);
        }
        Ok((reader, documents))
    }

    pub fn detached(origin: &str) -> Reader {
        Reader {
            origin: Origin::new(origin.to_owned()),
            edited: Vec::new(),
            warnings: Vec::new(),
            folder: Folder::at(Path::new("")),
            base: PathBuf::new(),
        }
    }

    pub fn error(&self, place: &str, problem: impl Display, remedy: impl Display) -> InputError {
        self.origin.error(place, problem, remedy)
    }

    pub fn warn(&mut self, place: &str, warning: impl Display) {
        let origin = self.origin.edit_of(place).map_or(self.origin.to_string(), str::to_owned);
        self.warnings.push(format!("{origin}: {place}: {warning}"));
    }

    /// Reads the file that the key at `place` names. A path that an edit gives starts from
    /// the working directory, as the shell's completion does.
    pub fn file(&self, place: &str, path: &str) -> Result<Source, InputError> {
        match self.folder_with(place, path) {
            Err(error) if place.ends_with("picker_config") => built_in_config(path).ok_or(error),
            folder => folder?.read(path),
        }
    }

    /// The folder that `path` starts from, if the file is there.
    pub fn folder_with(&self, place: &str, path: &str) -> Result<Folder, InputError> {
        let (folder, start) = match self.origin.edit_of(place) {
            Some(_) => (Folder::at(&self.base), "the working directory"),
            None => (self.folder.clone(), "the scenario's folder"),
        };
        if !folder.contains(path) {
            let remedy = format!("give a path that is absolute or starts from {start}");
            return Err(self.error(place, format!("there is no file `{path}`"), remedy));
        }
        Ok(folder)
    }

    /// The value of a setting that has two spellings under `prefix`. An edit of one spelling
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
        let is_set = |key| self.origin.edit_of(&format!("{prefix}{key}")).is_some();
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

/// Tries the scenarios' folder, the working directory and the built-in scenarios, in that order.
fn locate(sources: &Sources) -> Result<(Folder, Source), InputError> {
    let Sources { scenario: name, scenario_folder, folder: base, .. } = sources;
    if let Some(folder) = scenario_folder.as_ref().filter(|it| !base.join(it).is_dir()) {
        return Err(InputError::new(
            "‹scenarios›",
            folder.display(),
            "is not a folder",
            "check the path",
        ));
    }
    let on_disk = |root: &Path| Folder::Disk { base: base.clone(), root: root.to_owned() };
    let (given, built_in) = (scenario_folder.as_deref().map(on_disk), Folder::BuiltIn(""));
    for folder in given.iter().chain([&Folder::at(base), &built_in]) {
        let files = [name.to_owned(), format!("{name}.yaml")];
        if let Some(file) = files.iter().find(|file| folder.contains(file)) {
            let home = match folder {
                Folder::Disk { root, .. } => on_disk(root.join(file).parent().unwrap_or(root)),
                Folder::BuiltIn(_) => built_in.clone(),
            };
            return Ok((home, folder.read(file)?));
        }
    }
    let known: Vec<_> =
        given.iter().chain([&built_in]).flat_map(|f| f.names("", ".yaml")).collect();
    Err(InputError::new(
        "‹scenario›",
        name,
        "is neither a file nor a built-in scenario",
        format!("check the path, or choose one of {}", known.join(", ")),
    ))
}
