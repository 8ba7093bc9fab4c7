//! Aborts sheddable requests that are running, to make room for more urgent ones that wait.

use std::cmp::Reverse;

use fleetwarp_warp::journal::{Fixed, Journal, Undo, UndoMap, UndoOrderedMap, rollback_fields};
use fleetwarp_warp::{SimDuration, SimTime};
use smallvec::SmallVec;

const MOST_IN_A_ROUND: usize = 2;
/// A round whose victims have not ended by now no longer holds back the next.
const ROUND_TIMEOUT: SimDuration = SimDuration::from_micros(10_000_000);

/// The handles of the requests to abort.
pub type Victims = SmallVec<[u32; MOST_IN_A_ROUND]>;

/// Lowest priority first, and then the latest to have been dispatched.
type Order = (i32, Reverse<u64>);

#[derive(Debug)]
pub struct Evictor {
    /// From a round's last end until the detector can show it.
    grace: Fixed<SimDuration>,
    /// Each with its request's id and its holder's handle.
    candidates: UndoOrderedMap<Order, (u64, u32)>,
    /// The sheddable requests that are running, under their ids.
    running: UndoMap<u64, Standing>,
    state: Undo<State>,
}

rollback_fields!(Evictor { grace, candidates, running, state });

#[derive(Clone, Copy, Debug)]
enum Standing {
    Candidate(Order),
    Victim { round: u64 },
}

#[derive(Clone, Copy, Debug, Default)]
struct State {
    dispatched: u64,
    in_flight: u32,
    round: u64,
    /// Of the latest round's victims.
    unended: usize,
    next_round: SimTime,
}

impl Evictor {
    pub fn new(grace: SimDuration) -> Evictor {
        Evictor {
            grace: Fixed::new(grace),
            candidates: UndoOrderedMap::default(),
            running: UndoMap::default(),
            state: Undo::default(),
        }
    }

    pub fn started(&mut self, journal: &Journal, request: u64, priority: i32, handle: u32) {
        let state = self.state.edit(journal);
        (state.dispatched, state.in_flight) = (state.dispatched + 1, state.in_flight + 1);
        if priority < 0 {
            let order = (priority, Reverse(state.dispatched));
            self.candidates.insert(journal, order, (request, handle));
            self.running.insert(journal, request, Standing::Candidate(order));
        }
    }

    /// Returns whether the request was evicted.
    pub fn ended(&mut self, journal: &Journal, now: SimTime, request: u64) -> bool {
        let state = self.state.edit(journal);
        state.in_flight = state.in_flight.saturating_sub(1);
        match self.running.remove(journal, request) {
            Some(Standing::Victim { round }) => {
                if round == state.round {
                    state.unended -= 1;
                    if state.unended == 0 {
                        state.next_round = now + *self.grace;
                    }
                }
                return true;
            }
            Some(Standing::Candidate(order)) => drop(self.candidates.remove(journal, order)),
            None => {}
        }
        false
    }

    /// When a request of `priority` can next have others evicted, or `NEVER` if none is below it.
    pub fn next_round(&self, priority: i32) -> SimTime {
        if self.next_victim(priority).is_some() { self.state.next_round } else { SimTime::NEVER }
    }

    /// Picks enough victims to bring `saturation` down to `ceiling`, if a round is due.
    pub fn evict(
        &mut self,
        journal: &Journal,
        now: SimTime,
        priority: i32,
        (saturation, ceiling): (f64, f64),
    ) -> Victims {
        let mut victims = Victims::new();
        if now < self.next_round(priority) {
            return victims;
        }
        let each = saturation / f64::from(self.state.in_flight);
        let wanted = (((saturation - ceiling) / each).ceil() as usize).clamp(1, MOST_IN_A_ROUND);
        let round = self.state.round + 1;
        while victims.len() < wanted
            && let Some((order, (request, handle))) = self.next_victim(priority)
        {
            self.candidates.remove(journal, order);
            self.running.insert(journal, request, Standing::Victim { round });
            victims.push(handle);
        }
        let state = self.state.edit(journal);
        (state.round, state.unended, state.next_round) =
            (round, victims.len(), now + ROUND_TIMEOUT);
        victims
    }

    fn next_victim(&self, below: i32) -> Option<(Order, (u64, u32))> {
        let (&order, &victim) = self.candidates.first_key_value()?;
        (order.0 < below).then_some((order, victim))
    }
}
