//! The fewest instances that meet some targets, or the highest rate that a fleet sustains.

mod instances;
mod present;
mod prober;
mod rate;

use std::collections::BTreeMap;

use super::trial::{Cores, Fleet, Judge, Judgement, Setup, Target, TrialError};
use crate::spec::InputError;
use prober::{Point, Prober};

/// The default bound on each pool.
pub const MOST_INSTANCES: u32 = 1 << 14;

#[derive(Clone, Copy)]
pub struct Question {
    pub goal: Goal,
    /// Whether the targets must hold with one rack of each pool down.
    pub rack_down: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    FewestInstances { most: u32 },
    HighestRate,
}

/// Why a question has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Obstacle {
    /// The targets are missed however light the load on an instance is.
    Floor,
    MostInstances(u32),
    /// The targets are met however fast the traffic is sent.
    TooLittleTraffic,
}

type Found = Result<Point, Obstacle>;

/// The answer, and every probe that led to it.
pub struct Sizing<'a> {
    question: Question,
    targets: &'a [Target],
    fleet: Fleet,
    /// For each pool, the instances that a rack takes with it. All are 0 unless one is to be down.
    spares: Vec<u32>,
    found: Found,
    probes: BTreeMap<Point, Judgement>,
}

impl<'a> Sizing<'a> {
    pub fn find(
        question: Question,
        setup: &Setup,
        judge: Judge<'a>,
        cores: Cores,
    ) -> Result<Sizing<'a>, TrialError> {
        let fleet = Fleet::of(setup)?;
        let spares = match question.rack_down {
            true => fleet.instances_in_a_rack()?,
            false => vec![0; fleet.pools.len()],
        };
        let prober = Prober::new(judge, setup, &fleet, cores);
        let found = match question.goal {
            Goal::FewestInstances { most } => {
                fleet.check_sizeable()?;
                instances::fewest(&prober, most)?
            }
            Goal::HighestRate => rate::highest(&prober, &survivors(&fleet, &spares)?)?,
        };
        let probes = prober.into_probes();
        Ok(Sizing { question, targets: judge.targets, fleet, spares, found, probes })
    }

    pub fn has_answer(&self) -> bool {
        self.found.is_ok()
    }

    /// The fleet to deploy and how it fares, or if there is none, the one that came closest.
    pub fn outcome(&self) -> (Fleet, &Judgement) {
        let (point, judgement) = self.closest();
        let deployed = point.instances.iter().zip(&self.spares).map(|(up, down)| up + down);
        (self.fleet.resized(&deployed.collect::<Vec<_>>()), judgement)
    }

    fn closest(&self) -> (&Point, &Judgement) {
        let margin = |probe: &Judgement| probe.margin(self.targets);
        let best = || self.probes.iter().max_by(|a, b| margin(a.1).total_cmp(&margin(b.1)));
        let answer = self.found.as_ref().ok().and_then(|point| self.probes.get_key_value(point));
        answer.or_else(best).expect("every search makes a probe")
    }
}

fn survivors(fleet: &Fleet, lost: &[u32]) -> Result<Vec<u32>, InputError> {
    let left = fleet.pools.iter().zip(lost).map(|(pool, lost)| pool.replicas.saturating_sub(*lost));
    let left: Vec<u32> = left.collect();
    if left.contains(&0) {
        let problem = "one rack holds a whole pool";
        return Err(InputError::new("--rack-down", "", problem, "give the fleet more instances"));
    }
    Ok(left)
}
