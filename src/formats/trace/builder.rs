//! Takes a trace's rows as they are read, and puts them in the order of replay.

use std::io;

use fleetwarp_base::InputError;
use fleetwarp_base::spill::{Sorter, temporary_file_error};
use fleetwarp_workload::Client;
use fleetwarp_workload::trace::{Entry, Extent, Recording, Row};

use super::cached::{self, CachedTokens};
use super::rounds::{self, Chat, Round};
use super::row_warnings::RowWarnings;
use super::v2::Header;

pub const ZERO_TOKENS: &str = "a count of 0 tokens is replayed as 1";

/// Memory stays bounded, apart from the longest session.
pub struct RecordingBuilder {
    origin: String,
    /// Whether a session's later rounds wait for replies.
    pub is_closed: bool,
    /// What the trace says of itself, if it does.
    pub header: Header,
    pub clients: Vec<Client>,
    pub warnings: Vec<String>,
    /// Whether rows say how many of their tokens were cached, and not which.
    pub has_cached_tokens: bool,
    pub row_warnings: RowWarnings,
    entries: Sorter<Entry>,
    rounds: Sorter<Round>,
    chats: Sorter<Chat>,
    latest_read_us: i64,
    extent: Extent,
}

impl RecordingBuilder {
    pub fn new(origin: &str, is_closed: bool) -> RecordingBuilder {
        let (start_us, end_us) = (i64::MAX, i64::MIN);
        RecordingBuilder {
            origin: origin.to_owned(),
            is_closed,
            header: Header::default(),
            clients: vec![Client::default()],
            warnings: Vec::new(),
            has_cached_tokens: false,
            row_warnings: RowWarnings::default(),
            entries: Sorter::new(),
            rounds: Sorter::new(),
            chats: Sorter::new(),
            latest_read_us: i64::MIN,
            extent: Extent { entries: 0, requests: 0, has_sessions: false, start_us, end_us },
        }
    }

    /// Makes the replay start at this recorded time, unless a row is earlier.
    pub fn start_at(&mut self, time_us: i64) {
        self.extent.start_us = self.extent.start_us.min(time_us);
    }

    /// Warns of a row of a table that is earlier than one above it.
    pub fn check_order(&mut self, row: &Row) {
        if row.time_us < self.latest_read_us {
            self.warn("rows out of time order are sorted", row.place);
        }
        self.latest_read_us = self.latest_read_us.max(row.time_us);
    }

    pub fn warn(&mut self, what: &'static str, line: u64) {
        self.row_warnings.warn(what, format_args!("{}: line {line}", self.origin));
    }

    /// Takes a row of a table that is in no session.
    pub fn add_row(&mut self, row: Row) -> Result<(), InputError> {
        self.check_counts(&row);
        self.add_entry(row.into())
    }

    pub fn add_round(&mut self, round: Round) -> Result<(), InputError> {
        self.rounds.push(round).map_err(|error| self.no_room(error))
    }

    pub fn add_chat(&mut self, chat: Chat) -> Result<(), InputError> {
        self.chats.push(chat).map_err(|error| self.no_room(error))
    }

    pub fn add_entry(&mut self, entry: Entry) -> Result<(), InputError> {
        let extent = &mut self.extent;
        extent.entries += 1;
        extent.requests += entry.requests();
        extent.has_sessions |= entry.first.turn.is_some();
        extent.end_us = extent.end_us.max(entry.first.time_us);
        self.start_at(entry.first.time_us);
        self.entries.push(entry).map_err(|error| self.no_room(error))
    }

    pub fn finish(mut self) -> Result<Recording, InputError> {
        self.gather_sessions()?;
        let RecordingBuilder { origin, entries, extent, header, clients, mut warnings, .. } = self;
        if extent.entries == 0 {
            let remedy = "give a trace with at least one request";
            return Err(InputError::new(origin, "", "has no rows to replay", remedy));
        }
        let no_room = |error| temporary_file_error(&origin, error);
        let mut tape = entries.into_tape().map_err(no_room)?;
        warnings.extend(self.row_warnings.warnings());
        if self.has_cached_tokens {
            let (named, CachedTokens { stated, shared }) = cached::share(&tape).map_err(no_room)?;
            tape = named;
            warnings.push(format!(
                "{origin}: no hash_ids say what is shared, so {shared} of the {stated} cached tokens \
                 are taken to repeat an earlier request that fits them, and can hit the prefix \
                 cache; the rest are prefilled"
            ));
        }
        let Header { seed, horizon, targets, .. } = header;
        Ok(Recording { origin, tape, extent, clients, seed, horizon, targets, warnings })
    }

    fn gather_sessions(&mut self) -> Result<(), InputError> {
        let mut rounds = std::mem::take(&mut self.rounds);
        let linked = rounds::link(std::mem::take(&mut self.chats), &mut rounds);
        let mut session: Vec<Round> = Vec::new();
        for round in linked.and_then(|()| rounds.finish()).map_err(|error| self.no_room(error))? {
            let round = round.map_err(|error| self.no_room(error))?;
            if session.last().is_some_and(|last| last.session != round.session) {
                self.add_session(std::mem::take(&mut session))?;
            }
            session.push(round);
        }
        if session.is_empty() { Ok(()) } else { self.add_session(session) }
    }

    fn add_session(&mut self, mut rounds: Vec<Round>) -> Result<(), InputError> {
        if self.header.accumulates {
            rounds::accumulate(&mut rounds, &self.origin)?;
        }
        for (index, round) in (0..).zip(&mut rounds) {
            round.row.turn = Some((round.session, round.index.unwrap_or(index)));
            self.check_counts(&round.row);
        }
        if self.is_closed {
            return self.add_entry(rounds::chain(rounds, &self.origin)?);
        }
        rounds.into_iter().try_for_each(|round| self.add_entry(round.row.into()))
    }

    fn check_counts(&mut self, row: &Row) {
        if row.prompt_tokens() == 0 || row.output_tokens == 0 {
            self.warn(ZERO_TOKENS, row.place);
        }
    }

    fn no_room(&self, error: io::Error) -> InputError {
        temporary_file_error(&self.origin, error)
    }
}
