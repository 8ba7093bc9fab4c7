//! Follows a column of timestamps beside a time column of small numbers, which may be latencies.

use super::date::DateOrder::{DayMonthYear, MonthDayYear};
use super::spacing::Spacing;
use super::timestamp::{Numbers, TimeColumn};
use crate::table::{Records, plain_name};

/// A longer cell is prose, and costly to try in every layout.
const LONGEST_STAMP: usize = 80;
/// How the name of a column of Unix times ends. Other numbers of that size may be ids.
const NAME_ENDINGS: [&str; 7] = ["at", "time", "timestamp", "ts", "date", "epoch", "ms"];

pub struct Stamps {
    pub column: usize,
    pub spacing: Spacing,
    times: TimeColumn,
    cell: String,
}

impl Stamps {
    /// The first column besides `time` that has a timestamp in the current row.
    pub fn find(records: &Records, time: usize) -> Option<Stamps> {
        let mut cell = String::new();
        records.names().iter().enumerate().find_map(|(column, name)| {
            records.copy_text(Some(column), &mut cell);
            let is_unix = cell.bytes().take_while(u8::is_ascii_digit).count() >= 10
                && NAME_ENDINGS.iter().any(|end| plain_name(name).ends_with(end));
            if column == time || cell.len() > LONGEST_STAMP || !(is_unix || cell.contains(':')) {
                return None;
            }
            [MonthDayYear, DayMonthYear].into_iter().find_map(|order| {
                let mut times = TimeColumn::new(order, Numbers::Unix, records.delimiter());
                times.parse(&cell).ok()?;
                Some(Stamps { column, spacing: Spacing::new(), times, cell: String::new() })
            })
        })
    }

    /// The column is not replayed, so a cell that is no timestamp is passed over.
    pub fn read(&mut self, records: &Records) {
        records.copy_text(Some(self.column), &mut self.cell);
        if (1..=LONGEST_STAMP).contains(&self.cell.len())
            && let Ok(time_us) = self.times.parse(&self.cell)
        {
            self.spacing.add(time_us);
        }
    }
}
