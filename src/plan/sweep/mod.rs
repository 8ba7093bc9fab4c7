//! A grid of runs as a batch job.
//!
//! Each run's outcome goes into a journal as soon as it is known, under the build, the run's
//! settings and the files that it read. The rows are written from the journals alone, so they cannot
//! depend on which machine ran what, on how many threads, or in how many attempts.

mod filing;
mod journal;
mod present;
mod rows;
mod stored;

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

pub use journal::Journals;
pub use rows::{RowFormat, Rows};

use fleetwarp_base::InputError;
use fleetwarp_fleet::run::Run;
use fleetwarp_formats::inputs::{self, Inputs};
use fleetwarp_warp::OutsideError;

use super::study::{Grid, Study};
use super::trial::{Cores, Listener, assemble, simulate};
use filing::{PresentFiles, SettingsHash};
use journal::{Entry, Filed};
use stored::Stored;

/// The only build that wrote journals of version 1, and the hash by which they know a run.
pub const VERSION_1_BUILD: &str = "0.1.0";
pub type Fingerprint = u128;

/// How often a run is simulated if its files keep changing.
const MAX_PASSES: usize = 3;

/// A grid, and what is known of its runs so far.
pub struct Sweep<'a> {
    grid: &'a Grid,
    study: &'a dyn Study,
    settings: Vec<SettingsHash>,
    pub journals: Journals,
    /// For each run, which of the outcomes under its settings is of the files as they are.
    chosen: Vec<Option<usize>>,
    /// For each run, its line of version 1, if those are used in place of this build's outcomes.
    of_version_1: Option<Vec<Fingerprint>>,
}

/// One of several equal parts of a sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SweepPart {
    index: usize,
    count: usize,
}

impl<'a> Sweep<'a> {
    /// Picks up whatever the journals in `folder` hold of this `build`.
    pub fn open(
        study: &'a dyn Study,
        folder: &Path,
        build: &'static str,
    ) -> Result<Self, InputError> {
        let grid = study.grid();
        let runs: Vec<usize> = (0..grid.points()).collect();
        let settings =
            Cores::all().map(&runs, |&run, _| filing::settings_hash(&study.settings(run)));
        let journals = Journals::read(folder, build)?;
        let mut sweep =
            Sweep { grid, study, settings, journals, chosen: Vec::new(), of_version_1: None };
        sweep.choose_outcomes()?;
        Ok(sweep)
    }

    /// For a merge: if this build has not tried every run and journals of version 1 have, takes all
    /// the outcomes from those. `find` tells which of their lines is each run's.
    pub fn fall_back_on_version_1(
        &mut self,
        find: impl FnOnce(&BTreeSet<Fingerprint>) -> Result<Vec<Option<Fingerprint>>, InputError>,
    ) -> Result<(), InputError> {
        let lines = &self.journals.of_version_1;
        if !lines.is_empty() && self.chosen.contains(&None) {
            let found = find(&lines.keys().copied().collect())?;
            self.of_version_1 = found.into_iter().collect();
        }
        Ok(())
    }

