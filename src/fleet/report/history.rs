//! What the fleet was over the run: its events, its size and the instances that it ever had.

use std::ops::Range;

use comfy_table::Table;
use serde::Serialize;

use super::table::{grouped, table};
use super::{Results, counted, printable};
use crate::fleet::scaling::{Census, Change, ChangeKind};
use crate::warp::SimTime;

/// The table shows this many events from each end of the run.
const EVENTS_SHOWN: usize = 6;

/// A figure of the fleet over the measured time.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Extent {
    pub min: u64,
    pub mean: f64,
    pub max: u64,
}

#[derive(Serialize)]
pub(super) struct EventKeys<'a> {
    time_s: f64,
    kind: ChangeKind,
    pool: Option<&'a str>,
    count: u32,
    cause: &'a str,
    ready_instances: u32,
    loading_instances: u32,
    draining_instances: u32,
    failed_instances: u32,
    paid_gpus: u64,
}

impl Results {
    /// From the warm-up's end until the last request ended, at most the horizon.
    fn measured_time(&self) -> Range<SimTime> {
        let end = self.totals.fleet_counts().clock.min(self.horizon);
        self.measure.start.min(end)..end
    }

    /// The changes up to the run's end. The controller may have gone on a little further.
    pub fn events(&self) -> &[Change] {
        let end = self.measured_time().end;
        &self.changes[..self.changes.partition_point(|change| change.time <= end)]
    }

    /// A warning of the first fault that the run did not last long enough for.
    pub fn missed_fault(&self) -> Option<String> {
        let end = self.measured_time().end;
        let missed = self.deployment.timed_faults.iter().filter(|(time, _)| *time > end);
        let (time, name) = missed.min().filter(|_| !self.is_all_warmup())?;
        Some(format!(
            "the run ended at {:.1} s, before the fault of {name} at {} s; lengthen the run, or \
             bring the fault forward",
            end.as_secs_f64(),
            time.as_secs_f64()
        ))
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

    pub(super) fn ready_instances(&self) -> Extent {
        self.extent(|pools| pools.iter().map(|pool| u64::from(pool.ready)).sum())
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
            (0..topology.instances()).filter(|it| started[topology.seat(*it).group as usize]);
        instances.map(|instance| instance as usize).collect()
    }

    /// Such as `8 x h100` or `8 to 24 x h100`, with a term for each chip.
    pub(super) fn machines(&self) -> String {
        let mut first = 0;
        let chips = self.deployment.pools.chunk_by(|one, other| one.hardware == other.hardware);
        let terms = chips.map(|pools| {
            let gpus = self.paid_gpus(first..first + pools.len());
            first += pools.len();
            format!(
                "{}{} x {}",
                gpus.lower_bound(),
                grouped(gpus.max),
                printable(&pools[0].hardware)
            )
        });
        terms.collect::<Vec<_>>().join(" and ")
    }

    pub(super) fn event_keys(&self) -> Vec<EventKeys<'_>> {
        let keys = self.events().iter().map(|event| EventKeys {
            time_s: event.time.as_secs_f64(),
            kind: event.kind,
            pool: event.pool.as_deref(),
            count: event.count,
            cause: &event.cause,
            ready_instances: event.fleet.ready,
            loading_instances: event.fleet.loading,
            draining_instances: event.fleet.draining,
            failed_instances: event.fleet.failed,
            paid_gpus: event.fleet.paid_gpus,
        });
        keys.collect()
    }

    /// Nothing if the fleet never changed.
    pub(super) fn history_line(&self) -> Option<(&'static str, String)> {
        let (ready, events) = (self.ready_instances(), self.events().len() as u64);
        let (instances, mean) = (ready.of("instance"), ready.mean);
        let line = format!("{instances} ready, {mean:.1} on average, {}", counted(events, "event"));
        let startup = self.replica_startup_s().map(|it| format!("; a replica starts in {it:.0} s"));
        (events > 0).then(|| ("Fleet", line + &startup.unwrap_or_default()))
    }

    /// That of the slowest pool, or `None` in a fleet that never changes.
    pub(super) fn replica_startup_s(&self) -> Option<f64> {
        let longest = self.deployment.pools.iter().filter_map(|pool| pool.startup).max();
        longest.map(|time| time.micros() as f64 / 1e6)
    }

    pub(super) fn event_table(&self) -> Option<Table> {
        let row = |event: &Change| {
            let Census { ready, paid_gpus, .. } = event.fleet;
            let time = format!("{:.1}", event.time.as_secs_f64());
            vec![printable(&event.to_string()), time, grouped(ready.into()), grouped(paid_gpus)]
        };
        let events = self.events();
        let rows: Vec<Vec<String>> = match events.len().saturating_sub(2 * EVENTS_SHOWN) {
            0 | 1 => events.iter().map(row).collect(),
            hidden => {
                let gap = vec![format!("({} more: see --format json)", grouped(hidden as u64))];
                let (first, last) = (&events[..EVENTS_SHOWN], &events[EVENTS_SHOWN + hidden..]);
                first.iter().map(row).chain([gap]).chain(last.iter().map(row)).collect()
            }
        };
        (!rows.is_empty()).then(|| table(&["Event", "time (s)", "ready", "GPUs"], rows))
    }
}

impl Extent {
    /// Such as `4 instances` or `1 to 4 instances`.
    pub fn of(&self, noun: &str) -> String {
        format!("{}{}", self.lower_bound(), counted(self.max, noun))
    }

    fn lower_bound(&self) -> String {
        if self.min == self.max { String::new() } else { format!("{} to ", grouped(self.min)) }
    }
}
