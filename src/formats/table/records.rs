//! One reader for both kinds of table: delimited text and JSON objects.

use std::fmt::Display;

use fleetwarp_base::InputError;

use super::json_rows::JsonRows;
use super::{BadCell, CountColumn, Table, TextFile};

/// Rows of named cells. A cell that a row lacks reads as empty.
pub enum Records {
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
            Some(table) => Some(Records::Delimited(table)),
            None => JsonRows::open(file)?.map(Records::Json),
        })
    }

    /// The columns, as messages quote them.
    pub fn names(&self) -> Vec<String> {
        match self {
            Records::Delimited(table) => table.names().collect(),
            Records::Json(rows) => rows.names(),
        }
    }

    /// How many columns there are. JSON gains one with each new key.
    pub fn width(&self) -> usize {
        match self {
            Records::Delimited(table) => table.width(),
            Records::Json(rows) => rows.width(),
        }
    }

    /// Makes a line that ends before any of `columns` an error.
    pub fn require(&mut self, columns: &[usize]) {
        if let Records::Delimited(table) = self {
            table.require(columns);
        }
    }

    /// JSON's numbers are written as those of a file with commas are.
    pub fn delimiter(&self) -> u8 {
        match self {
            Records::Delimited(table) => table.delimiter(),
            Records::Json(_) => b',',
        }
    }

    pub fn count_column(&self) -> CountColumn {
        CountColumn::new(self.delimiter())
    }

    /// Names the parts of the file that were not read, given the columns that were.
    pub fn warnings(&self, origin: &str, is_used: impl Fn(usize, &str) -> bool) -> Vec<String> {
        let mut warnings = match self {
            Records::Delimited(table) => table.warnings(),
            Records::Json(rows) => rows.objects.warnings(),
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
        match self {
            Records::Delimited(table) => table.advance(),
            Records::Json(rows) => rows.advance(),
        }
    }

    /// Whether the current line ends before the header does.
    pub fn is_short(&self) -> bool {
        matches!(self, Records::Delimited(table) if table.is_short())
    }

    pub fn line(&self) -> u64 {
        match self {
            Records::Delimited(table) => table.line(),
            Records::Json(rows) => rows.objects.line(),
        }
    }

    pub fn parse<T>(
        &self,
        column: usize,
        parse: impl FnOnce(&str) -> Result<T, BadCell>,
    ) -> Result<T, InputError> {
        match self {
            Records::Delimited(table) => table.parse_at(column, parse),
            Records::Json(rows) => rows.parse_at(column, parse),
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
        match (self, column) {
            (_, None) => {}
            (Records::Delimited(table), Some(column)) => {
                text.push_str(table.text_at(column).trim())
            }
            (Records::Json(rows), Some(column)) => text.push_str(rows.text_at(column)),
        }
    }

    /// An error about the current row, or before the first about the header.
    pub fn error(&self, problem: impl Display, remedy: impl Display) -> InputError {
        match self {
            Records::Delimited(table) => table.error(problem, remedy),
            Records::Json(rows) => rows.objects.error(problem, remedy),
        }
    }
}
