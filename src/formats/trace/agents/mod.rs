//! Recordings of agents, in which each JSON document is one session.

mod convert;
mod corpus;
mod number;
mod otel;
mod weka;

use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::IgnoredAny;

pub use convert::{ConvertOptions, convert};
pub use corpus::read_corpus;
pub use otel::SpanOptions;

use fleetwarp_base::InputError;
use fleetwarp_workload::agentic::AgentSession;

use super::builder::RecordingBuilder;
use super::files::Files;
use super::row_warnings::RowWarnings;
use crate::table::JsonObjects;
use crate::trace::ReplayOptions;

#[derive(Clone, Copy, Debug)]
pub enum Format {
    Weka,
    Otel(SpanOptions),
}

/// What is wrong with a session, and the remedy.
type Problem = (String, &'static str);

/// Takes the warnings about one session.
struct SessionWarnings<'a> {
    row_warnings: &'a mut RowWarnings,
    place: String,
}

impl SessionWarnings<'_> {
    fn warn(&mut self, what: &'static str) {
        self.row_warnings.warn(what, &self.place);
    }
}

impl Files {
    /// Goes by the first document.
    fn format(&self) -> Result<Option<Format>, InputError> {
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

    /// Shows `visit` each session with its number, or why it cannot be read. Returns the warnings.
    fn for_each(
        &self,
        format: Format,
        mut visit: impl FnMut(u64, Result<AgentSession, InputError>) -> Result<(), InputError>,
    ) -> Result<Vec<String>, InputError> {
        let (mut row_warnings, mut warnings, mut number) =
            (RowWarnings::default(), self.warnings.clone(), 0);
        for file in &self.files {
            let Some(mut objects) = JsonObjects::open(file)? else {
                let remedy = "give one JSON object for each session";
                visit(number, Err(InputError::new(file.origin(), "", "is not JSON", remedy)))?;
                continue;
            };
            warnings.extend(objects.warnings());
            while objects.advance()? {
                let place = format!("{}: line {}", file.origin(), objects.line());
                let mut warnings = SessionWarnings { row_warnings: &mut row_warnings, place };
                visit(number, format.session(&objects, number, &mut warnings))?;
                number += 1;
            }
        }
        warnings.extend(row_warnings.warnings());
        Ok(warnings)
    }

    /// Shows `visit` each session that has calls, with those in time order and their sharing known.
    fn for_each_replayed(
        &self,
        format: Format,
        drop_subagents: bool,
        mut visit: impl FnMut(AgentSession) -> Result<(), InputError>,
    ) -> Result<Vec<String>, InputError> {
        let mut is_empty = true;
        let warnings = self.for_each(format, |number, session| {
            let mut session = session?;
            if drop_subagents {
                session.drop_subagents();
            }
            if let Format::Otel(_) = format {
                session.assume_growth(number);
            }
            session.number(number);
            is_empty &= session.calls.is_empty();
            if session.calls.is_empty() { Ok(()) } else { visit(session) }
        })?;
        if is_empty { Err(self.no_session(format)) } else { Ok(warnings) }
    }

    fn no_session(&self, format: Format) -> InputError {
        let remedy = match format {
            Format::Weka => "give sessions whose requests have `in` and `out`",
            Format::Otel(_) => {
                "record gen_ai.usage.input_tokens and output_tokens, or use \
                 `fleetwarp convert otel ‹estimate_tokens›`"
            }
        };
        InputError::new(&self.origin, "", "has no session with token counts", remedy)
    }
}

impl Format {
    fn session(
        self,
        objects: &JsonObjects,
        number: u64,
        warnings: &mut SessionWarnings,
    ) -> Result<AgentSession, InputError> {
        let read = match self {
            Format::Weka => objects.parse(PhantomData::<weka::Session>)?.read(number, warnings),
            Format::Otel(options) => {
                objects.parse(PhantomData::<otel::Document>)?.read(number, options, warnings)
            }
        };
        let session = read.map_err(|(problem, remedy)| objects.error(problem, remedy))?;
        if session.calls.is_empty() {
            warnings.warn("a session without requests is left out");
        }
        Ok(session)
    }
}

pub(super) fn read(
    files: &Files,
    options: &ReplayOptions,
) -> Result<Option<RecordingBuilder>, InputError> {
    let Some(format) = files.format()?.filter(|_| options.header.is_none()) else {
        return Ok(None);
    };
    let sessions = &options.sessions;
    let mut builder = RecordingBuilder::new(&files.origin, sessions.is_closed());
    builder.warnings = files.for_each_replayed(format, sessions.drop_subagents, |session| {
        if sessions.is_closed() {
            return builder.add_entry(session.closed_loop());
        }
        session.calls.into_iter().try_for_each(|call| builder.add_entry(call.row.into()))
    })?;
    Ok(Some(builder))
}
