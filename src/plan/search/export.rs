//! The configurations of the front, as scenario files that are ready to run.

use std::path::{Path, absolute};

use super::{Candidate, Search};
use crate::base::InputError;
use crate::formats::Source;
use crate::formats::study::{FLAGS_WITH_KEYS, Setting};

/// The flags that the file itself stands for.
const REPLACED: [&str; 3] = ["scenario", "scenarios", "num-instances"];
const FOLDER_FLAGS: [&str; 2] = ["catalog", "registry"];

/// One configuration.
pub struct Exported {
    /// Runs it.
    pub command: String,
    /// The scenario and then the files that go beside it. Each `origin` is a file's name.
    pub files: Vec<Source>,
}

impl Exported {
    /// That of the scenario at `rank` in the front, from 1.
    pub fn file_name(rank: usize) -> String {
        if rank == 1 { "cheapest.yaml".to_owned() } else { format!("front-{rank}.yaml") }
    }

    /// Whether some front has a scenario of this name, or a built-in file beside one.
    pub fn may_be_named(name: &str) -> bool {
        let rank = name.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(1);
        name == Exported::file_name(rank) || name.starts_with("built-in-")
    }
}

impl Search<'_> {
    /// One for each configuration of the front, to be saved in `folder`.
    pub fn export(&self, folder: &Path) -> Result<Vec<Exported>, InputError> {
        let export =
            |(rank, candidate)| self.export_one(candidate, Exported::file_name(rank), folder);
        (1..).zip(self.front()).map(export).collect()
    }

    fn export_one(
        &self,
        candidate: &Candidate,
        name: String,
        folder: &Path,
    ) -> Result<Exported, InputError> {
        let mut setup = candidate.judgement.setup.clone();
        let verb = setup.command();
        let mut words = vec!["fleetwarp".to_owned(), verb.to_owned()];
        words.extend(["--scenario".to_owned(), folder.join(&name).display().to_string()]);
        for setting in self.space.grid.settings(candidate.point) {
            let Some(flag) = setting.flag.as_deref().filter(|it| !REPLACED.contains(it)) else {
                continue;
            };
            let key = FLAGS_WITH_KEYS.iter().find(|(known, _)| *known == flag).map(|(_, key)| key);
            match (key, setting.values.as_slice()) {
                (Some(&"workload.spec"), _) if verb == "replay" => {
                    words.extend(portable(flag, setting))
                }
                (Some(key), [Some(value)]) => {
                    setup.options.overrides.push(format!("{key}={}", quoted(value)))
                }
                _ => words.extend(portable(flag, setting)),
            }
        }
        let command = shlex::try_join(words.iter().map(String::as_str))
            .map_err(|error| InputError::new(&self.space.grid.origin, "", error, "remove it"))?;
        let scenario = setup.documents()?.into_portable()?;
        let comment =
            crate::formats::page::printable(&command).replace(['\u{2028}', '\u{2029}'], " ");
        let file = Source { origin: name, text: format!("# {comment}\n{}", scenario.text) };
        Ok(Exported { command, files: [file].into_iter().chain(scenario.companions).collect() })
    }
}

/// A flag's value as YAML: a number as it is, and text in quotes.
fn quoted(value: &str) -> String {
    value
        .parse::<u32>()
        .map_or_else(|_| serde_json::Value::from(value).to_string(), |it| it.to_string())
}

/// The setting's arguments, with paths that hold from any folder.
fn portable(flag: &str, setting: &Setting) -> Vec<String> {
    let names_folder = FOLDER_FLAGS.contains(&flag);
    let anchored = |value: &String| {
        let path = absolute(value).ok().filter(|path| names_folder || path.is_file());
        path.map_or_else(|| value.clone(), |path| path.display().to_string())
    };
    let words = |value: &Option<String>| match value.as_ref().map(anchored) {
        None => vec![format!("--{flag}")],
        // Some flags would read such a value as the next argument.
        Some(value) if value.starts_with('-') || value.parse::<bool>().is_ok() => {
            vec![format!("--{flag}={value}")]
        }
        Some(value) => vec![format!("--{flag}"), value],
    };
    setting.values.iter().flat_map(words).collect()
}
