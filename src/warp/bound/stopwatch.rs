//! Times pieces of work without the clock's own cost and without preemptions.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use crate::meter::LONGEST_EVENT;
use crate::{BATCH_INPUTS, CommittedEvent, Input, OutsideError, Source, Stream};

/// Sums times. Only one thread uses it, and it is atomic because inputs and streams are `Send`.
pub(super) struct Stopwatch {
    /// What reading the clock adds to a time.
    overhead_nanos: u64,
    pub passed_nanos: AtomicU64,
    /// Without that overhead, and without the times that the thread was preempted.
    pub worked_nanos: AtomicU64,
    items: AtomicU64,
}

impl Stopwatch {
    pub fn new() -> Stopwatch {
        let overhead = (0..100).map(|_| Instant::now().elapsed()).min().unwrap_or_default();
        let [passed_nanos, worked_nanos, items] = [0; 3].map(AtomicU64::new);
        Stopwatch { overhead_nanos: overhead.as_nanos() as u64, passed_nanos, worked_nanos, items }
    }

    fn time<T>(&self, items: usize, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        let nanos = start.elapsed().as_nanos() as u64;
        increase(&self.passed_nanos, nanos + self.overhead_nanos);
        self.add(nanos, items as u64);
        result
    }

    /// For work that now and then takes long by itself, as when a buffer is written out.
    fn time_all<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        let nanos = start.elapsed().as_nanos() as u64;
        increase(&self.passed_nanos, nanos + self.overhead_nanos);
        increase(&self.worked_nanos, nanos.saturating_sub(self.overhead_nanos));
        result
    }

    /// Returns how much of `nanos` counts as work. A time that is both long and far above the mean
    /// had a preemption in it, and counts as the mean.
    pub fn add(&self, nanos: u64, items: u64) -> u64 {
        const FAR: u64 = 8;
        let mut nanos = nanos.saturating_sub(self.overhead_nanos);
        if nanos > LONGEST_EVENT.as_nanos() as u64
            && let Some(each) =
                self.worked_nanos.load(Relaxed).checked_div(self.items.load(Relaxed))
            && nanos > FAR * each * items
        {
            nanos = each * items;
        }
        increase(&self.worked_nanos, nanos);
        increase(&self.items, items);
        nanos
    }
}

pub(super) fn increase(sum: &AtomicU64, amount: u64) {
    sum.store(sum.load(Relaxed) + amount, Relaxed);
}

pub(super) struct TimedSource<'a, M> {
    pub source: &'a mut dyn Source<M>,
    pub stopwatch: &'a Stopwatch,
}

impl<M> Source<M> for TimedSource<'_, M> {
    fn fill(&mut self, batch: &mut Vec<Input<M>>) -> Result<(), OutsideError> {
        self.stopwatch.time(BATCH_INPUTS, || self.source.fill(batch))
    }
}

pub(super) struct TimedStream<'a, R> {
    pub stream: &'a mut dyn Stream<R>,
    pub stopwatch: &'a Stopwatch,
}

impl<R> Stream<R> for TimedStream<'_, R> {
    fn row(&mut self, row: R) -> Result<(), OutsideError> {
        self.stopwatch.time_all(|| self.stream.row(row))
    }

    fn note(&mut self, bytes: &[u8]) -> Result<(), OutsideError> {
        self.stopwatch.time_all(|| self.stream.note(bytes))
    }

    fn wants_events(&self) -> bool {
        self.stream.wants_events()
    }

    fn event(&mut self, event: CommittedEvent) -> Result<(), OutsideError> {
        self.stopwatch.time_all(|| self.stream.event(event))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_preemption_counts_as_an_ordinary_time() {
        let stopwatch = Stopwatch { overhead_nanos: 20, ..Stopwatch::new() };
        assert_eq!([320, 120, 4_000_000].map(|nanos| stopwatch.add(nanos, 1)), [300, 100, 200]);
    }
}
