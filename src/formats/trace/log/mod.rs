//! Logs of one request a row, in CSV or JSON: Azure, Mooncake, BurstGPT, Bailian and users' own.

mod columns;
mod date;
mod rows;
mod spacing;
mod stamps;
mod timestamp;
mod usage;

use fleetwarp_base::InputError;

use super::builder::RecordingBuilder;
use crate::table::TextFile;
use crate::trace::{ColumnOptions, ReplayOptions};

pub use date::{DateOrder, iso_8601_us};
use rows::LogRows;
use spacing::Spacing;
use stamps::Stamps;
use timestamp::UNIX_TIME_US;

pub use timestamp::{Numbers, TimeColumn};

/// Dates such as 01/02/2024 are tried in each order. A file is accepted if only one order fits all
/// its rows, or if those that fit give the same arrivals.
pub fn read(file: &TextFile, options: &ReplayOptions) -> Result<RecordingBuilder, InputError> {
    let mut best = Pass::over(file, options, DateOrder::MonthDayYear)?;
    if best.reader.times.order_mattered {
        for order in [DateOrder::DayMonthYear, DateOrder::YearMonthDay] {
            let other = Pass::over(file, options, order)?;
            if best.error.is_none() && other.error.is_none() {
                check_agreement(file, &options.columns, [best.order, order])?;
            } else if best.error.is_some() && other.spacing.rows > best.spacing.rows {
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
    builder: RecordingBuilder,
    order: DateOrder,
    error: Option<InputError>,
    spacing: Spacing,
    stamps: Option<Stamps>,
}

impl Pass {
    fn over(
        file: &TextFile,
        options: &ReplayOptions,
        order: DateOrder,
    ) -> Result<Pass, InputError> {
        let reader = LogRows::open(file, &options.columns, order)?;
        let builder = RecordingBuilder::new(file.origin(), options.sessions.is_closed());
        let spacing = Spacing::new();
        let mut pass = Pass { reader, builder, order, error: None, spacing, stamps: None };
        pass.error = pass.read(&options.columns).err();
        Ok(pass)
    }

    fn read(&mut self, options: &ColumnOptions) -> Result<(), InputError> {
        while let Some(time_us) = self.reader.advance()? {
            self.reader.read_row(time_us, &mut self.builder)?;
            let LogRows { records, columns, times, .. } = &self.reader;
            let is_small = times.is_counted() && time_us < UNIX_TIME_US.start;
            if self.spacing.rows == 0 && is_small && options.time.is_none() {
                self.stamps = Stamps::find(records, columns.time);
            }
            if let Some(stamps) = &mut self.stamps {
                stamps.read(records);
            }
            self.spacing.add(time_us);
        }
        Ok(())
    }

    fn finish(self, origin: &str, options: &ColumnOptions) -> Result<RecordingBuilder, InputError> {
        if let Some(error) = self.error {
            return Err(error);
        }
        let LogRows { records, columns, times, usage, labels, .. } = self.reader;
        let refusal = |(problem, remedy): (String, &str)| {
            InputError::new(origin, &records.names()[columns.time], problem, remedy)
        };
        times.check_marks().map_err(|bad| {
            refusal((format!("every time with a mark {}", bad.problem), bad.remedy))
        })?;
        if let Some(stamps) = self.stamps.filter(|it| self.spacing.contradicts(&it.spacing)) {
            let other = &records.names()[stamps.column];
            let problem =
                format!("may hold durations, as it does not follow the timestamps in `{other}`");
            return Err(refusal((problem, "name the column of arrivals with ‹time_column›")));
        }
        self.spacing.check_unit(&times).map_err(refusal)?;
        if let (Numbers::Stated(unit), None) = (columns.numbers, options.time_unit) {
            self.spacing.check_named_unit(unit).map_err(refusal)?;
        }
        if !options.keeps_rounded_times {
            self.spacing.check_rounding(&times).map_err(refusal)?;
        }
        let is_used = |column, name: &str| usage.reads(column) || columns.is_known(column, name);
        let mut warnings = records.warnings(origin, is_used);
        warnings.extend(labels.warnings(origin));
        let mut warn_if = |odd: bool, what: &str| {
            warnings.extend(odd.then(|| format!("{origin}: {what}")));
        };
        warn_if(
            self.spacing.has_whole_minutes(&times) && !options.keeps_rounded_times,
            "every timestamp is a whole minute; a spreadsheet may have dropped the seconds",
        );
        warn_if(
            options.time_unit.is_some() && !times.is_counted(),
            "‹time_unit› is not used, as the times are dates",
        );
        warn_if(
            options.hash_block_tokens.is_some() && columns.hash_ids.is_none(),
            "‹hash_block_size› is not used, as there are no hash_ids",
        );
        let mut builder = self.builder;
        builder.warnings = warnings;
        if columns.has_labels() {
            builder.clients = labels.clients;
        }
        Ok(builder)
    }
}
