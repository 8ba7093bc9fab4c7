//! A run's requests in order of arrival, for the files that list them.
//!
//! Requests commit in the order that they end, so they are sorted through a temporary file.

use std::io;
use std::sync::Arc;

use fleetwarp_base::spill::{Record, Sorter, Tape, ordered_by};
use serde::{Deserialize, Serialize};

use super::Measure;
use super::window::Measured;
use crate::processes::RequestRecord;

/// Collects the requests of a run, in commit order.
pub struct RowSorter {
    sorter: Sorter<Row>,
    completed: u64,
    measure: Arc<Measure>,
    measured: Measured,
}

/// They can be read any number of times, and a clone shares them.
#[derive(Clone)]
pub struct Rows {
    pub tape: Tape<Row>,
    pub(super) measured: Arc<Measured>,
}

#[derive(Serialize, Deserialize)]
pub struct Row {
    pub request: RequestRecord,
    /// Its place among the completions from 1, or 0.
    pub completion_index: u64,
}

impl Record for Row {}

ordered_by!(Row, |row| (row.request.arrival, row.request.id));

impl RowSorter {
    pub fn new(measure: &Arc<Measure>) -> RowSorter {
        let (measure, measured) = (Arc::clone(measure), Measured::default());
        RowSorter { sorter: Sorter::new(), completed: 0, measure, measured }
    }

    pub fn push(&mut self, request: RequestRecord) -> io::Result<()> {
        self.measured.add(&request, &self.measure);
        self.completed += u64::from(request.outcome.is_completed());
        let completion_index = if request.outcome.is_completed() { self.completed } else { 0 };
        self.sorter.push(Row { request, completion_index })
    }

    pub fn finish(self) -> io::Result<Rows> {
        Ok(Rows { tape: self.sorter.into_tape()?, measured: Arc::new(self.measured) })
    }
}

impl Rows {
    pub fn requests(&self) -> impl Iterator<Item = io::Result<RequestRecord>> {
        self.tape.read().map(|row| row.map(|row| row.request))
    }
}
