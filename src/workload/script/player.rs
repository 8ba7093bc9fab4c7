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
use crate::workload::random::{Purpose, stream};
use crate::workload::{Request, Turn};

/// What a player is to do at some time. `turn` is that of a closed-loop user.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cue {
    /// Start the phase with this index.
    Phase(u32),
    Send {
        client: u32,
        turn: Option<Turn>,
    },
    /// A request is over, or the last request of a session is.
    Ended {
        client: u32,
        turn: Option<Turn>,
        served: bool,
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
    sent: UndoVec<u64>,
}

rollback_fields!(Player { script, state, sent });

#[derive(Clone, Copy, Debug, Default)]
struct State {
    next_id: u64,
    next_session: u64,
    phase: u32,
    started: SimTime,
    unsent: u64,
    active: u64,
}

impl Player {
    pub fn new(script: &Arc<Script>) -> Player {
        let mut sent = UndoVec::default();
        script.senders.iter().for_each(|_| sent.push(&Journal::off(), 0));
        Player { script: Fixed::new(Arc::clone(script)), state: Undo::default(), sent }
    }

    /// Acts on a cue that is due. Returns the request that it sends now, if any.
    pub fn act(
        &mut self,
        cue: &Cue,
        now: SimTime,
        journal: &Journal,
        set: &mut impl FnMut(SimTime, Cue),
    ) -> Option<Request> {
        let (script, state) = (&**self.script, self.state.edit(journal));
        match *cue {
            Cue::Phase(phase) => state.start(script, phase, now, set),
            Cue::Ended { client, turn, served } => match state.pause(script, client, served) {
                Some(pause) => set(now + pause, Cue::Send { client, turn: turn.map(Turn::next) }),
                None => state.retire(now, set),
            },
            Cue::Send { .. } if state.unsent == 0 => state.retire(now, set),
            Cue::Send { client, turn } => {
                state.unsent -= 1;
                let request = self.request(client, turn, now, journal);
                self.state.edit(journal).time_next(&self.script, now, set);
                return Some(request);
            }
        }
        None
    }

    fn request(
        &mut self,
        client: u32,
        turn: Option<Turn>,
        now: SimTime,
        journal: &Journal,
    ) -> Request {
        let (script, state) = (&**self.script, self.state.edit(journal));
        if let Arrivals::Sessions(pool) = &script.phases[state.phase as usize].arrivals {
            let first = pool.corpus.session(state.next_session, state.next_id);
            state.next_session += 1;
            state.next_id += first.session().map_or(1, |session| session.len());
            return first.moved_to(now);
        }
        let sent = self.sent.edit(journal, client as usize);
        let sender = &script.senders[client as usize];
        let mut request = sender.request(script.seed, (client, *sent), state.next_id, now);
        (*sent, state.next_id) = (*sent + 1, state.next_id + 1);
        if turn.is_some() {
            request.extra.get_or_insert_default().turn = turn;
        }
        request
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
        match arrivals {
            Arrivals::Closed(senders) => {
                for (client, users) in (0..).zip(senders) {
                    for user in 0..users.count {
                        let offset = share(users.think_time, user.into(), users.count.into());
                        let turn = Some(Turn::new(self.next_session, 0));
                        (self.active, self.next_session) = (self.active + 1, self.next_session + 1);
                        set(now + offset, Cue::Send { client, turn });
                    }
                }
            }
            Arrivals::Sessions(pool) => {
                self.active += u64::from(pool.lanes);
                (0..pool.lanes).for_each(|_| set(now, Cue::Send { client: 0, turn: None }));
            }
            Arrivals::Poisson(_) | Arrivals::Even(_) => self.time_next(script, now, set),
        }
        self.retire(now, set);
    }

    /// How long after a request of `client` ends another takes its place, if one does. As in BLIS,
    /// a user who was not `served` sends no more.
    fn pause(&self, script: &Script, client: u32, served: bool) -> Option<SimDuration> {
        match &script.phases[self.phase as usize].arrivals {
            _ if self.unsent == 0 => None,
            Arrivals::Closed(users) => {
                Some(users.get(client as usize)?.think_time).filter(|_| served)
            }
            Arrivals::Sessions(_) => Some(SimDuration::ZERO),
            Arrivals::Poisson(_) | Arrivals::Even(_) => None,
        }
    }

    /// In a phase that ignores replies, cues the request after the one sent `now`.
    fn time_next(&mut self, script: &Script, now: SimTime, set: &mut impl FnMut(SimTime, Cue)) {
        let Phase { requests, arrivals } = &script.phases[self.phase as usize];
        let Some(later) = self.unsent.checked_sub(1) else { return };
        let time = match *arrivals {
            Arrivals::Closed(_) | Arrivals::Sessions(_) => return,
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
        set(time.max(now), Cue::Send { client: 0, turn: None });
    }

    /// Under speculation another shard may report the end of a request that was taken back.
    fn retire(&mut self, now: SimTime, set: &mut impl FnMut(SimTime, Cue)) {
        if self.active == 1 {
            set(now, Cue::Phase(self.phase + 1));
        }
        self.active = self.active.saturating_sub(1);
    }
}

fn share(length: SimDuration, part: u64, whole: u64) -> SimDuration {
    let micros = u128::from(length.micros()) * u128::from(part) / u128::from(whole);
    SimDuration::from_micros(micros as u64)
}