    /// The build whose results the rows are.
    pub fn build(&self) -> &'static str {
        if self.of_version_1.is_some() { VERSION_1_BUILD } else { self.journals.build }
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.journals.warnings(self.build())
    }

    /// A failure never stands in for results.
    fn choose_outcomes(&mut self) -> Result<(), InputError> {
        let mut files = PresentFiles::default();
        let choose = |&settings: &SettingsHash| {
            let filed = self.journals.get(settings).iter().enumerate();
            let current = filed.filter(|(_, filed)| files.hold(self.study.folder(), &filed.inputs));
            let best = current.max_by_key(|(_, filed)| matches!(filed.entry, Entry::Results(_)));
            best.map(|(index, _)| index)
        };
        self.chosen = self.settings.iter().map(choose).collect();
        // They are inputs of this sweep even if it simulates nothing.
        let read = self.runs(SweepPart::WHOLE).filter_map(|run| self.filed(run));
        let read = BTreeSet::from_iter(read.flat_map(|filed| filed.inputs.keys()));
        read.into_iter()
            .try_for_each(|path| inputs::before_reading(&self.study.folder().join(path)))
    }

    pub fn runs(&self, shard: SweepPart) -> impl Iterator<Item = usize> {
        // Dealt in turn, since neighbours in a grid tend to cost the same.
        (shard.index..self.grid.points()).step_by(shard.count)
    }

    /// The runs of `shard` that have no results: those not yet tried, and those that failed.
    pub fn pending(&self, shard: SweepPart) -> Vec<usize> {
        self.runs(shard)
            .filter(|&run| !matches!(self.entry(run), Some(Entry::Results(_))))
            .collect()
    }

    /// Simulates the pending runs of `shard`, and again any whose files changed meanwhile, so that
    /// all rows are of the same files. Gives how many runs that was. A run's own failure is no error.
    pub fn simulate(
        &mut self,
        shard: SweepPart,
        listener: &dyn Listener,
    ) -> Result<usize, InputError> {
        let journal = self.journals.writer(shard)?;
        let (mut runs, mut simulated) = (self.pending(shard), BTreeSet::new());
        for _ in 0..MAX_PASSES {
            let outcomes = Cores::all().try_map(&runs, |&run, cores| {
                journal.check()?;
                let outcome = self.attempt(run, cores, listener);
                if let Some((inputs, entry)) = &outcome {
                    journal.append(self.settings[run], inputs, entry)?;
                }
                listener.advance();
                Ok::<_, InputError>(outcome.map(|outcome| (self.settings[run], outcome)))
            })?;
            for (settings, (inputs, entry)) in outcomes.into_iter().flatten() {
                self.journals.add(settings, inputs, entry);
            }
            simulated.extend(runs);
            self.choose_outcomes()?;
            runs = self.runs(shard).filter(|&run| self.entry(run).is_none()).collect();
            if runs.is_empty() {
                return Ok(simulated.len());
            }
            listener.warn("a file changed during the sweep, so the runs that read it are repeated");
        }
        let problem = format!("the files of run {} keep changing", runs[0]);
        Err(InputError::new(&self.grid.origin, "", problem, "sweep over copies of them"))
    }

    /// Each run of `shard` that failed, and why.
    pub fn failures(&self, shard: SweepPart) -> impl Iterator<Item = (usize, &str)> {
        self.runs(shard).filter_map(|run| match self.entry(run) {
            Some(Entry::Error(error)) => Some((run, error.as_str())),
            _ => None,
        })
    }

    /// Every run's row, if every run has been tried.
    pub fn rows(&self) -> Result<Rows<'_>, InputError> {
        let runs = || self.runs(SweepPart::WHOLE);
        let missing: Vec<usize> = runs().filter(|&run| self.entry(run).is_none()).collect();
        let Some(first) = missing.first() else {
            let entries = runs().filter_map(|run| self.entry(run)).collect();
            return Ok(Rows { grid: self.grid, entries });
        };
        let (count, all) = (missing.len(), self.grid.points());
        let problem = format!(
            "{count} of {all} runs, from run {first} on, are not finished, or are of other inputs \
             or another build"
        );
        let remedy = "run their shards again, or leave out ‹merge› to finish them here";
        Err(InputError::new(self.journals.folder.display(), "", problem, remedy))
    }

    /// Gives nothing if a file changed while it was read.
    fn attempt(
        &self,
        run: usize,
        cores: Cores,
        listener: &dyn Listener,
    ) -> Option<(Inputs, Entry)> {
        let (assembled, inputs) = inputs::recording(|| -> Result<Run, OutsideError> {
            Ok(assemble(&self.study.sources(run)?.load()?, listener)?)
        });
        let inputs = filing::within(self.study.folder(), inputs?);
        let results = assembled.and_then(|run| Ok(simulate(&run, cores, None)?));
        let entry = match results {
            Ok(report) => Entry::Results(Stored::of(&report)),
            Err(error) => Entry::Error(self.study.respell(&error.to_string())),
        };
        Some((inputs, entry))
    }

    fn filed(&self, run: usize) -> Option<&Filed> {
        Some(&self.journals.get(self.settings[run])[self.chosen[run]?])
    }

    fn entry(&self, run: usize) -> Option<&Entry> {
        match &self.of_version_1 {
            Some(fingerprints) => self.journals.of_version_1.get(&fingerprints[run]),
            None => self.filed(run).map(|filed| &filed.entry),
        }
    }
}

impl SweepPart {
    pub const WHOLE: SweepPart = SweepPart { index: 0, count: 1 };
}

impl FromStr for SweepPart {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<SweepPart, Self::Err> {
        match text.split_once('/').map(|(index, count)| (index.parse(), count.parse())) {
            Some((Ok(index), Ok(count))) if index < count => Ok(SweepPart { index, count }),
            _ => Err("write I/N, with I from 0 to N - 1: the first of four shards is 0/4"),
        }
    }
}

impl fmt::Display for SweepPart {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}-of-{}", self.index, self.count)
    }
}
