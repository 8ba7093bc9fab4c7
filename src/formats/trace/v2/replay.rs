//! Turns the lines of a TraceV2 file into rows to replay.

use std::path::PathBuf;

use fleetwarp_base::InputError;
use fleetwarp_base::spill::{Sorter, temporary_file_error};
use fleetwarp_workload::Segment;
use fleetwarp_workload::spec::MAX_TOKENS;
use fleetwarp_workload::trace::{Line, Row};
use rustc_hash::FxHashMap;

use super::{Header, LineReader, session_number};
use crate::inputs::consulted;
use crate::table::TextFile;
use crate::trace::builder::RecordingBuilder;
use crate::trace::rounds::Round;
use crate::trace::{ReplayOptions, SessionMode};

/// September 2001. A later time is read off a clock, and not counted from the start of a run.
const UNIX_TIME_US: u64 = 1_000_000_000_000_000;

/// Gives `None` if `file` is not TraceV2 data.
pub fn read(
    file: &TextFile,
    options: &ReplayOptions,
) -> Result<Option<RecordingBuilder>, InputError> {
    let origin = file.origin();
    if LineReader::open(file, None, &[])?.is_none() {
        let remedy = "give the CSV file that was written with the header, or use ‹trace› alone";
        let error = InputError::new(origin, "", "is not TraceV2 data", remedy);
        return if options.header.is_some() { Err(error) } else { Ok(None) };
    }
    let mut header = match options.header.clone().or_else(|| header_beside(options)) {
        Some(path) => Header::read(&path)?,
        None => {
            let warning = "has no YAML header beside it, so each row holds a whole prompt";
            Header { warnings: vec![format!("{origin}: {warning}")], ..Header::default() }
        }
    };
    if header.accumulates && options.sessions.mode == Some(SessionMode::Fixed) {
        let problem = "holds only each round's new tokens, which `fixed` would send alone";
        let remedy = "use ‹session_mode› fixed-accumulate or closed-loop";
        return Err(InputError::new(origin, "", problem, remedy));
    }
    let unit = options.columns.time_unit.or(header.time_unit);
    let Some(reader) = LineReader::open(file, unit, &header.clients)? else {
        return Ok(None);
    };
    let mut builder = RecordingBuilder::new(origin, options.sessions.is_closed());
    let groups = Groups::of(&header);
    (builder.warnings, builder.header) = (std::mem::take(&mut header.warnings), header);
    let mut rows = RowReader { reader, builder, groups, clock_shift_us: None };
    rows.read_all(origin)?;
    let RowReader { reader, mut builder, .. } = rows;
    builder.warnings.extend(reader.warnings(origin));
    builder.clients = reader.labels.clients;
    Ok(Some(builder))
}

pub(super) fn header_beside(options: &ReplayOptions) -> Option<PathBuf> {
    let path = &options.path;
    let is_gzipped = path.extension().is_some_and(|it| it == "gz");
    let data = if is_gzipped { path.with_extension("") } else { path.clone() };
    ["yaml", "yml"]
        .into_iter()
        .map(|it| data.with_extension(it))
        .find(|path| consulted(path).is_file())
}

struct RowReader {
    reader: LineReader,
    builder: RecordingBuilder,
    groups: Groups,
    /// How far the clock of the send times is ahead of the arrivals.
    clock_shift_us: Option<u64>,
}

impl RowReader {
    fn read_all(&mut self, origin: &str) -> Result<(), InputError> {
        let no_room = |error| temporary_file_error(origin, error);
        let mut ids = Sorter::new();
        while let Some(line) = self.reader.next_line()? {
            ids.push((line.id, self.reader.records.line())).map_err(no_room)?;
            self.read_row(line)?;
        }
        let mut previous = None;
        for numbered in ids.finish().map_err(no_room)? {
            let (id, line) = numbered.map_err(no_room)?;
            if let Some((_, first)) = previous.replace((id, line)).filter(|it| it.0 == id) {
                let problem = format!("request_id {id} is on line {first} too");
                let remedy = "give each request an id of its own";
                return Err(InputError::new(origin, format!("line {line}"), problem, remedy));
            }
        }
        Ok(())
    }

