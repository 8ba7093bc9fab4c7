//! Replays a recorded trace.
//!
//! Opening a trace surveys all its rows. Each replay then reads the file again, through an
//! external sort if the survey found rows out of order.

mod azure;
mod row;
mod survey;
#[cfg(test)]
mod tests;
mod timestamp;

use std::path::Path;

use super::{Prompt, Request, Requests};
use crate::spec::InputError;
use crate::spec::table::{TextFile, temporary_file_error};
use crate::spill::Sorter;
use crate::warp::SimTime;
use azure::AzureRows;
use row::Row;
use survey::Survey;

/// A trace whose every row is valid.
pub struct Trace {
    file: TextFile,
    survey: Survey,
    /// The rows that arrive before the horizon.
    replayed: u64,
}

impl Trace {
    /// Also returns the warnings for the user.
    pub fn open(path: &Path, horizon: Option<SimTime>) -> Result<(Trace, Vec<String>), InputError> {
        let file = TextFile::new(path)?;
        let mut survey = Survey::of(&file)?;
        let mut warnings = std::mem::take(&mut survey.warnings);
        let mut trace = Trace { replayed: survey.rows, file, survey };
        let last_arrival = arrival(trace.survey.latest_us, trace.survey.earliest_us);
        if let Some(horizon) = horizon.filter(|&horizon| horizon <= last_arrival) {
            trace.replayed = trace.rows_before(horizon)?;
            let (origin, rows) = (trace.file.origin(), trace.survey.rows);
            let cut = rows - trace.replayed;
            warnings.push(format!("{origin}: the horizon leaves out {cut} of {rows} rows"));
        }
        Ok((trace, warnings))
    }

    pub fn len(&self) -> u64 {
        self.replayed
    }

    pub fn requests(&self) -> Result<Requests, InputError> {
        if self.survey.sorted {
            return Ok(self.number(self.rows()?));
        }
        let origin = self.file.origin().to_owned();
        let no_room = move |error| temporary_file_error(&origin, error);
        let mut sorter = Sorter::new();
        for row in self.rows()? {
            sorter.push(row?).map_err(&no_room)?;
        }
        let sorted = sorter.into_tape().map_err(&no_room)?.read();
        Ok(self.number(sorted.map(move |row| row.map_err(&no_room))))
    }

    fn rows(&self) -> Result<AzureRows, InputError> {
        AzureRows::open(&self.file, self.survey.date_order)
    }

    fn rows_before(&self, horizon: SimTime) -> Result<u64, InputError> {
        let early = |row: Row| u64::from(arrival(row.time_us, self.survey.earliest_us) < horizon);
        self.rows()?.map(|row| row.map(early)).sum()
    }

    /// Turns rows in time order into requests.
    fn number(
        &self,
        mut rows: impl Iterator<Item = Result<Row, InputError>> + Send + 'static,
    ) -> Requests {
        let origin = self.file.origin().to_owned();
        let earliest_us = self.survey.earliest_us;
        let mut previous_us = earliest_us;
        Box::new((0..self.replayed).map(move |id| {
            // The kernel relies on the order, and a log may be rotated while it is replayed.
            let row = rows.next().transpose()?.filter(|row| row.time_us >= previous_us);
            let row = row.ok_or_else(|| {
                InputError::new(&origin, "", "changed during the run", "replay a copy of it")
            })?;
            previous_us = row.time_us;
            Ok(Request {
                id,
                arrival: arrival(row.time_us, earliest_us),
                deadline: SimTime::NEVER,
                client: 0,
                prompt: Prompt { anonymous_tokens: row.input_tokens.max(1), ..Prompt::default() },
                output_tokens: row.output_tokens.max(1),
                extra: None,
            })
        }))
    }
}

fn arrival(time_us: i64, earliest_us: i64) -> SimTime {
    SimTime::from_micros(time_us.abs_diff(earliest_us))
}
