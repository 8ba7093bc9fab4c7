//! The first pass over a trace: checks every row, and finds what only the whole file shows.

use super::azure::AzureRows;
use super::row::Row;
use super::timestamp::DateOrder;
use crate::spec::InputError;
use crate::spec::table::TextFile;

const MINUTE_US: i64 = 60_000_000;

/// What holds for all the rows of a trace.
pub struct Survey {
    pub date_order: DateOrder,
    /// At least 1.
    pub rows: u64,
    pub earliest_us: i64,
    pub latest_us: i64,
    pub sorted: bool,
    pub warnings: Vec<String>,
}

impl Survey {
    /// Dates such as 01/02/2024 are tried in each order. A file is accepted if only one order
    /// fits all its rows, or if those that fit give the same arrivals.
    pub fn of(file: &TextFile) -> Result<Survey, InputError> {
        let first = Pass::over(file, DateOrder::MonthDayYear)?;
        if !first.reader.times.order_mattered() {
            return first.finish(file);
        }
        let mut best = first;
        for order in [DateOrder::DayMonthYear, DateOrder::YearMonthDay] {
            let other = Pass::over(file, order)?;
            if best.error.is_none() && other.error.is_none() {
                check_agreement(file, best.order, order)?;
            } else if best.error.is_some() && other.rows > best.rows {
                best = other;
            }
        }
        best.finish(file)
    }
}

/// Fails at the first row whose distance from the top row depends on the order.
fn check_agreement(file: &TextFile, one: DateOrder, other: DateOrder) -> Result<(), InputError> {
    let mut first_shift_us = None;
    for (row, twin) in AzureRows::open(file, one)?.zip(AzureRows::open(file, other)?) {
        let (row, twin) = (row?, twin?);
        let shift_us = row.time_us - twin.time_us;
        if *first_shift_us.get_or_insert(shift_us) != shift_us {
            let problem = "the date does not show which number is the day, nor does any other";
            let remedy = "write dates like 2023-11-16";
            return Err(InputError::new(
                file.origin(),
                format!("line {}", row.line),
                problem,
                remedy,
            ));
        }
    }
    Ok(())
}

/// One reading of the file, up to its first bad row.
struct Pass {
    reader: AzureRows,
    order: DateOrder,
    error: Option<InputError>,
    rows: u64,
    earliest_us: i64,
    latest_us: i64,
    whole_minutes: bool,
    out_of_order: Tally,
    zero_tokens: Tally,
}

impl Pass {
    fn over(file: &TextFile, order: DateOrder) -> Result<Pass, InputError> {
        let mut pass = Pass {
            reader: AzureRows::open(file, order)?,
            order,
            error: None,
            rows: 0,
            earliest_us: i64::MAX,
            latest_us: i64::MIN,
            whole_minutes: true,
            out_of_order: Tally::default(),
            zero_tokens: Tally::default(),
        };
        while let (None, Some(row)) = (&pass.error, pass.reader.next()) {
            pass.error = row.map(|row| pass.add(row)).err();
        }
        Ok(pass)
    }

    fn add(&mut self, row: Row) {
        self.rows += 1;
        self.out_of_order.count_if(row.time_us < self.latest_us, row.line);
        self.zero_tokens.count_if(row.input_tokens == 0 || row.output_tokens == 0, row.line);
        self.whole_minutes &= row.time_us % MINUTE_US == 0;
        self.earliest_us = self.earliest_us.min(row.time_us);
        self.latest_us = self.latest_us.max(row.time_us);
    }

    fn finish(self, file: &TextFile) -> Result<Survey, InputError> {
        if let Some(error) = self.error {
            return Err(error);
        }
        let origin = file.origin();
        if self.rows == 0 {
            let remedy = "give a trace with at least one request";
            return Err(InputError::new(origin, "", "has no rows under its header", remedy));
        }
        let minutes = "every timestamp is a whole minute, so requests arrive in bursts; \
                       a spreadsheet may have dropped the seconds";
        let notes = [
            self.out_of_order.describe("rows out of time order are sorted"),
            self.zero_tokens.describe("a count of 0 tokens is replayed as 1"),
            (self.whole_minutes && self.rows > 1).then(|| minutes.to_owned()),
        ];
        let mut warnings = self.reader.table.warnings();
        warnings.extend(notes.into_iter().flatten().map(|note| format!("{origin}: {note}")));
        Ok(Survey {
            date_order: self.order,
            rows: self.rows,
            earliest_us: self.earliest_us,
            latest_us: self.latest_us,
            sorted: self.out_of_order.rows == 0,
            warnings,
        })
    }
}

/// The rows that share some oddity.
#[derive(Default)]
struct Tally {
    rows: u64,
    first_line: Option<u64>,
}

impl Tally {
    fn count_if(&mut self, odd: bool, line: u64) {
        if odd {
            self.rows += 1;
            self.first_line.get_or_insert(line);
        }
    }

    fn describe(&self, what: &str) -> Option<String> {
        self.first_line.map(|line| format!("line {line}: {what} ({} in all)", self.rows))
    }
}