    fn read_row(&mut self, line: Line) -> Result<(), InputError> {
        let (time_us, timeout_us) = self.times(&line)?;
        let place = self.reader.records.line();
        let mut row = Row {
            time_us: time_us as i64,
            place,
            id: Some(line.id),
            client: line.client,
            output_tokens: line.output_tokens,
            reply: line.reply_content,
            timeout_us,
            media_tokens: line.media_tokens,
            reason_percent: line.reason_percent,
            ..Row::default()
        };
        self.fill_prompt(&mut row, &line)?;
        if line.arrival_us < UNIX_TIME_US {
            self.builder.start_at(0);
        }
        if line.session.is_empty() {
            self.builder.check_order(&row);
            return self.builder.add_row(row);
        }
        let Line { round, think_us, reset_tokens, .. } = line;
        let session = session_number(&line.session);
        self.builder.add_round(Round { session, index: Some(round), row, think_us, reset_tokens })
    }

    /// When it is sent, and how long it may take. A recording of a real server has its send times
    /// in Unix time, beside arrivals that count from its start.
    fn times(&mut self, line: &Line) -> Result<(u64, Option<u64>), InputError> {
        let mut rebased = |time_us: u64| match time_us >= UNIX_TIME_US
            && line.arrival_us < UNIX_TIME_US
        {
            true => {
                let clock_us = if line.send_us >= UNIX_TIME_US { line.send_us } else { time_us };
                let shift_us = *self.clock_shift_us.get_or_insert(clock_us - line.arrival_us);
                time_us.saturating_sub(shift_us)
            }
            false => time_us,
        };
        let time_us = if line.send_us > 0 { rebased(line.send_us) } else { line.arrival_us };
        let deadline_us = (line.deadline_us > 0).then(|| rebased(line.deadline_us));
        if deadline_us.is_some_and(|deadline_us| deadline_us < line.arrival_us) {
            let remedy = "give an absolute time, or 0 for none";
            return Err(self.reader.records.error("deadline_us is before the arrival", remedy));
        }
        Ok((time_us, deadline_us.map(|deadline_us| deadline_us.saturating_sub(time_us))))
    }

    fn fill_prompt(&mut self, row: &mut Row, line: &Line) -> Result<(), InputError> {
        let group = &self.reader.client().prefix_group;
        let mut input_tokens = line.input_tokens;
        if group.is_empty() {
            if line.prefix_tokens > 0 {
                self.builder.warn("a prefix_length without a prefix_group is not sent", row.place);
            }
            if line.server_input_tokens > 0 && !self.builder.header.accumulates {
                input_tokens = line.server_input_tokens;
            }
        } else if let Some(prefix) = self.groups.prefix(group, line.prefix_tokens) {
            if prefix.tokens != line.prefix_tokens {
                self.builder
                    .warn("the prefix keeps the length of its group's first row", row.place);
            }
            row.shared.push(prefix);
        }
        let named: u64 = line.prompt_content.iter().map(|segment| u64::from(segment.tokens)).sum();
        if named > input_tokens.into() || row.shared_tokens() + input_tokens > MAX_TOKENS {
            let problem = "the prompt is too long, or shorter than its prompt_content";
            return Err(self.reader.records.error(problem, "correct input_tokens"));
        }
        row.shared.extend(&line.prompt_content);
        row.own_tokens = input_tokens - named as u32;
        Ok(())
    }
}

/// Each prefix group's tokens. Groups are numbered in order of first mention, as a spec's are.
struct Groups(FxHashMap<String, Segment>);

impl Groups {
    fn of(header: &Header) -> Groups {
        let mut groups = Groups(FxHashMap::default());
        for client in header.clients.iter().filter(|client| !client.prefix_group.is_empty()) {
            groups.prefix(&client.prefix_group, 0);
        }
        groups
    }

    /// The first length above 0 holds for the group. A row with 0 has no prefix.
    fn prefix(&mut self, group: &str, tokens: u32) -> Option<Segment> {
        let content = self.0.len() as u64;
        let prefix = match self.0.get_mut(group) {
            Some(prefix) => prefix,
            None => self.0.entry(group.to_owned()).or_insert(Segment::new(content, tokens)),
        };
        if prefix.tokens == 0 {
            prefix.tokens = tokens;
        }
        (tokens > 0).then_some(*prefix)
    }
}
