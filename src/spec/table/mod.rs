//! Reads named columns of a delimited file, finding its header and its delimiter.

mod count;
mod text;

use std::fmt::Display;
use std::io::{Cursor, Read};

use csv::{ByteRecord, Reader, ReaderBuilder};

pub use count::CountColumn;
pub use text::{TextFile, temporary_file_error};

use super::InputError;
use text::unreadable;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How far into the file the header is sought.
const HEAD_BYTES: u64 = 16 << 10;
/// Ctrl-Z, with which old Windows tools end a file. One is also added as a last line: the CSV reader
/// accepts a quote that is never closed, and only such a cell can take this in.
const END_MARK: &[u8] = b"\x1a";

/// The rows under a header that has `N` wanted columns, in any order and among any others.
pub struct Table<const N: usize> {
    origin: String,
    header: Header<N>,
    reader: Reader<Box<dyn Read + Send>>,
    row: ByteRecord,
}

/// Why a cell cannot be read. The reader of the table adds the file, the line and the cell.
#[derive(Debug, PartialEq, Eq)]
pub struct BadCell {
    pub problem: &'static str,
    pub remedy: &'static str,
}

struct Header<const N: usize> {
    cells: ByteRecord,
    /// The position of each wanted column.
    columns: [usize; N],
    delimiter: u8,
    line: u64,
    /// Whether any line above it holds text.
    titled: bool,
    /// The offset of the line below it.
    end: usize,
}

impl<const N: usize> Table<N> {
    /// Gives `None` if no line near the top has most of `names`.
    pub fn open(file: &TextFile, names: [&str; N]) -> Result<Option<Table<N>>, InputError> {
        let origin = file.origin().to_owned();
        let (mut text, mut head) = (file.open()?, Vec::new());
        let read = text.by_ref().take(HEAD_BYTES).read_to_end(&mut head);
        read.map_err(|error| unreadable(&origin, error))?;
        let Some(header) = Header::find(&head, names) else { return Ok(None) };
        header.check(&origin, names)?;
        let body: Box<dyn Read + Send> =
            Box::new(Cursor::new(head.split_off(header.end)).chain(text).chain(END_MARK));
        let reader = csv_reader(header.delimiter, body);
        Ok(Some(Table { origin, header, reader, row: ByteRecord::new() }))
    }

    pub fn delimiter(&self) -> u8 {
        self.header.delimiter
    }

    /// Names the parts of the file that are not read.
    pub fn warnings(&self) -> Vec<String> {
        let (origin, Header { cells, columns, line, titled, .. }) = (&self.origin, &self.header);
        let unused = cells.iter().enumerate().filter(|(index, _)| !columns.contains(index));
        let unused = unused
            .filter(|(_, name)| !is_blank(name))
            .map(|(_, name)| format!("{origin}: the column `{}` is not used", shown(name)));
        let title = format!("{origin}: the text above the header on line {line} is skipped");
        titled.then_some(title).into_iter().chain(unused).collect()
    }

    /// Moves to the next row, past empty ones and repeats of the header. False at the end.
    pub fn advance(&mut self) -> Result<bool, InputError> {
        Ok(self.advance_to_any_shape()? && self.check_shape().and(Ok(true))?)
    }

    /// The same, but leaves [`Table::check_shape`] to a caller that can go on after a bad row.
    pub fn advance_to_any_shape(&mut self) -> Result<bool, InputError> {
        loop {
            let read = self.reader.read_byte_record(&mut self.row);
            if !read.map_err(|error| unreadable(&self.origin, error))? {
                return Ok(false);
            }
            // A table pasted from Markdown ends in a code fence.
            let empty = self.row.iter().all(is_blank) || self.row.as_slice() == b"```";
            if !empty && !self.repeats_header() {
                if self.has_open_quote() {
                    return Err(self.error("a quote is never closed", "close or remove it"));
                }
                return Ok(true);
            }
        }
    }

    /// The line on which the current row starts.
    pub fn line(&self) -> u64 {
        // A record's own position precedes any blank lines, so count back from its end.
        let inner = self.row.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
        let terminator = u64::from(!self.has_open_quote());
        self.header.line + self.reader.position().line() - inner - terminator
    }

    /// Reads the current row's cell in the wanted column number `column`.
    pub fn parse<T>(
        &self,
        column: usize,
        parse: impl FnOnce(&str) -> Result<T, BadCell>,
    ) -> Result<T, InputError> {
        self.parse_at(self.header.columns[column], parse)
    }

