//! Judges fleets, remembers each judgement, and finds where misses turn into passes.

use std::collections::BTreeMap;

use fleetwarp_fleet::scenario::Scenario;
use fleetwarp_warp::SimTime;
use parking_lot::Mutex;

use crate::trial::{Cores, FleetSize, Judge, Judgement, TrialError, rack_outage};

/// The rate doubles in this many steps, each of about 1%.
pub const RATE_STEPS_IN_A_DOUBLING: i64 = 64;

/// What a probe simulates.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    /// Steady traffic has its own time for that.
    pub rack_fails_at: Option<SimTime>,
    /// For each pool.
    pub instances: Vec<u32>,
    /// How many steps the rate is above the traffic's own.
    pub rate_steps: i64,
}

/// Points by an index, along which the targets get easier to meet.
pub type Line<'a> = &'a (dyn Fn(i64) -> Point + Sync);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Seeds {
    First,
    All,
}

pub struct Prober<'a> {
    pub judge: Judge<'a>,
    pub fleet: &'a FleetSize,
    pub scenario: &'a Scenario,
    cores: Cores,
    judged: Mutex<BTreeMap<Point, Judgement>>,
}

impl Point {
    pub fn of(instances: Vec<u32>) -> Point {
        Point { rack_fails_at: None, instances, rate_steps: 0 }
    }

    /// Rounded to four digits, so that a user can type it.
    pub fn rate_scale(&self) -> f64 {
        let exact = libm::exp2(self.rate_steps as f64 / RATE_STEPS_IN_A_DOUBLING as f64);
        format!("{exact:.3e}").parse().unwrap_or(exact)
    }
}

impl<'a> Prober<'a> {
    pub fn new(
        judge: Judge<'a>,
        scenario: &'a Scenario,
        fleet: &'a FleetSize,
        cores: Cores,
    ) -> Prober<'a> {
        Prober { judge, fleet, scenario, cores, judged: Mutex::default() }
    }

    pub fn probe(&self, point: &Point, seeds: Seeds) -> Result<Judgement, TrialError> {
        self.probe_on(point, seeds, self.cores)
    }

    /// The lowest index that passes, given one that misses and a higher one that passes.
    pub fn narrow(
        &self,
        line: Line,
        (mut misses, mut passes): (i64, i64),
        seeds: Seeds,
    ) -> Result<i64, TrialError> {
        while passes - misses > 1 {
            // The probes are the same on any number of cores, or the answer could differ too.
            let parts = if seeds == Seeds::First { (passes - misses).min(3) } else { 2 };
            let cuts: Vec<i64> =
                (1..parts).map(|it| misses + (passes - misses) * it / parts).collect();
            let probes =
                self.cores.try_map(&cuts, |&cut, cores| self.probe_on(&line(cut), seeds, cores))?;
            for (&cut, probe) in cuts.iter().zip(probes) {
                if probe.meets() {
                    passes = cut;
                    break;
                }
                misses = cut;
            }
        }
        Ok(passes)
    }

    /// The lowest index from `first` to `last` that passes on all seeds. It is likely near `first`.
    pub fn confirm(&self, line: Line, first: i64, last: i64) -> Result<Option<i64>, TrialError> {
        let (mut misses, mut stride) = (first - 1, 1);
        while misses < last {
            let next = (misses + stride).min(last);
            if self.probe(&line(next), Seeds::All)?.meets() {
                return self.narrow(line, (misses, next), Seeds::All).map(Some);
            }
            (misses, stride) = (next, if next == first { 1 } else { 2 * stride });
        }
        Ok(None)
    }

    /// Judges the fewest instances that can be deployed on `share` of the traffic, off the record.
    pub fn probe_smallest(&self, share: f64) -> Result<Judgement, TrialError> {
        let smallest = vec![self.fleet.least_instances(); self.fleet.pools.len()];
        let mut scenario = self.scenario.resized(&smallest);
        scenario.service.traffic.scale(share);
        self.judge.screen(&scenario, self.cores)
    }

    pub fn into_probes(self) -> BTreeMap<Point, Judgement> {
        self.judged.into_inner()
    }

    fn probe_on(&self, point: &Point, seeds: Seeds, cores: Cores) -> Result<Judgement, TrialError> {
        let known = self.judged.lock().get(point).cloned();
        let mut judgement = match known {
            Some(judgement) => judgement,
            None => {
                let fleet = self.fleet.resized(&point.instances);
                let mut scenario = self.scenario.resized(&point.instances);
                scenario.outage =
                    point.rack_fails_at.map(|at| rack_outage(fleet.fullest_racks(), at));
                scenario.service.traffic.scale(point.rate_scale());
                self.judge.screen(&scenario, cores)?
            }
        };
        if seeds == Seeds::All && self.judge.awaits_seeds(&judgement) {
            judgement = self.judge.confirm(&judgement, cores)?;
        }
        self.judged.lock().insert(point.clone(), judgement.clone());
        Ok(judgement)
    }
}
