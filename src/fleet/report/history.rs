//! What the fleet was over the run: its events, its size and the instances that it ever had.

use std::ops::Range;

use fleetwarp_warp::SimTime;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::Report;
use crate::scaling::{Census, Change, ChangeKind};

/// A figure of the fleet over the measured time.
#[derive(Clone, Copy, Serialize)]
pub struct Extent {
    pub min: u64,
    pub mean: f64,
    pub max: u64,
}

impl Report {
    /// From the warm-up's end until the last request ended, at most the horizon.
    pub(super) fn measured_time(&self) -> Range<SimTime> {
        let end = self.totals.fleet_counts().clock.min(self.measure.horizon);
        self.measure.start.min(end)..end
    }

    /// The changes up to the run's end. The controller may have gone on a little further.
    pub fn events(&self) -> &[Change] {
        let end = self.measured_time().end;
        &self.changes[..self.changes.partition_point(|change| change.time <= end)]
    }

    /// `figure` is given each pool's census. A state that lasted no time is left out.
    pub(super) fn extent(&self, figure: impl Fn(&[Census]) -> u64) -> Extent {
        let (Range { start, end }, events) = (self.measured_time(), self.events());
        let first: Vec<Census> = self.deployment.pools.iter().map(|pool| pool.at_start).collect();
        let states = [&first].into_iter().chain(events.iter().map(|event| &event.pools));
        let ends = events.iter().map(|event| event.time.max(start)).chain([end]);
        let (mut since, mut sum, mut last) = (start, 0, 0);
        let (mut min, mut max) = (u64::MAX, 0);
        for (state, until) in states.zip(ends) {
            last = figure(state);
            if until > since {
                (min, max) = (min.min(last), max.max(last));
                sum += u128::from(last) * u128::from((until - since).micros());
            }
            since = until;
        }
        match (end - start).micros() {
            0 => Extent { min: last, mean: last as f64, max: last },
            _ if min == max => Extent { min, mean: min as f64, max },
            micros => Extent { min, mean: sum as f64 / micros as f64, max },
        }
    }

    /// The GPUs that are paid for in `pools`.
    pub(super) fn paid_gpus(&self, pools: Range<usize>) -> Extent {
        self.extent(|all| all[pools.clone()].iter().map(|pool| pool.paid_gpus).sum())
    }

    /// The instances that served at some time, in ascending order.
    pub(super) fn started_instances(&self) -> Vec<usize> {
        let (topology, mut started) =
            (&self.deployment.topology, self.deployment.starts_ready.clone());
        let starts = self.events().iter().filter(|event| event.kind == ChangeKind::Ready);
        starts.flat_map(|event| &event.replicas).for_each(|it| started[*it as usize] = true);
        let instances =
            (0..topology.instances()).filter(|it| started[topology.location(*it).group as usize]);
        instances.map(|instance| instance as usize).collect()
    }

    /// Each stretch of pools that have one chip, with the GPUs that are paid for in it.
    pub(super) fn chips(&self) -> Vec<(&str, Extent)> {
        let mut end = 0;
        let stretches = self.deployment.pools.chunk_by(|one, other| one.hardware == other.hardware);
        let chips = stretches.map(|pools| {
            end += pools.len();
            (pools[0].hardware.as_str(), self.paid_gpus(end - pools.len()..end))
        });
        chips.collect()
    }
}

pub(super) fn event_list<S: Serializer>(events: &&[Change], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(events.iter().map(event_keys))
}

fn event_keys(Change { time, kind, pool, count, cause, fleet, .. }: &Change) -> Value {
    json!({
        "time_s": time.as_secs_f64(),
        "kind": kind,
        "pool": pool,
        "count": count,
        "cause": cause,
        "ready_instances": fleet.ready,
        "loading_instances": fleet.loading,
        "draining_instances": fleet.draining,
        "failed_instances": fleet.failed,
        "paid_gpus": fleet.paid_gpus,
    })
}
