//! Reads the lines of a TraceV2 CSV file, finding its columns by name.

use fleetwarp_base::{InputError, number};
use fleetwarp_warp::SimDuration;
use fleetwarp_workload::trace::{Line, Status};
use fleetwarp_workload::{Client, Segment};

use super::columns::{COLUMNS, Column};
use crate::table::{BadCell, CountColumn, Records, TextFile, plain_name, restore_text, whole};
use crate::trace::TimeUnit;
use crate::trace::labels::Labels;

const REQUIRED: [Column; 4] = [Column::Id, Column::Input, Column::Output, Column::Arrival];
/// Leaves room to number the requests of every copy.
const MAX_ID: u64 = 1 << 48;
/// About the year 9999.
const MAX_MICROS: u64 = 250_000_000_000_000_000;

const EMPTY: BadCell = BadCell { problem: "is empty", remedy: "fill it in or remove the row" };
const NOT_A_RATIO: BadCell = BadCell { problem: "is not from 0 to 1", remedy: "correct it" };
const NOT_A_FLAG: BadCell = BadCell { problem: "is not true or false", remedy: "correct it" };
const NOT_SEGMENTS: BadCell =
    BadCell { problem: "is not a list of CONTENT:TOKENS", remedy: "correct it or empty it" };
const NOT_CONTENT: BadCell =
    BadCell { problem: "is not a content such as c7", remedy: "correct it or empty it" };

pub struct LineReader {
    pub(super) records: Records,
    pub(super) labels: Labels,
    /// Where the file has each of [`COLUMNS`].
    positions: Vec<Option<usize>>,
    counts: CountColumn,
    unit: TimeUnit,
}

impl LineReader {
    /// Gives `None` if the file has no TraceV2 header line. `clients` get the first numbers.
    pub fn open(
        file: &TextFile,
        unit: Option<TimeUnit>,
        clients: &[Client],
    ) -> Result<Option<LineReader>, InputError> {
        let Some(mut records) = Records::open(file, is_header)? else { return Ok(None) };
        if !is_header(&records.names()) {
            return Ok(None);
        }
        let names: Vec<_> = records.names().iter().map(|name| plain_name(name)).collect();
        let mut positions = Vec::new();
        for &(column, name) in COLUMNS {
            let mut found = (0..names.len()).filter(|&at| names[at] == plain_name(name));
            let position = found.next();
            if found.next().is_some() {
                return Err(records.error(format!("has `{name}` twice"), "remove one column"));
            }
            if REQUIRED.contains(&column) {
                let missing = || records.error(format!("has no column `{name}`"), "add it");
                let position = position.ok_or_else(missing)?;
                records.require(&[position]);
            }
            positions.push(position);
        }
        let (labels, counts) = (Labels::starting_with(clients.to_vec()), records.count_column());
        let unit = unit.unwrap_or(TimeUnit::Micros);
        Ok(Some(LineReader { records, labels, positions, counts, unit }))
    }

    /// The labels of the line last read.
    pub fn client(&self) -> &Client {
        &self.labels.current
    }

    pub fn warnings(&self, origin: &str) -> Vec<String> {
        let is_read = |column, _: &str| self.positions.contains(&Some(column));
        [self.records.warnings(origin, is_read), self.labels.warnings(origin)].concat()
    }

    pub fn next_line(&mut self) -> Result<Option<Line>, InputError> {
        if !self.records.advance()? {
            return Ok(None);
        }
        for column in REQUIRED {
            let filled = |cell: &str| if cell.is_empty() { Err(EMPTY) } else { Ok(()) };
            self.records.parse(self.position(column).unwrap_or_default(), filled)?;
        }
        let mut session = String::new();
        self.records.copy_text(self.position(Column::Session), &mut session);
        let media = [Column::Image, Column::Audio, Column::Video].map(|column| self.count(column));
        let [images, audio, video] = media;
        Ok(Some(Line {
            id: self.cell(Column::Id, |cell| whole(cell, MAX_ID))?.unwrap_or(0),
            client: self.client_number()?,
            session,
            round: self.count(Column::Round)?.unwrap_or(0),
            prefix_tokens: self.count(Column::Prefix)?.unwrap_or(0),
            input_tokens: self.count(Column::Input)?.unwrap_or(0),
            output_tokens: self.count(Column::Output)?.unwrap_or(0),
            server_input_tokens: self.count(Column::ServerInput)?.unwrap_or(0),
            media_tokens: [images?, audio?, video?].map(Option::unwrap_or_default),
            reason_percent: self.cell(Column::Reason, percent)?.unwrap_or(0),
            deadline_us: self.time(Column::Deadline)?.unwrap_or(0),
            arrival_us: self.time(Column::Arrival)?.unwrap_or(0),
            send_us: self.time(Column::Send)?.unwrap_or(0),
            first_chunk_us: self.time(Column::FirstChunk)?.unwrap_or(0),
            last_chunk_us: self.time(Column::LastChunk)?.unwrap_or(0),
            status: self.cell(Column::Status, |cell| Ok(status(cell)))?.unwrap_or_default(),
            think_us: self.time(Column::Think)?,
            reset_tokens: self.count(Column::Reset)?,
            prompt_content: self.cell(Column::PromptContent, segments)?.unwrap_or_default(),
            reply_content: self.cell(Column::ReplyContent, content)?,
        }))
    }

