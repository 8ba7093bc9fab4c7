//! The fewest instances that meet the targets: of one pool, or of a prefill and a decode pool.

use super::prober::{Point, Prober, Seeds};
use super::{Found, Obstacle};
use crate::plan::trial::{Judgement, TrialError};

const GROWTH: u32 = 4;
/// With fewer requests than this on an instance, they hardly slow each other.
const UNCROWDED_REQUESTS: f64 = 8.0;

pub fn fewest(prober: &Prober, most: u32) -> Result<Found, TrialError> {
    let least = prober.fleet.least_instances();
    let pools = prober.fleet.pools.len();
    let evenly = |count: i64| Point::of(vec![count as u32; pools]);
    let (mut count, mut smaller) = (least, None::<(u32, Judgement)>);
    loop {
        let probe = prober.probe(&evenly(count.into()), Seeds::First)?;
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
    let enough = prober.narrow(&evenly, (misses, count.into()), Seeds::First)?;
    let ample = (i64::from(GROWTH) * enough).min(most.max(least).into());
    let found = match pools {
        1 => prober.confirm(&evenly, enough, ample)?.map(evenly),
        _ => best_split(prober, enough, ample)?,
    };
    let is_capped = ample == i64::from(most);
    Ok(found.ok_or(if is_capped { Obstacle::MostInstances(most) } else { Obstacle::Floor }))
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
