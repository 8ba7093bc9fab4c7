//! Reads token counts as spreadsheets and data frames write them.

use fleetwarp_base::number::{GROUP_MARKS, Number, grouped, marked};
use fleetwarp_workload::spec::MAX_TOKENS;

use super::BadCell;

const NOT_A_COUNT: BadCell = BadCell {
    problem: "is not a whole number from 0 to 1000000000",
    remedy: "correct it or remove the row",
};
const NOT_WHOLE: BadCell =
    BadCell { problem: "is not a whole number in range", remedy: "write it as plain digits" };
const AMBIGUOUS: BadCell = BadCell {
    problem: "may have a decimal mark or a thousands separator",
    remedy: "write token counts as plain digits",
};
pub const ROUNDED: BadCell = BadCell {
    problem: "is rounded, as a spreadsheet does in scientific notation",
    remedy: "export the table again with all its digits",
};

/// Reads the cells of one column, from the top down.
pub struct CountColumn {
    comma_separated: bool,
    /// Whether a cell has been plain digits, which rules out a format with three decimals.
    seen_plain: bool,
}

impl CountColumn {
    pub fn new(delimiter: u8) -> CountColumn {
        CountColumn { comma_separated: delimiter == b',', seen_plain: false }
    }

    pub fn parse(&mut self, cell: &str) -> Result<u32, BadCell> {
        let count = match cell.parse() {
            Ok(count) => {
                self.seen_plain = true;
                count
            }
            Err(_) => self.formatted(cell)?,
        };
        if count <= MAX_TOKENS { Ok(count) } else { Err(NOT_A_COUNT) }
    }

    fn formatted(&self, cell: &str) -> Result<u32, BadCell> {
        if let Some(count) = grouped(cell) {
            let mut marks = cell.matches(GROUP_MARKS);
            return match (marks.next(), marks.next(), self.comma_separated) {
                (Some("."), None, true) => Err(AMBIGUOUS),
                (Some("." | ","), None, false) if !self.seen_plain => Err(AMBIGUOUS),
                _ => count.try_into().or(Err(NOT_A_COUNT)),
            };
        }
        marked(cell).and_then(|(value, _)| Number::Real(value).whole()).ok_or(NOT_A_COUNT)
    }
}

/// An id or a time: `1482`, `1482.0` or `1,482`. `1.000` may be either, and `1.7E+15` has lost its
/// digits.
pub fn whole(cell: &str, most: u64) -> Result<u64, BadCell> {
    if looks_rounded(cell) {
        return Err(ROUNDED);
    }
    let (digits, decimals) = cell.split_once(['.', ',']).unwrap_or((cell, ""));
    let number = match decimals.bytes().all(|digit| digit == b'0') {
        true if decimals.len() == 3 => None,
        true => digits.parse().ok().or_else(|| grouped(digits)),
        false => grouped(cell),
    };
    number.filter(|&number| number <= most).ok_or(NOT_WHOLE)
}

/// Whether a long number is written as a spreadsheet shortens it, like `1.23457E+18`.
pub fn looks_rounded(cell: &str) -> bool {
    let is_short = cell.len() <= "1.23457E+100".len();
    is_short && cell.contains("E+") && marked(cell).is_some()
}
