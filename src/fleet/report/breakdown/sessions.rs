//! Sessions' latencies.
//!
//! No request says that it is its session's last, and a session's requests may commit on any
//! worker. So each worker notes the span that it has seen of each session, and the spans are
//! joined through a temporary file.

use std::io;

use fleetwarp_base::spill;
use fleetwarp_warp::SimTime;
use fleetwarp_workload::Turn;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Pile;
use crate::processes::RequestRecord;
use crate::report::latency::{Fine, Latencies};

/// How many sessions a worker follows in memory.
const RECENT_SESSIONS: usize = 1 << 15;

#[derive(Default)]
pub struct SessionTotals {
    /// The TTFT of first rounds, and of later ones.
    pub cold: Latencies<Fine>,
    pub warm: Latencies<Fine>,
    /// These two are set by [`SessionTotals::finish`].
    pub count: u64,
    pub duration: Latencies<Fine>,
    recent: FxHashMap<u64, Span>,
    earlier: Pile<Span>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Span {
    session: u64,
    /// That of round 0, or `NEVER` if that is not among those seen.
    first_arrival: SimTime,
    last_completion: Option<SimTime>,
}

impl spill::Record for Span {}

impl SessionTotals {
    pub fn add(&mut self, turn: Turn, request: &RequestRecord) {
        if turn.round() == 0 { &mut self.cold } else { &mut self.warm }.add_some(request.ttft());
        let first_arrival = if turn.round() == 0 { request.arrival } else { SimTime::NEVER };
        let last_completion = request.outcome.is_completed().then_some(request.end);
        let span = Span { session: turn.session(), first_arrival, last_completion };
        self.note(span);
    }

    fn note(&mut self, span: Span) {
        self.recent.entry(span.session).or_insert(span).join(span);
        if self.recent.len() == RECENT_SESSIONS {
            self.set_aside();
        }
    }

    pub fn merge(&mut self, mut other: SessionTotals) {
        self.cold.merge(&other.cold);
        self.warm.merge(&other.warm);
        other.set_aside();
        self.earlier.merge(other.earlier);
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.set_aside();
        let mut spans = self.earlier.take_sorted()?.peekable();
        while let Some(mut span) = spans.next().transpose()? {
            let session = span.session;
            while let Some(more) =
                spans.next_if(|it| it.as_ref().is_ok_and(|it| it.session == session))
            {
                span.join(more?);
            }
            self.count += 1;
            let end = span.last_completion.filter(|_| span.first_arrival != SimTime::NEVER);
            self.duration.add_some(end.map(|end| end - span.first_arrival));
        }
        Ok(())
    }

    fn set_aside(&mut self) {
        self.recent.drain().for_each(|(_, span)| self.earlier.push(span));
    }
}

impl Span {
    fn join(&mut self, other: Span) {
        self.first_arrival = self.first_arrival.min(other.first_arrival);
        self.last_completion = self.last_completion.max(other.last_completion);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_are_joined_across_workers_and_temporary_files() {
        let sessions = RECENT_SESSIONS as u64 + 999;
        let mut workers = [SessionTotals::default(), SessionTotals::default()];
        for (round, session) in (0..3).flat_map(|round| (0..sessions).map(move |it| (round, it))) {
            let at = |offset: u64| SimTime::from_micros(session + 1_000 * round + offset);
            let first_arrival = if round == 0 { at(0) } else { SimTime::NEVER };
            let span = Span { session, first_arrival, last_completion: Some(at(500)) };
            workers[((session + round) % 2) as usize].note(span);
        }
        let [mut all, other] = workers;
        all.merge(other);
        all.finish().unwrap();
        assert_eq!((all.count, all.duration.count()), (sessions, sessions));
        assert_eq!([0.0, 100.0].map(|percent| all.duration.percentile_ms(percent)), [2.5; 2]);
    }
}
