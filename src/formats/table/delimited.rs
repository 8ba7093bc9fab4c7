//! Reads named columns of a delimited file, finding its header and its delimiter.

use std::fmt::Display;
use std::io::{Cursor, Read};

use csv::{ByteRecord, Reader, ReaderBuilder};
use fleetwarp_base::InputError;
use fleetwarp_base::bounded::MIB;

use super::capped::Capped;
use super::text::unreadable;
use super::{BadCell, END_MARK, TextFile, is_blank, letters, shown};
use crate::source::not_text;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How far into the file the header is sought.
const HEAD_BYTES: u64 = 16 << 10;
/// Also bounds what an open quote can draw into memory.
const MAX_ROW_MIB: u64 = 16;

/// The rows under a header, whose columns may come in any order.
pub struct Table {
    origin: String,
    header: Header,
    /// The fewest cells that a row may have.
    least_cells: usize,
    reader: Reader<Capped<Box<dyn Read + Send>>>,
    row: ByteRecord,
}

struct Header {
    cells: ByteRecord,
    delimiter: u8,
    line: u64,
    /// Whether any line above it holds text.
    titled: bool,
    /// The offset of the line below it.
    end: usize,
}

impl Table {
    /// The table that has the columns `names`, or `None` if no line near the top has most of them.
    pub fn open<const N: usize>(
        file: &TextFile,
        names: [&str; N],
    ) -> Result<Option<Table>, InputError> {
        let has = |cells: &[String], name: &str| {
            cells.iter().any(|cell| letters(cell.as_bytes()).eq(letters(name.as_bytes())))
        };
        let has_most = |cells: &[String]| 2 * names.iter().filter(|it| has(cells, it)).count() > N;
        let Some(mut table) = Table::find(file, has_most)? else { return Ok(None) };
        for name in names {
            let missing =
                || table.error(format!("has no column `{name}`"), "add it or correct its name");
            let position = table.position(name)?.ok_or_else(missing)?;
            table.require(&[position]);
        }
        Ok(Some(table))
    }

    /// The table under the first line whose cells `is_header` accepts.
    pub(super) fn find(
        file: &TextFile,
        is_header: impl Fn(&[String]) -> bool,
    ) -> Result<Option<Table>, InputError> {
        let origin = file.origin().to_owned();
        let (mut text, mut head) = (file.open()?, Vec::new());
        let read = text.by_ref().take(HEAD_BYTES).read_to_end(&mut head);
        read.map_err(|error| unreadable(&origin, error))?;
        let Some(header) = Header::find(&head, is_header) else { return Ok(None) };
        if !is_utf_8(&header.cells) {
            return Err(not_text(origin, format!("line {}", header.line)));
        }
        // The CSV reader accepts a quote that is never closed, and only such a cell can take in the
        // mark that is added as a last line.
        let body: Box<dyn Read + Send> =
            Box::new(Cursor::new(head.split_off(header.end)).chain(text).chain(END_MARK));
        let excess = format!("the row is longer than {MAX_ROW_MIB} MiB");
        let reader = csv_reader(header.delimiter, Capped::new(body, MAX_ROW_MIB * MIB, excess));
        Ok(Some(Table { origin, header, least_cells: 0, reader, row: ByteRecord::new() }))
    }

    /// Makes a row that ends before any of `positions` an error.
    pub(super) fn require(&mut self, positions: &[usize]) {
        self.least_cells = positions.iter().fold(self.least_cells, |least, at| least.max(at + 1));
    }

    pub fn delimiter(&self) -> u8 {
        self.header.delimiter
    }

    pub(super) fn width(&self) -> usize {
        self.header.cells.len()
    }

    pub fn warnings(&self) -> Vec<String> {
        let (origin, Header { line, titled, .. }) = (&self.origin, &self.header);
        let title = format!("{origin}: the text above the header on line {line} is skipped");
        Vec::from_iter(titled.then_some(title))
    }

