//! Merges the workers' committed rows into the canonical order.
//!
//! A worker hands over its rows with a watermark: the GVT below which it has committed everything.
//! Rows below the least watermark are complete, and whichever worker completes them streams them.

use parking_lot::Mutex;

use crate::ordered::{Backlog, Items};
use crate::{RunError, SimTime, Stream};

/// With this many items waiting, a worker waits for the merger, and wakes whoever holds them up.
const BACKLOG: usize = 1 << 14;

pub(super) struct Merger<'a, Row> {
    state: Mutex<State<'a, Row>>,
    pub wants_events: bool,
}

struct State<'a, Row> {
    waiting: Backlog<'a, Row>,
    watermarks: Vec<SimTime>,
    streamed_below: SimTime,
}

impl<'a, Row> Merger<'a, Row> {
    pub fn new(stream: &'a mut dyn Stream<Row>, workers: usize) -> Self {
        let wants_events = stream.wants_events();
        let watermarks = vec![SimTime::ZERO; workers];
        let state =
            State { waiting: Backlog::new(stream), watermarks, streamed_below: SimTime::ZERO };
        Merger { state: Mutex::new(state), wants_events }
    }

    /// Takes `items`, unless the merger is busy and the worker can keep them for its next commit.
    /// Returns the worker whose watermark a backlog is waiting for, if there is one.
    pub fn hand_over(
        &self,
        worker: usize,
        watermark: SimTime,
        items: &mut Items<Row>,
        is_last: bool,
    ) -> Result<Option<usize>, RunError> {
        // Sorted here, by every worker at once, the batches need only be merged under the lock.
        // The sort is stable, which keeps an event's rows in order.
        items.sort_by_key(|(key, _)| *key);
        let must = is_last || items.len() >= BACKLOG;
        let state = if must { Some(self.state.lock()) } else { self.state.try_lock() };
        let Some(mut state) = state else { return Ok(None) };
        state.waiting.add(std::mem::take(items));
        state.watermarks[worker] = watermark;
        state.stream_complete()?;
        let laggard = || state.watermarks.iter().position(|&time| time == state.streamed_below);
        Ok((state.waiting.len() >= BACKLOG).then(laggard).flatten())
    }
}

impl<Row> State<'_, Row> {
    fn stream_complete(&mut self) -> Result<(), RunError> {
        let below = self.watermarks.iter().copied().fold(SimTime::NEVER, SimTime::min);
        self.streamed_below = below;
        self.waiting.stream_below(below)
    }
}
