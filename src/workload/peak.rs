//! Finds a peak that a spec describes but stops short of.

use fleetwarp_warp::SimTime;

use super::clock::expected_arrivals;
use super::spec::{Count, Flow, Quota, Timing, WorkloadSpec};

/// The load is compared over this many equal slices of the time in which it changes.
const SLICES: u64 = 512;
/// These follow, for a load that stays at its last level.
const LATER_SLICES: u64 = 2;
/// A slice with this share of the most requests is part of the peak.
const NEAR_THE_PEAK: f64 = 0.98;

/// When the peak is over that the traffic would reach if only `cap` and `horizon` ended it, unless
/// it reaches that load as it is.
pub fn missed(spec: &WorkloadSpec, cap: Option<u64>, horizon: Option<SimTime>) -> Option<SimTime> {
    if !spec.phases.is_empty() || (cap, horizon) == (spec.num_requests, spec.horizon) {
        return None;
    }
    let span = spec.clients.iter().map(|client| last_change(&client.timing)).max()?;
    let width_us = span.micros().div_ceil(SLICES);
    let start = |slice: usize| SimTime::from_micros(width_us.saturating_mul(slice as u64));
    let mut before = vec![0.0; (SLICES + LATER_SLICES) as usize + 1];
    for alike in spec.clients.chunk_by(|a, b| (&a.timing, a.rounds) == (&b.timing, b.rounds)) {
        let each = alike.len() as f64 * alike[0].rounds.map_or(1.0, |it| it.count.into());
        for (slice, requests) in before.iter_mut().enumerate() {
            *requests += each * arrivals_before(&alike[0].timing, start(slice));
        }
    }
    let loads = Vec::from_iter(before.windows(2).map(|pair| pair[1] - pair[0]));
    let highest = |cap: Option<u64>, horizon: Option<SimTime>| {
        let is_reached = |slice: &usize| {
            cap.is_none_or(|cap| before[*slice] < cap as f64)
                && horizon.is_none_or(|horizon| start(*slice) < horizon)
        };
        (0..loads.len()).take_while(is_reached).map(|slice| loads[slice]).fold(0.0, f64::max)
    };
    let peak = NEAR_THE_PEAK * highest(cap, horizon);
    if highest(spec.num_requests, spec.horizon) >= peak {
        return None;
    }
    let top = loads.iter().position(|load| NEAR_THE_PEAK * load >= peak)?;
    Some(start(top + loads[top..].iter().take_while(|load| **load >= peak).count()))
}

/// After this its rate repeats, or stays as it is.
fn last_change(timing: &Timing) -> SimTime {
    let spans: Vec<_> = match timing {
        Timing::Flow(Flow { windows: Some(windows), .. }) => windows.to_vec(),
        Timing::Flow(Flow { curve: Some(curve), .. }) => return curve.last_time(),
        Timing::Quotas(lanes) => {
            lanes.iter().flat_map(|it| it.last()).map(|it| it.span.clone()).collect()
        }
        _ => Vec::new(),
    };
    let edges = spans.iter().flat_map(|span| [span.start, span.end]);
    edges.filter(|time| *time != SimTime::NEVER).max().unwrap_or(SimTime::ZERO)
}

/// Users and single sessions have no rate, and count for nothing.
fn arrivals_before(timing: &Timing, time: SimTime) -> f64 {
    let of_quota = |quota: &Quota| match (quota.count, &quota.span) {
        (Count::Exactly(count), span) => {
            let passed = (time.min(span.end) - span.start).micros() as f64;
            count as f64 * passed / (span.end - span.start).micros().max(1) as f64
        }
        (Count::PerSecond(_), _) => quota.until(time).1,
    };
    match timing {
        Timing::Flow(_) => expected_arrivals(timing, time),
        Timing::Quotas(lanes) => lanes.iter().flat_map(|lane| lane.iter()).map(of_quota).sum(),
        Timing::Once(..) | Timing::Closed(_) => 0.0,
    }
}
