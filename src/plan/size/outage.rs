//! Takes an answer for the instances that a rack leaves through the failure itself.
//!
//! No fleet can do with less than the steady state needs, so that answer is where the search starts.

use super::prober::{Point, Prober, RATE_STEPS_IN_A_DOUBLING, Seeds};
use super::{Found, Goal, Obstacle, rate};
use crate::trial::TrialError;

/// The search gives up at a fleet this many doublings larger, or a load as many halvings lower.
const MOST_DOUBLINGS: u32 = 3;

/// `survivors` meet the targets, and a rack takes `spares` instances of each pool.
pub fn withstand(
    prober: &Prober,
    goal: Goal,
    survivors: &Point,
    spares: &[u32],
) -> Result<Found, TrialError> {
    let busiest = prober.probe(survivors, Seeds::First)?.observations[0].busiest;
    let whole: Vec<u32> =
        survivors.instances.iter().zip(spares).map(|(up, down)| up + down).collect();
    let failing = |point: Point| Point { rack_fails_at: Some(busiest), ..point };
    let found = match goal {
        Goal::HighestRate => {
            let line =
                |steps| failing(rate::point(prober.scenario, &whole, survivors.rate_steps - steps));
            prober
                .confirm(&line, 0, i64::from(MOST_DOUBLINGS) * RATE_STEPS_IN_A_DOUBLING)?
                .map(line)
        }
        Goal::FewestInstances { most, only } => {
            let largest = only.map_or(whole.iter().copied().max().unwrap_or(1), |pool| whole[pool]);
            let line = |count: i64| failing(Point::of(grown(&whole, only, largest, count as u32)));
            let last = most.min(largest << MOST_DOUBLINGS);
            match prober.confirm(&line, largest.into(), last.into())? {
                None if last == most => return Ok(Err(Obstacle::MostInstances(most))),
                found => found.map(line),
            }
        }
    };
    Ok(found.ok_or(Obstacle::Failure))
}

/// `counts`, with the pools that are varied grown by the factor `to / from`.
fn grown(counts: &[u32], only: Option<usize>, from: u32, to: u32) -> Vec<u32> {
    let each = |(pool, &count): (usize, &u32)| match only.is_none_or(|it| it == pool) {
        true => (u64::from(count) * u64::from(to) / u64::from(from)) as u32,
        false => count,
    };
    counts.iter().enumerate().map(each).collect()
}