    /// Moves to the next row, past empty ones and repeats of the header. False at the end.
    pub fn advance(&mut self) -> Result<bool, InputError> {
        Ok(self.advance_to_any_shape()? && self.check_shape().and(Ok(true))?)
    }

    /// The same, but leaves [`Table::check_shape`] to a caller that can go on after a bad row.
    pub fn advance_to_any_shape(&mut self) -> Result<bool, InputError> {
        loop {
            if !self.read_row()? {
                return Ok(false);
            }
            if !is_utf_8(&self.row) {
                return Err(not_text(&self.origin, format!("line {}", self.line())));
            }
            // A table pasted from Markdown ends in a code fence.
            let empty = self.row.iter().all(is_blank) || self.row.as_slice() == b"```";
            if !empty && !self.repeats_header() {
                if self.has_open_quote() {
                    return Err(self.error("a quote is never closed", "close or remove it"));
                }
                if self.has_taken_in_rows() {
                    let problem = "a quote opens a cell that takes in the rows below";
                    return Err(self.error(problem, "remove the quote, or double it inside quotes"));
                }
                return Ok(true);
            }
        }
    }

    fn read_row(&mut self) -> Result<bool, InputError> {
        self.reader.get_mut().restart();
        let line = self.header.line + self.reader.position().line();
        self.reader.read_byte_record(&mut self.row).map_err(|error| {
            if !self.reader.get_ref().is_exceeded() {
                return unreadable(&self.origin, error);
            }
            let remedy = "look there for a quote that is not closed, or a missing line end";
            InputError::new(&self.origin, format!("line {line}"), error, remedy)
        })
    }

    /// The line on which the current row starts, or before the first the header's.
    pub fn line(&self) -> u64 {
        if self.row.is_empty() {
            return self.header.line;
        }
        // A record's own position precedes any blank lines, so count back from its end.
        let inner = self.row.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
        let terminator = u64::from(!self.has_open_quote());
        self.header.line + self.reader.position().line() - inner - terminator
    }

    /// Where the header has `name`.
    pub fn position(&self, name: &str) -> Result<Option<usize>, InputError> {
        let cells = &self.header.cells;
        let mut found =
            (0..cells.len()).filter(|&index| letters(&cells[index]).eq(letters(name.as_bytes())));
        match (found.next(), found.next()) {
            (first, None) => Ok(first),
            _ => Err(self.error(format!("has `{name}` twice"), "remove or rename one column")),
        }
    }

    /// The header's names, as messages quote them.
    pub fn names(&self) -> impl Iterator<Item = String> {
        self.header.cells.iter().map(shown)
    }

    /// Reads the current row's cell at `position` in the header.
    pub fn parse_at<T>(
        &self,
        position: usize,
        parse: impl FnOnce(&str) -> Result<T, BadCell>,
    ) -> Result<T, InputError> {
        parse(unwrapped(self.text_at(position))).map_err(|bad| {
            let cell = self.row.get(position).unwrap_or_default();
            let (problem, remedy) = bad.explain(&shown(&self.header.cells[position]), cell);
            self.error(problem, remedy)
        })
    }

    pub(super) fn text_at(&self, position: usize) -> &str {
        self.row.get(position).and_then(|cell| str::from_utf8(cell).ok()).unwrap_or_default()
    }

    /// Joined files have a header each, and perhaps a byte-order mark before it.
    fn repeats_header(&self) -> bool {
        let same = |(cell, name)| letters(cell).eq(letters(name));
        self.row.len() == self.header.cells.len()
            && self.row.iter().zip(&self.header.cells).all(same)
    }

    fn has_open_quote(&self) -> bool {
        self.row.as_slice().strip_suffix(END_MARK).is_some_and(|rest| rest.ends_with(b"\n"))
    }

