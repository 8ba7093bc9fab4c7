//! Recordings of agents, in which each JSON document is one session.

mod benchmark;
mod conversation;
mod convert;
mod number;
mod otel;
#[cfg(test)]
pub(super) mod tests;
mod weka;

use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;

pub use benchmark::benchmark;
pub use convert::{ConvertOptions, convert};
pub use otel::SpanOptions;

use super::oddities::Oddities;
use super::shelf::Shelf;
use super::{Reading, ReplayOptions};
use crate::base::InputError;
use crate::formats::inputs::consulted;
use crate::formats::table::{JsonObjects, TextFile};
use conversation::Conversation;

const EXTENSIONS: [&str; 4] = [".json", ".jsonl", ".json.gz", ".jsonl.gz"];

#[derive(Clone, Copy, Debug)]
pub enum Format {
    Weka,
    Otel(SpanOptions),
}

/// What is wrong with a session, and the remedy.
type Problem = (String, &'static str);

/// Takes the oddities of one session.
struct Notes<'a> {
    oddities: &'a mut Oddities,
    place: String,
}

impl Notes<'_> {
    fn note(&mut self, what: &'static str) {
        self.oddities.note(what, &self.place);
    }
}

/// The files of a corpus, in order.
pub struct Documents {
    origin: String,
    files: Vec<TextFile>,
    warnings: Vec<String>,
}

impl Documents {
    /// A file, or the JSON files of a folder by name.
    pub fn at(path: &Path) -> Result<Documents, InputError> {
        if !path.is_dir() {
            return Ok(TextFile::new(path)?.into());
        }
        let origin = path.display().to_string();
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
        Ok(Documents { origin, files, warnings: Vec::from_iter(skipped) })
    }

    /// Goes by the first document.
    pub fn format(&self) -> Result<Option<Format>, InputError> {
        #[derive(Deserialize)]
        struct Probe {
            requests: Option<IgnoredAny>,
            spans: Option<IgnoredAny>,
        }
        let first = self.files.first().map(JsonObjects::open).transpose()?.flatten();
        let Some(mut objects) = first else { return Ok(None) };
        objects.advance()?;
        let Probe { requests, spans } = objects.parse(PhantomData)?;
        Ok(requests.map(|_| Format::Weka).or(spans.map(|_| Format::Otel(SpanOptions::default()))))
    }

    pub fn into_first_file(self) -> Option<TextFile> {
        self.files.into_iter().next()
    }

    /// Shows `visit` each session with its number, or why it cannot be read. Returns the warnings.
    fn for_each(
        &self,
        format: Format,
        mut visit: impl FnMut(u64, Result<Conversation, InputError>) -> Result<(), InputError>,
    ) -> Result<Vec<String>, InputError> {
        let (mut oddities, mut warnings, mut number) =
            (Oddities::default(), self.warnings.clone(), 0);
        for file in &self.files {
            let Some(mut objects) = JsonObjects::open(file)? else {
                let remedy = "give one JSON object for each session";
                visit(number, Err(InputError::new(file.origin(), "", "is not JSON", remedy)))?;
                continue;
            };
            warnings.extend(objects.warnings());
            while objects.advance()? {
                let place = format!("{}: line {}", file.origin(), objects.line());
                let mut notes = Notes { oddities: &mut oddities, place };
                visit(number, format.session(&objects, number, &mut notes))?;
                number += 1;
            }
        }
        warnings.extend(oddities.warnings());
        Ok(warnings)
    }

    /// Shows `visit` each session that has calls, with those in time order and their sharing known.
    fn for_each_replayed(
        &self,
        format: Format,
        drop_subagents: bool,
        mut visit: impl FnMut(Conversation) -> Result<(), InputError>,
    ) -> Result<Vec<String>, InputError> {
        self.for_each(format, |number, conversation| {
            let mut conversation = conversation?;
            if drop_subagents {
                conversation.drop_subagents();
            }
            if let Format::Otel(_) = format {
                conversation.assume_growth(number);
            }
            conversation.number(number);
            if conversation.calls.is_empty() { Ok(()) } else { visit(conversation) }
        })
    }

    fn no_session(&self, format: Format) -> InputError {
        let remedy = match format {
            Format::Weka => "give sessions whose requests have `in` and `out`",
            Format::Otel(_) => {
                "record gen_ai.usage.input_tokens and output_tokens, or use \
                 `fleetwarp convert otel --estimate-tokens`"
            }
        };
        InputError::new(&self.origin, "", "has no session with token counts", remedy)
    }
}

impl From<TextFile> for Documents {
    fn from(file: TextFile) -> Documents {
        Documents { origin: file.origin().to_owned(), files: vec![file], warnings: Vec::new() }
    }
}

impl Format {
    fn session(
        self,
        objects: &JsonObjects,
        number: u64,
        notes: &mut Notes,
    ) -> Result<Conversation, InputError> {
        let read = match self {
            Format::Weka => objects.parse(PhantomData::<weka::Session>)?.read(number, notes),
            Format::Otel(options) => {
                objects.parse(PhantomData::<otel::Document>)?.read(number, options, notes)
            }
        };
        let conversation = read.map_err(|(problem, remedy)| objects.error(problem, remedy))?;
        if conversation.calls.is_empty() {
            notes.note("a session without requests is left out");
        }
        Ok(conversation)
    }
}

pub(super) fn read(
    documents: &Documents,
    format: Format,
    options: &ReplayOptions,
) -> Result<Reading, InputError> {
    let sessions = &options.sessions;
    let (mut shelf, mut is_empty) = (Shelf::new(&documents.origin, sessions.is_closed()), true);
    let warnings =
        documents.for_each_replayed(format, sessions.drop_subagents, |conversation| {
            is_empty = false;
            if sessions.is_closed() {
                return shelf.add_entry(conversation.closed_loop());
            }
            conversation.calls.into_iter().try_for_each(|call| shelf.add_entry(call.row.into()))
        })?;
    if is_empty {
        return Err(documents.no_session(format));
    }
    Ok(Reading { warnings, ..Reading::of(shelf) })
}
