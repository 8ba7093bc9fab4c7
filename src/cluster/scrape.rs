//! Tells routers what their scrapes of one engine read.
//!
//! Each router scrapes on its own timer. An engine's gauges move only when a step ends, and it
//! knows them when the step starts. So instead of answering scrapes, it sends new gauges to arrive
//! with the first scrape that would read them. Unchanged gauges cost no message.

use rand::RngExt;
use smallvec::SmallVec;

use super::{Context, Fleet, FleetMessage};
use crate::router::Load;
use crate::warp::{ProcessId, SimDuration, SimTime};
use crate::workload::random::{self, Purpose};

/// When each router that sees an instance scrapes it.
pub struct ScrapeTimers {
    instance: u32,
    first_shard: u32,
    /// For each shard, the microseconds until its first scrape.
    phases: SmallVec<[u32; 4]>,
}

/// An engine's gauges, and how far the routers have been told of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Published {
    load: Load,
    since: SimTime,
    /// Some router's first scrape of `load` has not been sent.
    owed: bool,
}

impl ScrapeTimers {
    pub fn new(fleet: &Fleet, instance: u32) -> ScrapeTimers {
        let mut random = random::stream(fleet.seed, Purpose::ScrapePhase, instance.into());
        let (jitter, period) = (fleet.scrape_jitter.micros().max(1), fleet.scrape_period.micros());
        let shards = fleet.topology.shards_of(instance);
        ScrapeTimers {
            instance,
            first_shard: shards.start,
            phases: shards.map(|_| (random.random_range(0..jitter) % period) as u32).collect(),
        }
    }

    /// Each router with its first scrape at or after `from`.
    #[inline]
    pub fn first_scrapes(
        &self,
        from: SimTime,
        fleet: &Fleet,
    ) -> impl Iterator<Item = (ProcessId, SimTime)> {
        let period = fleet.scrape_period.micros();
        let into_period = from.micros() % period;
        (self.first_shard..).zip(&self.phases).map(move |(shard, &phase)| {
            let phase = u64::from(phase) + if u64::from(phase) < into_period { period } else { 0 };
            (
                fleet.topology.shard_process(shard),
                from + SimDuration::from_micros(phase - into_period),
            )
        })
    }
}

impl Published {
    /// Notes that the gauges read `load` from `from` on, and sends the scrapes that see it first.
    ///
    /// `until` is when they next move. If that is not yet known it is `NEVER`, and a later report
    /// for the same scrape may follow this one and replace it.
    #[inline]
    pub fn update(
        &mut self,
        load: Load,
        (from, until): (SimTime, SimTime),
        timers: &ScrapeTimers,
        fleet: &Fleet,
        context: &mut Context<'_>,
    ) {
        if load != self.load {
            // Ranks that step apart announce their ends out of order.
            let from = from.max(self.since);
            *self = Published { load, since: from, owed: true };
        }
        if !std::mem::take(&mut self.owed) {
            return;
        }
        for (router, scrape) in timers.first_scrapes(self.since, fleet) {
            if scrape >= until {
                self.owed = true;
            } else if scrape >= from {
                let message = FleetMessage::Load { instance: timers.instance, load };
                context.send(router, scrape + fleet.network_latency, message);
            }
        }
    }
}
