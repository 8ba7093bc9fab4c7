//! A grid of runs as a batch job.
//!
//! Each run's outcome goes into a journal as soon as it is known, under a fingerprint of the run's
//! inputs. The rows are written from the journals alone, so they cannot depend on which machine
//! ran what, on how many threads, or in how many attempts.

mod fingerprint;
mod journal;
mod present;
mod rows;
pub mod slurm;

use std::fmt;
use std::path::Path;
use std::str::FromStr;

pub use journal::Journals;
pub use rows::{RowFormat, Rows};

use super::trial::{Cores, Listener, Parser, results_json, simulate};
use crate::spec::InputError;
use crate::spec::study::Grid;
use crate::warp::OutsideError;
use fingerprint::Fingerprint;
use journal::Entry;

/// A grid, and what is known of its runs so far.
pub struct Sweep<'a> {
    grid: &'a Grid,
    parser: Parser<'a>,
    fingerprints: Vec<Fingerprint>,
    journals: Journals,
}

/// One of several equal parts of a sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl<'a> Sweep<'a> {
    /// Picks up whatever the journals in `folder` hold.
    pub fn open(grid: &'a Grid, parser: Parser<'a>, folder: &Path) -> Result<Self, InputError> {
        let fingerprints = fingerprint::of_each_run(grid, parser)?;
        Ok(Sweep { grid, parser, fingerprints, journals: Journals::read(folder)? })
    }

    pub fn runs(&self, shard: Shard) -> impl Iterator<Item = usize> {
        // Dealt in turn, since neighbours in a grid tend to cost the same.
        (shard.index..self.grid.points()).step_by(shard.count)
    }

    /// The runs of `shard` that have no results: those not yet tried, and those that failed.
    pub fn pending(&self, shard: Shard) -> Vec<usize> {
        self.runs(shard)
            .filter(|&run| !matches!(self.entry(run), Some(Entry::Results(_))))
            .collect()
    }

    /// Simulates the pending runs of `shard`. It fails only if their outcomes cannot be kept.
    pub fn simulate(&mut self, shard: Shard, listener: &dyn Listener) -> Result<(), InputError> {
        let journal = self.journals.writer(shard)?;
        let entries = Cores::all().try_map(&self.pending(shard), |&run, cores| {
            journal.check()?;
            let entry = self.attempt(run, cores, listener);
            let entry = entry.map_or_else(|error| Entry::Error(error.to_string()), Entry::Results);
            journal.append(self.fingerprints[run], &entry)?;
            listener.advance();
            Ok::<_, InputError>((self.fingerprints[run], entry))
        })?;
        entries.into_iter().for_each(|(fingerprint, entry)| self.journals.add(fingerprint, entry));
        Ok(())
    }

    /// Each run of `shard` that failed, and why.
    pub fn failures(&self, shard: Shard) -> impl Iterator<Item = (usize, &str)> {
        self.runs(shard).filter_map(|run| match self.entry(run) {
            Some(Entry::Error(error)) => Some((run, error.as_str())),
            _ => None,
        })
    }

    /// Every run's row, if every run has been tried.
    pub fn rows(&self) -> Result<Rows<'_>, InputError> {
        let runs = || self.runs(Shard::WHOLE);
        let missing: Vec<usize> = runs().filter(|&run| self.entry(run).is_none()).collect();
        let Some(first) = missing.first() else {
            let entries = runs().filter_map(|run| self.entry(run)).collect();
            return Ok(Rows { grid: self.grid, entries });
        };
        let (count, all) = (missing.len(), self.grid.points());
        let problem = format!(
            "{count} of {all} runs, from run {first} on, are not finished or have other inputs now"
        );
        let remedy = "run their shards again, or leave out --merge to finish them here";
        Err(InputError::new(self.journals.folder().display(), "", problem, remedy))
    }

    pub fn warnings(&self) -> &[String] {
        &self.journals.warnings
    }

    fn attempt(
        &self,
        run: usize,
        cores: Cores,
        listener: &dyn Listener,
    ) -> Result<String, OutsideError> {
        let run = (self.parser)(&self.grid.arguments(run))?.assemble(listener)?;
        Ok(results_json(&simulate(&run, cores, None)?).to_string())
    }

    fn entry(&self, run: usize) -> Option<&Entry> {
        self.journals.get(self.fingerprints[run])
    }
}

impl Shard {
    pub const WHOLE: Shard = Shard { index: 0, count: 1 };
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        match text.split_once('/').map(|(index, count)| (index.parse(), count.parse())) {
            Some((Ok(index), Ok(count))) if index < count => Ok(Shard { index, count }),
            _ => Err("write I/N, with I from 0 to N - 1: the first of four shards is 0/4"),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}-of-{}", self.index, self.count)
    }
}
