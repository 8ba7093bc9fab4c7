//! Logs of one request a row, in CSV or JSON: Azure, Mooncake, BurstGPT, Bailian and users' own.

mod columns;
mod rows;
#[cfg(test)]
mod tests;
mod timestamp;

use super::shelf::Shelf;
use super::{ColumnOptions, Reading, ReplayOptions};
use crate::spec::InputError;
use crate::spec::table::TextFile;
use rows::LogRows;
use timestamp::DateOrder;
pub use timestamp::iso_8601_us;

const MINUTE_US: i64 = 60_000_000;

/// Dates such as 01/02/2024 are tried in each order. A file is accepted if only one order fits all
/// its rows, or if those that fit give the same arrivals.
pub fn read(file: &TextFile, options: &ReplayOptions) -> Result<Reading, InputError> {
    let mut best = Pass::over(file, options, DateOrder::MonthDayYear)?;
    if best.reader.times.order_mattered() {
        for order in [DateOrder::DayMonthYear, DateOrder::YearMonthDay] {
            let other = Pass::over(file, options, order)?;
            if best.error.is_none() && other.error.is_none() {
                check_agreement(file, &options.columns, [best.order, order])?;
            } else if best.error.is_some() && other.rows > best.rows {
                best = other;
            }
        }
    }
    best.finish(file.origin(), &options.columns)
}

/// Fails at the first row whose distance from the top row depends on the order.
fn check_agreement(
    file: &TextFile,
    options: &ColumnOptions,
    orders: [DateOrder; 2],
) -> Result<(), InputError> {
    let [one, other] = orders.map(|order| LogRows::open(file, options, order));
    let (mut one, mut other, mut first_shift_us) = (one?, other?, None);
    while let (Some(time_us), Some(twin_us)) = (one.advance()?, other.advance()?) {
        if *first_shift_us.get_or_insert(time_us - twin_us) != time_us - twin_us {
            let problem = "the date does not show which number is the day, nor does any other";
            return Err(one.records.error(problem, "write dates like 2023-11-16"));
        }
    }
    Ok(())
}

/// One reading of the file, up to its first bad row.
struct Pass {
    reader: LogRows,
    shelf: Shelf,
    order: DateOrder,
    error: Option<InputError>,
    rows: u64,
    whole_minutes: bool,
}

impl Pass {
    fn over(
        file: &TextFile,
        options: &ReplayOptions,
        order: DateOrder,
    ) -> Result<Pass, InputError> {
        let reader = LogRows::open(file, &options.columns, order)?;
        let shelf = Shelf::new(file.origin(), options.sessions.is_closed());
        let mut pass = Pass { reader, shelf, order, error: None, rows: 0, whole_minutes: true };
        pass.error = pass.read().err();
        Ok(pass)
    }

    fn read(&mut self) -> Result<(), InputError> {
        while let Some(time_us) = self.reader.advance()? {
            self.reader.shelve(time_us, &mut self.shelf)?;
            self.rows += 1;
            self.whole_minutes &= time_us % MINUTE_US == 0;
        }
        Ok(())
    }

    fn finish(self, origin: &str, options: &ColumnOptions) -> Result<Reading, InputError> {
        if let Some(error) = self.error {
            return Err(error);
        }
        let LogRows { records, columns, times, labels, .. } = self.reader;
        let mut warnings = records.warnings(origin, |column, name| columns.is_known(column, name));
        warnings.extend(labels.warnings(origin));
        let mut warn_if = |odd: bool, what: &str| {
            warnings.extend(odd.then(|| format!("{origin}: {what}")));
        };
        warn_if(
            self.whole_minutes && self.rows > 1 && !times.is_counted(),
            "every timestamp is a whole minute, so requests arrive in bursts; \
             a spreadsheet may have dropped the seconds",
        );
        warn_if(
            options.time_unit.is_some() && !times.is_counted(),
            "--time-unit is not used, as the times are dates",
        );
        warn_if(
            options.hash_block_tokens.is_some() && columns.hash_ids.is_none(),
            "--hash-block-size is not used, as there are no hash_ids",
        );
        let mut reading = Reading { warnings, ..Reading::of(self.shelf) };
        if columns.has_labels() {
            reading.clients = labels.into_clients();
        }
        Ok(reading)
    }
}
