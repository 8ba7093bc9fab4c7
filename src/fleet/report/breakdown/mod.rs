//! Totals by SLO class, model, tenant and session.

mod goodput;
mod inversions;
mod sessions;
mod summary;

use std::io;

pub use goodput::Goodput;
pub use summary::{BreakdownFigures, ClassFigures, SessionFigures};

use fleetwarp_base::spill::{self, Sorted, Sorter};

use super::latency::{Fine, Latencies};
use super::measure::{Measure, met};
use super::throughput::Work;
use crate::processes::{Outcome, RequestRecord};
use inversions::Inversions;
use sessions::SessionTotals;

pub(super) struct Breakdown {
    /// In the order of the [`Measure`]'s lists.
    classes: Vec<Class>,
    /// For each class, the requests that admission turned away.
    shed: Vec<u64>,
    models: Vec<Model>,
    /// Of the completed requests.
    tenants: Vec<Work>,
    sessions: SessionTotals,
    inversions: Inversions,
}

#[derive(Default)]
struct Class {
    arrivals: u64,
    good: u64,
    /// The good requests that arrived in the warm-up and ended after it.
    good_from_warmup: u64,
    /// The arrivals that the horizon cut off before they had missed a target.
    undecided: u64,
    /// The completed requests that met the targets for TTFT, for ITL and for E2E.
    met: [u64; 3],
    ttft: Latencies<Fine>,
    /// Of each request's mean.
    itl: Latencies<Fine>,
    end_to_end: Latencies<Fine>,
}

#[derive(Default)]
struct Model {
    work: Work,
    ttft: Latencies<Fine>,
    end_to_end: Latencies<Fine>,
}

impl Breakdown {
    pub fn new(measure: &Measure, counts_inversions: bool) -> Breakdown {
        // One class without targets has the fleet's own figures.
        let shown = measure.classes.len() > 1 || measure.has_targets();
        Breakdown {
            classes: measure.classes.iter().filter(|_| shown).map(|_| Class::default()).collect(),
            shed: vec![0; measure.classes.len()],
            models: measure.models.iter().map(|_| Model::default()).collect(),
            tenants: vec![Work::default(); measure.tenants.len()],
            sessions: SessionTotals::default(),
            inversions: Inversions::new(counts_inversions),
        }
    }

    #[inline]
    pub fn add(&mut self, request: &RequestRecord, measure: &Measure) {
        let groups = measure.groups(request);
        if let Some(class) = self.classes.get_mut(groups.class) {
            class.add(request);
            match measure.targets[groups.class] {
                Some(target) if request.outcome.is_completed() => class.judge(met(target, request)),
                Some(target) => class.undecided += u64::from(measure.is_undecided(target, request)),
                None => {}
            }
        }
        if request.outcome == Outcome::Rejected {
            self.shed[groups.class] += 1;
        }
        if let Some(model) = groups.model {
            self.models[model].add(request);
        }
        if let Some(tenant) = groups.tenant {
            self.tenants[tenant].add(Work::of(request));
        }
        if let Some(turn) = request.turn {
            self.sessions.add(turn, request);
        }
        self.inversions.add(request, groups.class);
    }

    /// Adds the `work` of a request that an edge of the measured window cut.
    pub fn add_cut(&mut self, request: &RequestRecord, work: Work, measure: &Measure) {
        let groups = measure.groups(request);
        if let Some(model) = groups.model {
            self.models[model].work.add(work);
        }
        if measure.is_good(request) == Some(true) {
            self.classes[groups.class].good_from_warmup += 1;
        }
    }

    pub fn merge(&mut self, other: Breakdown) {
        self.classes.iter_mut().zip(&other.classes).for_each(|(mine, theirs)| mine.merge(theirs));
        self.shed.iter_mut().zip(other.shed).for_each(|(mine, theirs)| *mine += theirs);
        self.models.iter_mut().zip(&other.models).for_each(|(mine, theirs)| mine.merge(theirs));
        self.tenants.iter_mut().zip(other.tenants).for_each(|(mine, theirs)| mine.add(theirs));
        self.sessions.merge(other.sessions);
        self.inversions.merge(other.inversions);
    }

    /// Works out what needs every request to have been added.
    pub fn finish(&mut self) -> io::Result<()> {
        self.sessions.finish()?;
        self.inversions.finish()
    }
}

impl Class {
    #[inline]
    fn add(&mut self, request: &RequestRecord) {
        self.arrivals += 1;
        self.ttft.add_some(request.ttft());
        self.itl.add_some(request.tpot());
        self.end_to_end.add_some(request.end_to_end());
    }

    fn judge(&mut self, met: [bool; 3]) {
        self.good += u64::from(met == [true; 3]);
        self.met.iter_mut().zip(met).for_each(|(count, met)| *count += u64::from(met));
    }

    fn merge(&mut self, other: &Class) {
        self.arrivals += other.arrivals;
        self.good += other.good;
        self.undecided += other.undecided;
        self.met.iter_mut().zip(other.met).for_each(|(mine, theirs)| *mine += theirs);
        self.ttft.merge(&other.ttft);
        self.itl.merge(&other.itl);
        self.end_to_end.merge(&other.end_to_end);
    }
}

impl Model {
    fn add(&mut self, request: &RequestRecord) {
        self.work.add(Work::of(request));
        self.ttft.add_some(request.ttft());
        self.end_to_end.add_some(request.end_to_end());
    }

    fn merge(&mut self, other: &Model) {
        self.work.add(other.work);
        self.ttft.merge(&other.ttft);
        self.end_to_end.merge(&other.end_to_end);
    }
}

/// A sorter that keeps its first error for the end, since committing a record cannot fail.
struct Pile<T>(io::Result<Sorter<T>>);

impl<T: spill::Record + Ord> Default for Pile<T> {
    fn default() -> Pile<T> {
        Pile(Ok(Sorter::new()))
    }
}

impl<T: spill::Record + Ord> Pile<T> {
    fn push(&mut self, record: T) {
        self.attempt(|sorter| sorter.push(record));
    }

    fn merge(&mut self, mut other: Pile<T>) {
        self.attempt(|sorter| other.take_sorted()?.try_for_each(|record| sorter.push(record?)));
    }

    fn take_sorted(&mut self) -> io::Result<Sorted<T>> {
        std::mem::take(self).0?.finish()
    }

    fn attempt(&mut self, action: impl FnOnce(&mut Sorter<T>) -> io::Result<()>) {
        if let Ok(Err(error)) = self.0.as_mut().map(action) {
            self.0 = Err(error);
        }
    }
}