    fn client_number(&mut self) -> Result<u32, InputError> {
        let target_us = self.time(Column::Target)?.filter(|&micros| micros > 0);
        let streaming = self.cell(Column::Streaming, flag)?.unwrap_or(false);
        let client = &mut self.labels.current;
        (client.ttft_target, client.streaming) =
            (target_us.map(SimDuration::from_micros), streaming);
        for (column, text) in [
            (Column::Client, &mut client.id),
            (Column::Tenant, &mut client.tenant_id),
            (Column::Class, &mut client.slo_class),
            (Column::Model, &mut client.model),
            (Column::Adapter, &mut client.adapter),
            (Column::Group, &mut client.prefix_group),
        ] {
            self.records.copy_text(self.positions[column as usize], text);
            restore_text(text);
        }
        self.labels.number(&self.records)
    }

    fn position(&self, column: Column) -> Option<usize> {
        self.positions[column as usize]
    }

    fn cell<T>(
        &self,
        column: Column,
        parse: impl FnOnce(&str) -> Result<T, BadCell>,
    ) -> Result<Option<T>, InputError> {
        self.records.optional(self.position(column), parse)
    }

    fn count(&mut self, column: Column) -> Result<Option<u32>, InputError> {
        self.records.optional(self.positions[column as usize], |cell| self.counts.parse(cell))
    }

    fn time(&self, column: Column) -> Result<Option<u64>, InputError> {
        let scale = 10u64.pow(self.unit.decimals().unsigned_abs());
        self.cell(column, |cell| match self.unit {
            TimeUnit::Nanos => Ok(whole(cell, u64::MAX)? / scale),
            _ => Ok(whole(cell, MAX_MICROS / scale)? * scale),
        })
    }
}

fn is_header(names: &[String]) -> bool {
    let has = |wanted| names.iter().any(|name| plain_name(name) == wanted);
    has("requestid") && has("arrivaltimeus")
}

fn percent(cell: &str) -> Result<u8, BadCell> {
    let ratio = number::real(cell).or_else(|| Some(number::marked(cell)?.0));
    let ratio = ratio.filter(|ratio| (0.0..=1.0).contains(ratio)).ok_or(NOT_A_RATIO)?;
    Ok((ratio * 100.0).round() as u8)
}

fn flag(cell: &str) -> Result<bool, BadCell> {
    let is = |names: [&str; 2]| names.iter().any(|name| cell.eq_ignore_ascii_case(name));
    let is_true = is(["true", "1"]);
    if is_true || is(["false", "0"]) { Ok(is_true) } else { Err(NOT_A_FLAG) }
}

fn status(cell: &str) -> Status {
    let named = Status::ALL.into_iter().find(|status| cell.eq_ignore_ascii_case(status.name()));
    named.unwrap_or(Status::Error)
}

/// The letter keeps a spreadsheet from rounding the number.
fn content(cell: &str) -> Result<u64, BadCell> {
    cell.strip_prefix(['c', 'C']).and_then(|digits| digits.parse().ok()).ok_or(NOT_CONTENT)
}

fn segments(cell: &str) -> Result<Vec<Segment>, BadCell> {
    let segment = |text: &str| {
        let (name, tokens) = text.split_once(':')?;
        let tokens = tokens.parse().ok().filter(|&tokens| tokens > 0)?;
        Some(Segment::new(content(name).ok()?, tokens))
    };
    cell.split_whitespace().map(segment).collect::<Option<_>>().ok_or(NOT_SEGMENTS)
}