    /// Where the header has `name`, which need not be a wanted column.
    pub fn position(&self, name: &str) -> Result<Option<usize>, InputError> {
        self.header.position(&self.origin, name)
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
        let cell = self.row.get(position).unwrap_or_default();
        let parsed = match str::from_utf8(cell) {
            Ok(text) => parse(unwrapped(text)),
            // Older spreadsheets write a no-break space as one byte of this encoding.
            Err(_) => parse(unwrapped(&encoding_rs::WINDOWS_1252.decode(cell).0)),
        };
        parsed.map_err(|BadCell { problem, remedy }| {
            let name = shown(&self.header.cells[position]);
            if is_blank(cell) {
                return self.error(format!("{name} is empty"), "fill it in or remove the row");
            }
            self.error(format!("{name} `{}` {problem}", shown(cell)), remedy)
        })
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

    /// Whether the current row ends before the header does.
    pub fn is_short(&self) -> bool {
        self.row.len() < self.header.cells.len()
    }

    pub fn check_shape(&self) -> Result<(), InputError> {
        let (found, named) = (self.row.len(), self.header.cells.len());
        let remedy = if self.header.columns.iter().any(|&position| position >= found) {
            "complete the row or remove it"
        } else if !self.row.iter().skip(named).all(is_blank) {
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

impl<const N: usize> Header<N> {
    fn find(head: &[u8], names: [&str; N]) -> Option<Header<N>> {
        let (mut end, mut titled) = (0, false);
        for (line, text) in (1..).zip(head.split_inclusive(|&byte| byte == b'\n')) {
            end += text.len();
            for delimiter in DELIMITERS.into_iter().filter(|delimiter| text.contains(delimiter)) {
                if let Some((cells, columns)) = Header::split(text, delimiter, names) {
                    return Some(Header { cells, columns, delimiter, line, titled, end });
                }
            }
            titled |= letters(text).next().is_some();
        }
        None
    }

    fn split(text: &[u8], delimiter: u8, names: [&str; N]) -> Option<(ByteRecord, [usize; N])> {
        let mut cells = csv_reader(delimiter, text).into_byte_records().next()?.ok()?;
        // Without its trailing blanks, so that a cell split in two shows as one too many.
        let last_named = cells.iter().rposition(|cell| !is_blank(cell))?;
        cells.truncate(last_named + 1);
        let columns = names.map(|name| positions(&cells, name).next());
        let most_found = 2 * columns.iter().flatten().count() > N;
        most_found.then(|| (cells, columns.map(Option::unwrap_or_default)))
    }

    fn check(&self, origin: &str, names: [&str; N]) -> Result<(), InputError> {
        for name in names {
            if self.position(origin, name)?.is_none() {
                let problem = format!("has no column `{name}`");
                return Err(self.error(origin, problem, "add it or correct its name"));
            }
        }
        Ok(())
    }

    fn position(&self, origin: &str, name: &str) -> Result<Option<usize>, InputError> {
        let mut found = positions(&self.cells, name);
        match (found.next(), found.next()) {
            (first, None) => Ok(first),
            _ => Err(self.error(
                origin,
                format!("has `{name}` twice"),
                "remove or rename one column",
            )),
        }
    }

    fn error(&self, origin: &str, problem: String, remedy: &str) -> InputError {
        InputError::new(origin, format!("line {}", self.line), problem, remedy)
    }
}

fn csv_reader<R: Read>(delimiter: u8, text: R) -> Reader<R> {
    ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text)
}

fn positions(cells: &ByteRecord, name: &str) -> impl Iterator<Item = usize> {
    (0..cells.len()).filter(move |&index| letters(&cells[index]).eq(letters(name.as_bytes())))
}

/// What counts in a name: `Context Tokens` and `context_tokens` are the same.
fn letters(name: &[u8]) -> impl Iterator<Item = u8> {
    name.iter().filter(|byte| byte.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase)
}

fn is_blank(cell: &[u8]) -> bool {
    cell.iter().all(|&byte| byte.is_ascii_whitespace() || END_MARK == [byte])
}

/// Strips spaces, and what keeps a spreadsheet from reformatting a cell: `'374` or `="374"`.
fn unwrapped(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '=' | '\u{feff}'))
}

/// A cell as a message quotes it: short, and without control characters.
fn shown(cell: &[u8]) -> String {
    let text = String::from_utf8_lossy(cell.trim_ascii());
    text.chars().take(60).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
