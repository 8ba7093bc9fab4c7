//! Plays a script against a fleet.
//!
//! The player sets itself cues, which its holder delivers as events. Invariant: `active` counts the
//! phase's requests in flight and its cues to send, so the phase is over when that reaches 0.

use std::sync::Arc;

use rand::RngExt;
use rand::distr::Open01;

use super::{Arrivals, Phase, Script};
use crate::warp::journal::{Fixed, Journal, Undo, UndoVec, rollback_fields};
use crate::warp::{SimDuration, SimTime};
use crate::workload::Request;
use crate::workload::random::{Purpose, stream};

/// What a player is to do at some time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cue {
    /// Start the phase with this index.
    Phase(u32),
    Send {
        client: u32,
    },
}

impl Cue {
    /// The cue that a player needs from outside, at time 0.
    pub const START: Cue = Cue::Phase(0);
}

#[derive(Debug)]
pub struct Player {
    script: Fixed<Arc<Script>>,
    state: Undo<State>,
    /// How many requests each sender has made.
    turns: UndoVec<u64>,
}

rollback_fields!(Player { script, state, turns });

#[derive(Clone, Copy, Debug, Default)]
struct State {
    next_id: u64,
    phase: u32,
    started: SimTime,
    unsent: u64,
    active: u64,
    /// When the last reply so far reaches its client.
    drained: SimTime,
}

impl Player {
    pub fn new(script: &Arc<Script>) -> Player {
        let mut turns = UndoVec::default();
        script.senders.iter().for_each(|_| turns.push(&Journal::off(), 0));
        Player { script: Fixed::new(Arc::clone(script)), state: Undo::default(), turns }
    }

    /// Acts on a cue that is due. Returns the request that it sends now, if any.
    pub fn act(
        &mut self,
        cue: Cue,
        now: SimTime,
        journal: &Journal,
        set: &mut impl FnMut(SimTime, Cue),
    ) -> Option<Request> {
        let (script, state) = (&**self.script, self.state.edit(journal));
        let client = match cue {
            Cue::Phase(phase) => {
                state.start(script, phase, now, set);
                return None;
            }
            Cue::Send { client } => client,
        };
        if state.unsent == 0 {
            state.retire(now, set);
            return None;
        }
        let (id, turns) = (state.next_id, self.turns.edit(journal, client as usize));
        let turn = std::mem::replace(turns, *turns + 1);
        (state.next_id, state.unsent) = (id + 1, state.unsent - 1);
        state.time_next(script, now, set);
        Some(script.senders[client as usize].request(script.seed, (client, turn), id, now))
    }

    /// Notes that a request of `client` is over at `end`, which is not in the past. As in BLIS, a
    /// user whose request was not `served` sends no more.
    pub fn ended(
        &mut self,
        client: u32,
        end: SimTime,
        served: bool,
        journal: &Journal,
        set: &mut impl FnMut(SimTime, Cue),
    ) {
        let state = self.state.edit(journal);
        match &self.script.phases[state.phase as usize].arrivals {
            Arrivals::Closed(users) if served && state.unsent > 0 => {
                set(end + users[client as usize].think_time, Cue::Send { client });
            }
            _ => state.retire(end, set),
        }
    }
}

impl State {
    fn start(
        &mut self,
        script: &Script,
        phase: u32,
        now: SimTime,
        set: &mut impl FnMut(SimTime, Cue),
    ) {
        let Some(Phase { requests, arrivals }) = script.phases.get(phase as usize) else { return };
        // The start itself counts as active, so that a phase with nothing to send ends at once.
        *self = State { phase, started: now, unsent: *requests, active: 1, ..*self };
        if let Arrivals::Closed(senders) = arrivals {
            for (client, users) in (0..).zip(senders) {
                for user in 0..users.count {
                    let offset = share(users.think_time, user.into(), users.count.into());
                    self.active += 1;
                    set(now + offset, Cue::Send { client });
                }
            }
        }
        self.time_next(script, now, set);
        self.retire(now, set);
    }

    /// In a phase that ignores replies, cues the request after the one sent `now`.
    fn time_next(&mut self, script: &Script, now: SimTime, set: &mut impl FnMut(SimTime, Cue)) {
        let Phase { requests, arrivals } = &script.phases[self.phase as usize];
        let Some(later) = self.unsent.checked_sub(1) else { return };
        let time = match *arrivals {
            Arrivals::Closed(_) => return,
            Arrivals::Even(length) => self.started + share(length, requests - later, *requests),
            Arrivals::Poisson(length) if later == 0 => self.started + length,
            // Scaled exponential gaps put the last request at the end, and the others uniformly
            // before it. This draws the least of those that remain, so it needs no list of them.
            Arrivals::Poisson(length) => {
                let mut random = stream(script.seed, Purpose::ScriptedArrivals, self.next_id);
                let least = 1.0 - libm::pow(random.sample(Open01), 1.0 / later as f64);
                let left = (self.started + length - now).micros();
                now + SimDuration::from_micros_f64(least * left as f64)
            }
        };
        self.active += 1;
        set(time, Cue::Send { client: 0 });
    }

    fn retire(&mut self, at: SimTime, set: &mut impl FnMut(SimTime, Cue)) {
        self.active -= 1;
        self.drained = self.drained.max(at);
        if self.active == 0 {
            set(self.drained, Cue::Phase(self.phase + 1));
        }
    }
}

fn share(length: SimDuration, part: u64, whole: u64) -> SimDuration {
    let micros = u128::from(length.micros()) * u128::from(part) / u128::from(whole);
    SimDuration::from_micros(micros as u64)
}
