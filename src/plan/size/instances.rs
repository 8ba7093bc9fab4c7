//! The fewest instances that meet the targets: of one pool, of a mix, or of a prefill and a decode
//! pool.

use super::prober::{Point, Prober, Seeds};
use super::{Found, Obstacle};
use crate::trial::{FleetSize, Judgement, TrialError};

const GROWTH: u32 = 4;
/// With fewer requests than this on an instance, they hardly slow each other.
const UNCROWDED_REQUESTS: f64 = 8.0;

/// Varies the pool at `only`, or else all of them.
pub fn fewest(prober: &Prober, most: u32, only: Option<usize>) -> Result<Found, TrialError> {
    let least = prober.fleet.least_instances();
    let line = |count: i64| Point::of(counts(prober.fleet, only, count as u32));
    let (mut count, mut smaller) = (least, None::<(u32, Judgement)>);
    loop {
        let probe = prober.probe(&line(count.into()), Seeds::First)?;
        if probe.meets() {
            break;
        } else if smaller.is_some_and(|(_, it)| has_levelled_off(prober, &it, &probe, count)) {
            return Ok(Err(Obstacle::Floor));
        } else if count >= most {
            return Ok(Err(Obstacle::MostInstances(most)));
        }
        smaller = Some((count, probe));
        count = count.saturating_mul(GROWTH).min(most);
    }
    let misses = smaller.map_or(least - 1, |(count, _)| count).into();
    let enough = prober.narrow(&line, (misses, count.into()), Seeds::First)?;
    let ample = (i64::from(GROWTH) * enough).min(most.into());
    let found = match only.is_none() && prober.fleet.is_disaggregated() {
        true => best_split(prober, enough, ample)?,
        false => prober.confirm(&line, enough, ample)?.map(line),
    };
    let is_capped = ample == i64::from(most);
    Ok(found.ok_or(if is_capped { Obstacle::MostInstances(most) } else { Obstacle::Floor }))
}

/// Each pool's instances when the largest that is varied has `count`. Colocated pools keep their
/// proportions.
fn counts(fleet: &FleetSize, only: Option<usize>, count: u32) -> Vec<u32> {
    let mut counts = fleet.counts();
    let largest = counts.iter().copied().max().unwrap_or(1);
    let in_proportion = |stated: u32| {
        let scaled = (u64::from(count) * u64::from(stated)).div_ceil(largest.into());
        (scaled as u32).max(fleet.least_instances())
    };
    match only {
        Some(pool) => counts[pool] = count,
        None if fleet.is_disaggregated() => counts.fill(count),
        None => counts.iter_mut().for_each(|it| *it = in_proportion(*it)),
    }
    counts
}

/// Whether growing the fleet has stopped helping. Past the point where requests take as long as
/// before, a figure improves by less than half as much at each step, so by less than the last
/// step in all.
fn has_levelled_off(prober: &Prober, before: &Judgement, after: &Judgement, count: u32) -> bool {
    let [was, is] = [before, after].map(|probe| probe.mean(|seen| seen.in_flight.mean));
    let is_unchanged = (is - was).abs() <= 0.1 * was.max(1.0);
    let is_out_of_reach = prober.judge.targets.iter().enumerate().any(|(index, target)| {
        let [was, is] = [before, after].map(|probe| target.margin(probe.estimate(index).mean));
        let gain = if is > was { is - was } else { 0.0 };
        is + gain < 0.0
    });
    is < UNCROWDED_REQUESTS * f64::from(count) && is_unchanged && is_out_of_reach
}

/// Two pools of `enough` instances pass the first seed, and neither pool needs more than `ample`.
fn best_split(prober: &Prober, enough: i64, ample: i64) -> Result<Option<Point>, TrialError> {
    let split = |first: i64, second: i64| Point::of(vec![first as u32, second as u32]);
    let cost = |first, second| prober.fleet.resized(&split(first, second).instances).expense();
    // No split can do with fewer in a pool than it needs when the other pool is ample.
    let range = (i64::from(prober.fleet.least_instances()) - 1, enough);
    let least_first = prober.narrow(&|first| split(first, ample), range, Seeds::First)?;
    let least_second = prober.narrow(&|second| split(ample, second), range, Seeds::First)?;

    let (mut best, mut first) = (None::<(i64, i64)>, least_first);
    while first <= ample {
        let budget = best.map_or(f64::INFINITY, |(first, second)| cost(first, second));
        let affordable = (least_second..=ample).take_while(|&second| cost(first, second) < budget);
        let Some(most_second) = affordable.last() else { break };
        if prober.probe(&split(first, most_second), Seeds::All)?.meets() {
            let second =
                prober.confirm(&|second| split(first, second), least_second, most_second)?;
            best = second.map(|second| (first, second)).or(best);
        }
        // Every count near the bound, and then steps that grow with the distance from it.
        first += 1 + (first - least_first) / 4;
    }
    Ok(best.map(|(first, second)| split(first, second)))
}
