//! Reads numbers with decimals, whichever mark a table has for them.

use fleetwarp_base::number::{grouped, marked};

use super::{BadCell, Table};

const NOT_A_NUMBER: BadCell = BadCell { problem: "is not a number", remedy: "correct it" };
const AMBIGUOUS: BadCell = BadCell {
    problem: "may have a decimal mark or a thousands separator",
    remedy: "write it with no thousands separator, and with more or fewer than three decimals",
};

/// What a table's cells show of its decimal mark, which settles a number such as `1.024`.
#[derive(Clone, Copy)]
pub struct Decimals {
    comma_separated: bool,
    has_points: bool,
    has_commas: bool,
}

impl Decimals {
    /// Looks through the cells at `positions`. A bad row is left for its reader to report.
    pub fn of(mut table: Table, positions: &[usize]) -> Decimals {
        let comma_separated = table.delimiter() == b',';
        let mut found = Decimals { comma_separated, has_points: false, has_commas: false };
        while table.advance_to_any_shape().unwrap_or(false) {
            for &position in positions {
                let mark = table.parse_at(position, |cell| Ok(found.certain_mark(cell)));
                found.has_points |= mark == Ok(Some('.'));
                found.has_commas |= mark == Ok(Some(','));
            }
        }
        found
    }

    /// Whether the cells do not show the mark, and `cell` could be read with either.
    pub fn leave_open(&self, cell: &str) -> bool {
        self.has_points == self.has_commas && self.is_twofold(cell)
    }

    pub fn parse(&self, cell: &str) -> Result<f64, BadCell> {
        if !self.is_twofold(cell) {
            return plain(cell).map(|(value, _)| value).ok_or(NOT_A_NUMBER);
        }
        let mark = match (self.has_points, self.has_commas) {
            (true, false) => '.',
            (false, true) => ',',
            (false, false) if self.comma_separated && cell.contains('.') => '.',
            _ => return Err(AMBIGUOUS),
        };
        match cell.contains(mark) {
            true => plain(cell).map(|(value, _)| value).ok_or(NOT_A_NUMBER),
            false => grouped(cell).map(|whole| whole as f64).ok_or(AMBIGUOUS),
        }
    }

    /// Whether its one mark stands where a thousands separator would.
    fn is_twofold(&self, cell: &str) -> bool {
        let mut marks = cell.matches(['.', ',']);
        let is_quoted_comma = self.comma_separated && cell.starts_with("0,") && cell.len() == 5;
        marks.next().is_some()
            && marks.next().is_none()
            && (grouped(cell).is_some() || is_quoted_comma)
    }

    fn certain_mark(&self, cell: &str) -> Option<char> {
        plain(cell).filter(|_| !self.is_twofold(cell))?.1
    }
}

/// The value and its decimal mark, without spaces, apostrophes or a typesetter's minus.
fn plain(cell: &str) -> Option<(f64, Option<char>)> {
    marked(&cell.replace(|c: char| c.is_whitespace() || c == '\'', "").replace('\u{2212}', "-"))
}
