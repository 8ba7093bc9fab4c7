//! Learns whether the router holds a fleet back, by asking the same question under another.

use fleetwarp_fleet::scenario::Scenario;

use super::prober::{Point, Prober, RATE_STEPS_IN_A_DOUBLING, Seeds};
use super::{Answer, Goal, Obstacle, Routers, Sizing, rate};
use crate::trial::{Cores, Judge, TrialError};

/// Another router is worth naming if it does with at most this share of the instances.
const SHARE_WORTH_NAMING: f64 = 0.8;

/// The answer under a built-in router that does clearly better.
pub struct Rival {
    pub router: &'static str,
    /// In words.
    pub answer: String,
    pub outcome: Answer,
}

impl Sizing<'_> {
    pub(super) fn find_rival(
        &self,
        scenario: &Scenario,
        judge: Judge,
        routing_under: Routers,
    ) -> Result<Option<Rival>, TrialError> {
        let routers: &[&'static str] = match self.fleet.is_disaggregated() {
            true => &["llm-d-prefill-decode"],
            false => &["llm-d-baseline", "round-robin"],
        };
        let own = &self.closest().1.router;
        for &router in routers.iter().filter(|it| **it != own.name) {
            let mut scenario = scenario.clone();
            // The rest of the deployment may not suit that router.
            let Ok(routing) = routing_under(router) else { continue };
            scenario.service.routing = routing;
            match self.under(&scenario, judge) {
                Ok(Some(sizing)) => {
                    let (fleet, judgement) = sizing.outcome();
                    let answer = sizing.answer(&fleet, judgement);
                    return Ok(Some(Rival { router, answer, outcome: sizing.closest_answer() }));
                }
                Ok(None) | Err(TrialError::Input(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    fn under<'j>(
        &self,
        scenario: &Scenario,
        judge: Judge<'j>,
    ) -> Result<Option<Sizing<'j>>, TrialError> {
        let is_promising = match &self.steady {
            Ok(point) => match self.harder(point, scenario) {
                Some(harder) => {
                    let prober = Prober::new(judge, scenario, &self.fleet, Cores::all());
                    prober.probe(&harder, Seeds::First)?.meets()
                }
                None => false,
            },
            Err(obstacle) => matches!(obstacle, Obstacle::Floor | Obstacle::MostInstances(_)),
        };
        if !is_promising {
            return Ok(None);
        }
        let other = Sizing::find(self.question, scenario, judge, Cores::all())?;
        let is_better = match (&other.found, &self.found) {
            (Ok(theirs), Ok(ours)) => {
                theirs.rate_steps > ours.rate_steps
                    || other.outcome().0.expense() < self.outcome().0.expense()
            }
            (theirs, _) => theirs.is_ok(),
        };
        Ok(is_better.then_some(other))
    }

    /// `point` with clearly fewer instances, or clearly more load, if it has any to spare.
    fn harder(&self, point: &Point, scenario: &Scenario) -> Option<Point> {
        let harder = match self.question.goal {
            Goal::HighestRate => {
                let doublings = -libm::log2(SHARE_WORTH_NAMING);
                let steps = (doublings * RATE_STEPS_IN_A_DOUBLING as f64).ceil() as i64;
                rate::point(scenario, &point.instances, point.rate_steps + steps)
            }
            Goal::FewestInstances { only, .. } => {
                let fewer = |(pool, &count): (usize, &u32)| match only.is_none_or(|it| it == pool) {
                    true => ((f64::from(count) * SHARE_WORTH_NAMING) as u32)
                        .max(self.fleet.least_instances()),
                    false => count,
                };
                Point::of(point.instances.iter().enumerate().map(fewer).collect())
            }
        };
        (harder != *point).then_some(harder)
    }
}
