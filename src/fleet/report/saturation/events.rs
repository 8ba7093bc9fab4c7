//! The arrivals and completions of a run's requests, in time order.

use std::io;

use fleetwarp_base::spill::{Sorter, Tape, TapeReader};

/// What was seen up to and including one event.
#[derive(Clone, Copy, Debug, Default)]
pub struct Seen {
    pub time_us: u64,
    pub arrivals: u64,
    pub completions: u64,
    /// The sum of the completed requests' end-to-end times.
    pub latency_us: u128,
}

pub struct Events {
    /// Each request's arrival and id.
    arrivals: Tape<(u64, u64)>,
    completions: Tape<Completion>,
    pub last_arrival_us: u64,
    pub last_us: u64,
}

/// A request's end, its id and its end-to-end time.
type Completion = (u64, u64, u64);

/// The sum of the first so many end-to-end times. It reads behind the events, so none is held.
pub struct LatencySum {
    completions: TapeReader<Completion>,
    count: u64,
    sum_us: u128,
}

impl Seen {
    pub fn in_flight(&self) -> u64 {
        self.arrivals - self.completions
    }

    /// What chance alone would make of a ratio over this many arrivals.
    pub fn noise_floor(&self) -> f64 {
        1.0 / (self.arrivals as f64).sqrt()
    }
}

impl Events {
    /// `requests` gives each one's id, its arrival and any end, in microseconds.
    pub fn of(
        requests: impl Iterator<Item = io::Result<(u64, u64, Option<u64>)>>,
    ) -> io::Result<Events> {
        let (mut arrivals, mut completions) = (Sorter::new(), Sorter::new());
        let (mut last_arrival_us, mut last_us) = (0, 0);
        for request in requests {
            let (id, arrival_us, end_us) = request?;
            arrivals.push((arrival_us, id))?;
            end_us.map_or(Ok(()), |end_us| completions.push((end_us, id, end_us - arrival_us)))?;
            last_arrival_us = last_arrival_us.max(arrival_us);
            last_us = last_us.max(end_us.unwrap_or(arrival_us));
        }
        let (arrivals, completions) = (arrivals.into_tape()?, completions.into_tape()?);
        Ok(Events { arrivals, completions, last_arrival_us, last_us })
    }

    /// At one time, arrivals come first.
    pub fn for_each(&self, mut visit: impl FnMut(&Seen) -> io::Result<()>) -> io::Result<()> {
        let (mut arrivals, mut completions) = (self.arrivals.read(), self.completions.read());
        let (mut arrival, mut completion) = (arrivals.take_next()?, completions.take_next()?);
        let mut seen = Seen::default();
        loop {
            let is_first = |(time_us, _): &(u64, u64)| completion.is_none_or(|it| *time_us <= it.0);
            if let Some((time_us, _)) = arrival.filter(is_first) {
                (seen.time_us, seen.arrivals) = (time_us, seen.arrivals + 1);
                arrival = arrivals.take_next()?;
            } else if let Some((end_us, _, latency_us)) = completion {
                (seen.time_us, seen.completions) = (end_us, seen.completions + 1);
                seen.latency_us += u128::from(latency_us);
                completion = completions.take_next()?;
            } else {
                return Ok(());
            }
            visit(&seen)?;
        }
    }

    pub fn latency_sum(&self) -> LatencySum {
        LatencySum { completions: self.completions.read(), count: 0, sum_us: 0 }
    }
}

impl LatencySum {
    /// `count` never falls from one call to the next.
    pub fn of_first(&mut self, count: u64) -> io::Result<u128> {
        while self.count < count {
            let (.., latency_us) = self.completions.take_next()?.unwrap_or_default();
            (self.count, self.sum_us) = (self.count + 1, self.sum_us + u128::from(latency_us));
        }
        Ok(self.sum_us)
    }
}
