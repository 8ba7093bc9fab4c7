//! One reader for both kinds of table: delimited text and JSON objects.

use std::fmt::Display;

use fleetwarp_base::InputError;

use super::json_rows::JsonRows;
use super::{BadCell, CountColumn, Table, TextFile};

/// Rows of named cells. A cell that a row lacks reads as empty.
pub struct Records(Source);

enum Source {
    Delimited(Table),
    Json(JsonRows),
}

impl Records {
    /// Gives `None` if the file is not JSON, and `is_header` accepts no line near its top.
    pub fn open(
        file: &TextFile,
        is_header: impl Fn(&[String]) -> bool,
    ) -> Result<Option<Records>, InputError> {
        Ok(match Table::find(file, is_header)? {
            Some(table) => Some(Records(Source::Delimited(table))),
            None => JsonRows::open(file)?.map(|rows| Records(Source::Json(rows))),
        })
    }

    /// The columns, as messages quote them.
    pub fn names(&self) -> Vec<String> {
        match &self.0 {
            Source::Delimited(table) => table.names().collect(),
            Source::Json(rows) => rows.names(),
        }
    }

    /// How many columns there are. JSON gains one with each new key.
    pub fn width(&self) -> usize {
        match &self.0 {
            Source::Delimited(table) => table.width(),
            Source::Json(rows) => rows.width(),
        }
    }

    /// Makes a line that ends before any of `columns` an error.
    pub fn require(&mut self, columns: &[usize]) {
        if let Source::Delimited(table) = &mut self.0 {
            table.require(columns);
        }
    }

    /// JSON's numbers are written as those of a file with commas are.
    pub fn delimiter(&self) -> u8 {
        match &self.0 {
            Source::Delimited(table) => table.delimiter(),
            Source::Json(_) => b',',
        }
    }

    pub fn count_column(&self) -> CountColumn {
        CountColumn::new(self.delimiter())
    }

    /// Names the parts of the file that were not read, given the columns that were.
    pub fn warnings(&self, origin: &str, is_used: impl Fn(usize, &str) -> bool) -> Vec<String> {
        let mut warnings = match &self.0 {
            Source::Delimited(table) => table.warnings(),
            Source::Json(rows) => rows.objects.warnings(),
        };
        let names = self.names().into_iter().enumerate();
        let unused = names.filter(|(column, name)| !name.is_empty() && !is_used(*column, name));
        let unused: Vec<_> = unused.map(|(_, name)| format!("`{name}`")).collect();
        match unused.as_slice() {
            [] => {}
            [name] => warnings.push(format!("{origin}: the column {name} is not used")),
            _ => warnings.push(format!("{origin}: the columns {} are not used", unused.join(", "))),
        }
        warnings
    }

    /// Moves to the next row. False at the end.
    pub fn advance(&mut self) -> Result<bool, InputError> {
        match &mut self.0 {
            Source::Delimited(table) => table.advance(),
            Source::Json(rows) => rows.advance(),
        }
    }

    /// Whether the current line ends before the header does.
    pub fn is_short(&self) -> bool {
        matches!(&self.0, Source::Delimited(table) if table.is_short())
    }

    pub fn line(&self) -> u64 {
        match &self.0 {
            Source::Delimited(table) => table.line(),
            Source::Json(rows) => rows.objects.line(),
        }
    }

    pub fn parse<T>(
        &self,
        column: usize,
        parse: impl FnOnce(&str) -> Result<T, BadCell>,
    ) -> Result<T, InputError> {
        match &self.0 {
            Source::Delimited(table) => table.parse_at(column, parse),
            Source::Json(rows) => rows.parse_at(column, parse),
        }
    }

    /// Gives `None` if there is no such column, or if the cell is empty.
    pub fn optional<T>(
        &self,
        column: Option<usize>,
        parse: impl FnOnce(&str) -> Result<T, BadCell>,
    ) -> Result<Option<T>, InputError> {
        let filled = |cell: &str| (!cell.is_empty()).then(|| parse(cell)).transpose();
        column.map_or(Ok(None), |column| self.parse(column, filled))
    }

    /// Replaces `text` with the cell as it was written, marks at its ends included.
    pub fn copy_text(&self, column: Option<usize>, text: &mut String) {
        text.clear();
        match (&self.0, column) {
            (_, None) => {}
            (Source::Delimited(table), Some(column)) => text.push_str(table.text_at(column).trim()),
            (Source::Json(rows), Some(column)) => text.push_str(rows.text_at(column)),
        }
    }

    /// An error about the current row, or before the first about the header.
    pub fn error(&self, problem: impl Display, remedy: impl Display) -> InputError {
        match &self.0 {
            Source::Delimited(table) => table.error(problem, remedy),
            Source::Json(rows) => rows.objects.error(problem, remedy),
        }
    }
}