    /// A stray quote is closed by the next one, rows later. That differs from text of several lines
    /// in that the first two lines would each be a whole row, with numbers in the same columns.
    fn has_taken_in_rows(&self) -> bool {
        if !self.row.as_slice().contains(&b'\n') {
            return false;
        }
        let delimiter = self.header.delimiter;
        let text = Vec::from_iter(&self.row).join(&delimiter);
        let lines = text.split(|&byte| byte == b'\n').filter(|line| !is_blank(line));
        let mut shapes = lines.map(|line| {
            let is_number = |cell: &[u8]| cell.trim_ascii().first().is_some_and(u8::is_ascii_digit);
            Vec::from_iter(line.split(|&byte| byte == delimiter).map(is_number))
        });
        let (Some(first), Some(second)) = (shapes.next(), shapes.next()) else { return false };
        let numbers = first.iter().zip(&second).filter(|(one, other)| **one && **other).count();
        let fits = |shape: &Vec<bool>| shape.len() >= self.width();
        let own_numbers =
            self.row.iter().filter(|cell| cell.first().is_some_and(u8::is_ascii_digit));
        fits(&first) && fits(&second) && numbers >= own_numbers.count().clamp(1, 3)
    }

    /// Whether the current row ends before the header does.
    pub fn is_short(&self) -> bool {
        self.row.len() < self.header.cells.len()
    }

    pub fn check_shape(&self) -> Result<(), InputError> {
        let (found, named) = (self.row.len(), self.header.cells.len());
        let is_too_long = !self.row.iter().skip(named).all(is_blank);
        let is_misshapen = found < self.least_cells || is_too_long;
        let remedy = if is_misshapen && self.row.as_slice().contains(&b'\n') {
            "look there for a stray quote, as the row goes on over several lines"
        } else if found < self.least_cells {
            "complete the row or remove it"
        } else if is_too_long {
            "quote any cell that holds the delimiter"
        } else {
            return Ok(());
        };
        Err(self.error(format!("the header has {named} cells, but this row has {found}"), remedy))
    }

    /// An error about the current row.
    pub fn error(&self, problem: impl Display, remedy: impl Display) -> InputError {
        InputError::new(&self.origin, format!("line {}", self.line()), problem, remedy)
    }
}

impl Header {
    fn find(head: &[u8], is_header: impl Fn(&[String]) -> bool) -> Option<Header> {
        let (mut end, mut titled) = (0, false);
        for (line, text) in (1..).zip(head.split_inclusive(|&byte| byte == b'\n')) {
            end += text.len();
            // The keys of a JSON object are no header.
            if matches!(text.trim_ascii_start(), [b'{', ..] | [b'[', b'{', ..]) {
                return None;
            }
            for delimiter in DELIMITERS.into_iter().filter(|delimiter| text.contains(delimiter)) {
                let named =
                    |cells: &ByteRecord| is_header(&Vec::from_iter(cells.iter().map(shown)));
                if let Some(cells) = Header::split(text, delimiter).filter(named) {
                    return Some(Header { cells, delimiter, line, titled, end });
                }
            }
            titled |= letters(text).next().is_some();
        }
        None
    }

    fn split(text: &[u8], delimiter: u8) -> Option<ByteRecord> {
        let mut cells = csv_reader(delimiter, text).into_byte_records().next()?.ok()?;
        // Without its trailing blanks, so that a cell split in two shows as one too many.
        let last_named = cells.iter().rposition(|cell| !is_blank(cell))?;
        cells.truncate(last_named + 1);
        Some(cells)
    }
}

fn is_utf_8(cells: &ByteRecord) -> bool {
    cells.as_slice().is_ascii() || cells.iter().all(|cell| str::from_utf8(cell).is_ok())
}

fn csv_reader<R: Read>(delimiter: u8, text: R) -> Reader<R> {
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text)
}

/// Strips spaces, and what keeps a spreadsheet from reformatting a cell: `'374` or `="374"`.
fn unwrapped(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '=' | '\u{feff}'))
}
