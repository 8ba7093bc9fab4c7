//! Rewrites recordings of agents as TraceV2.

use std::collections::HashSet;
use std::path::PathBuf;

use fleetwarp_base::InputError;
use fleetwarp_base::spill::{Tape, TapeWriter, temporary_file_error};
use fleetwarp_warp::SimDuration;
use fleetwarp_workload::agentic::{AgentSession, Call};
use fleetwarp_workload::trace::{Line, Status};

use super::{Files, Format};
use crate::table::shown;
use crate::trace::v2::Header;

pub struct ConvertOptions {
    pub input: PathBuf,
    pub format: Format,
    /// Writes only each round's new tokens, so that a replay shares the rest.
    pub accumulates: bool,
    pub min_rounds: usize,
    pub max_think: Option<SimDuration>,
    pub drop_subagents: bool,
}

/// A trace whose lines all have the first, empty labels.
pub struct Converted {
    pub header: Header,
    pub lines: Tape<Line>,
    pub sessions: usize,
    pub requests: u64,
    pub warnings: Vec<String>,
}

/// A session that cannot be read is skipped with a warning, as in BLIS.
pub fn convert(options: &ConvertOptions) -> Result<Converted, InputError> {
    let files = Files::at(&options.input)?;
    let no_room = |error| temporary_file_error(&files.origin, error);
    let (mut lines, mut requests) = (TapeWriter::default(), 0);
    let (mut names, mut unread, mut short) = (HashSet::new(), Vec::new(), 0);
    let mut warnings = files.for_each(options.format, |number, session| {
        let Ok(mut session) = session.map_err(|error| unread.push(error)) else {
            return Ok(());
        };
        options.leave_main_agent(&mut session, &files.origin)?;
        if session.calls.len() < options.min_rounds.max(1) {
            short += usize::from(!session.calls.is_empty());
            return Ok(());
        }
        // Rows with one name would be replayed as one session.
        while !names.insert(session.name.clone()) {
            session.name = format!("{}#{number}", session.name);
        }
        for line in options.lines(&session) {
            lines.push(&Line { id: requests, ..line }).map_err(no_room)?;
            requests += 1;
        }
        Ok(())
    })?;
    let too_short = format!("‹min_rounds› leaves out {short} of the sessions");
    if names.is_empty() {
        let none_long = InputError::new(&files.origin, "", too_short, "lower it");
        let none = if short > 0 { none_long } else { files.no_session(options.format) };
        return Err(unread.into_iter().next().unwrap_or(none));
    }
    warnings.extend(unread.iter().map(|error| format!("a session is skipped: {error}")));
    warnings.extend((short > 0).then_some(too_short));
    let (mode, accumulates) = ("generated".to_owned(), options.accumulates);
    let header = Header { mode, accumulates, ..Header::default() };
    let lines = lines.finish().map_err(no_room)?;
    Ok(Converted { header, lines, sessions: names.len(), requests, warnings })
}

impl ConvertOptions {
    fn leave_main_agent(&self, session: &mut AgentSession, origin: &str) -> Result<(), InputError> {
        if session.has_subagents() && !self.drop_subagents {
            let place = format!("session `{}`", shown(session.name.as_bytes()));
            let remedy =
                "pass ‹drop_subagents›, or give the recording to `replay ‹trace›` as it is";
            let problem = "has sub-agents, which TraceV2 cannot hold";
            return Err(InputError::new(origin, place, problem, remedy));
        }
        session.drop_subagents();
        Ok(())
    }

    fn lines(&self, session: &AgentSession) -> Vec<Line> {
        let mut lines: Vec<Line> = Vec::with_capacity(session.calls.len());
        let mut previous: Option<&Call> = None;
        for (round, call) in (0..).zip(&session.calls) {
            let mut line = Line {
                session: session.name.clone(),
                round,
                input_tokens: call.row.prompt_tokens(),
                output_tokens: call.row.output_tokens,
                status: if call.failed { Status::Error } else { Status::Ok },
                ..Line::default()
            };
            if let Some(previous) = previous.filter(|_| self.accumulates) {
                let growth = call.growth_after(previous);
                line.reset_tokens = growth.is_none().then_some(line.input_tokens);
                line.input_tokens = growth.unwrap_or(0);
            }
            let since = |earlier_us: i64| (call.row.time_us - earlier_us).max(0) as u64;
            let most_us = self.max_think.map_or(u64::MAX, SimDuration::micros);
            if let Format::Weka = self.format {
                line.arrival_us = since(0);
                line.think_us = previous.map(|previous| since(previous.end_us()).min(most_us));
            } else {
                let latest_us = lines.last().map_or(0, |it| it.arrival_us.saturating_add(most_us));
                line.arrival_us = since(session.calls[0].row.time_us).min(latest_us);
            }
            lines.push(line);
            previous = Some(call);
        }
        lines
    }
}
