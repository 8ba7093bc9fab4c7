//! The fewest instances that meet some targets, or the highest rate that a fleet sustains.

mod diagnosis;
mod instances;
mod present;
mod prober;
mod rate;
mod reason;

use std::collections::BTreeMap;

use super::trial::{Cores, Fleet, Judge, Judgement, Setup, Target, TrialError};
use crate::report::counted;
use crate::spec::{InputError, Role};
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
    /// In the pool at `only`, beside the others as they are, or else in all.
    FewestInstances {
        most: u32,
        only: Option<usize>,
    },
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
    /// More users only wait longer, which no target minds.
    UnlimitedWait,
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
    /// If more instances stopped helping: how the requests fare when each runs alone.
    unloaded: Option<Judgement>,
    /// Whether half the instances would do, were the traffic spread evenly.
    is_routed_badly: bool,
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
            Goal::FewestInstances { most, only } => {
                check_variable(setup, &fleet, most, only)?;
                instances::fewest(&prober, most, only)?
            }
            Goal::HighestRate => rate::highest(&prober, &survivors(&fleet, &spares)?)?,
        };
        let probes = prober.into_probes();
        let (targets, unloaded) = (judge.targets, None);
        Ok(Sizing {
            question,
            targets,
            fleet,
            spares,
            found,
            probes,
            unloaded,
            is_routed_badly: false,
        })
    }

    /// Spends one more run on learning what limits the fleet.
    pub fn diagnose(&mut self, setup: &Setup, judge: Judge) -> Result<(), TrialError> {
        let prober = Prober::new(judge, setup, &self.fleet, Cores::all());
        let (point, probe) = self.closest();
        match (&self.found, self.question.goal) {
            (Ok(_), Goal::FewestInstances { .. }) => {
                self.is_routed_badly = diagnosis::half_would_do(&prober, &point.instances, probe)?
            }
            (Err(Obstacle::Floor), Goal::FewestInstances { .. }) => {
                self.unloaded = diagnosis::unloaded(&prober, probe)?
            }
            _ => {}
        }
        Ok(())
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
        let heaviest = || self.probes.iter().next_back();
        let answer = self.found.as_ref().ok().and_then(|point| self.probes.get_key_value(point));
        let is_unbounded =
            matches!(self.found, Err(Obstacle::TooLittleTraffic | Obstacle::UnlimitedWait));
        answer
            .or_else(|| if is_unbounded { heaviest() } else { best() })
            .expect("every search makes a probe")
    }
}

/// Refuses a question in which something that was typed could not be kept to.
fn check_variable(
    setup: &Setup,
    fleet: &Fleet,
    most: u32,
    only: Option<usize>,
) -> Result<(), InputError> {
    if let Some(pool) = only.filter(|pool| *pool >= fleet.pools.len()) {
        let problem = format!("the scenario has {}", counted(fleet.pools.len() as u64, "pool"));
        return Err(InputError::new("--pool", pool, problem, "count them from 0"));
    }
    let engines = &setup.options.engines;
    let is_varied = |role| only.is_none_or(|pool| fleet.pools[pool].role == role);
    let typed = [
        ("--num-instances", setup.options.instances),
        ("--prefill-instances", engines.prefill_instances.filter(|_| is_varied(Role::Prefill))),
        ("--decode-instances", engines.decode_instances.filter(|_| is_varied(Role::Decode))),
    ];
    if let Some((flag, _)) = typed.iter().find(|(_, count)| count.is_some()) {
        let remedy = "leave it out, or add --max-rate to learn what that many can take";
        return Err(InputError::new(flag, "", "is what `size` finds", remedy));
    }
    if most < fleet.least_instances() {
        let (problem, remedy) =
            ("leaves a cell without an instance", "raise it to the router shards");
        return Err(InputError::new("--max-instances", most, problem, remedy));
    }
    Ok(())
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
