//! Sessions: requests that wait for the replies to earlier ones.
//!
//! A session's first request is an input like any other, and carries what the rest will be. The
//! shard that gets it keeps that in its [`Sessions`], and sends itself each later request. So
//! sessions need no central process, and scale as open loops do.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use fleetwarp_warp::journal::{Journal, UndoMap, rollback_fields};
use fleetwarp_warp::{SimDuration, SimTime, digest};
use smallvec::SmallVec;

use super::conversation::Conversation;
use super::{Request, Turn};

/// The mean of [`pause_after_loss`].
const LOSS_PAUSE_US: u64 = 1_000_000;

/// One request of a planned session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// Its arrival is replaced, and its deadline moves by as much.
    pub request: Request,
    /// The earlier steps that must all have ended. With none, it waits for the session's start.
    pub after: SmallVec<[u32; 2]>,
    /// How much longer it waits.
    pub think: SimDuration,
}

/// Where a session is cut short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cutoff {
    /// No step is sent from this time on.
    pub sending_ends: SimTime,
    /// No reply is waited for longer.
    pub deadline: SimTime,
}

impl Cutoff {
    pub const NONE: Cutoff = Cutoff { sending_ends: SimTime::NEVER, deadline: SimTime::NEVER };
}

/// What follows a session's first request.
#[derive(Debug, PartialEq)]
pub enum Session {
    Planned(Plan),
    /// Each round is drawn when the one before it ends.
    Generated(Conversation),
}

#[derive(Debug, PartialEq)]
pub struct Plan {
    steps: Vec<Step>,
    /// For each step, those that wait for it.
    followers: Vec<SmallVec<[u32; 2]>>,
    cutoff: Cutoff,
}

/// How one of a session's requests ended.
#[derive(Clone, Copy, Debug)]
pub struct Reply {
    pub id: u64,
    pub turn: Turn,
    /// Those of the prompt and of the reply.
    pub tokens: u32,
    pub end: SimTime,
    /// The least that its client waits before the next, however briefly it thinks.
    pub pause: SimDuration,
}

/// How long a client waits after request `id` was refused, dropped or timed out. Without a pause
/// refusals would take no time, and without its spread those refused together would return together.
pub fn pause_after_loss(id: u64) -> SimDuration {
    SimDuration::from_micros(LOSS_PAUSE_US / 2 + digest::of(("loss", id)) % LOSS_PAUSE_US)
}

/// One shard's sessions that have requests in flight or due.
#[derive(Debug, Default)]
pub struct Sessions {
    live: UndoMap<u64, Live>,
}

rollback_fields!(Sessions { live });

#[derive(Clone, Debug)]
struct Live {
    session: Arc<Session>,
    /// Its requests in flight or due.
    active: u32,
    joins: Vec<Join>,
    /// Whether a step was due too late to be sent.
    is_cut: bool,
}

/// A step that has seen some of those that it waits for end.
#[derive(Clone, Copy, Debug)]
struct Join {
    step: u32,
    ended: usize,
    latest: SimTime,
}

impl Session {
    /// The first of `steps`, which keeps its arrival and carries the others. Step `i` becomes round
    /// `i` of session `id`, which no other session of the workload may have.
    pub fn open(id: u64, mut steps: Vec<Step>, cutoff: Cutoff) -> Request {
        let mut followers = vec![SmallVec::new(); steps.len()];
        for (index, step) in (0..).zip(&mut steps) {
            step.request.extra.get_or_insert_default().turn = Some(Turn::new(id, index));
            for &earlier in &step.after {
                assert!(earlier < index, "a step waits only for earlier ones");
                followers[earlier as usize].push(index);
            }
        }
        let mut first = steps[0].request.clone();
        let session = Arc::new(Session::Planned(Plan { steps, followers, cutoff }));
        first.extra.get_or_insert_default().session = Some(session);
        first
    }

    /// The most requests that it sends, the first included.
    pub fn requests(&self) -> u64 {
        match self {
            Session::Planned(plan) => plan.steps.len() as u64,
            Session::Generated(conversation) => conversation.rounds.count.into(),
        }
    }
}

/// A checked distribution holds no NaN.
impl Eq for Session {}

/// Each later request is hashed as it is sent.
impl Hash for Session {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.requests().hash(hasher);
    }
}

impl Plan {
    /// Returns whether the cutoff kept a step back.
    fn follow(&self, reply: &Reply, joins: &mut Vec<Join>, mut send: impl FnMut(Request)) -> bool {
        let mut is_cut = false;
        for &index in self.followers.get(reply.turn.round() as usize).into_iter().flatten() {
            let step = &self.steps[index as usize];
            let due = join(joins, index, step.after.len(), reply.end + step.think.max(reply.pause));
            match due.map(|due| self.sent_at(step, due)) {
                Some(Some(request)) => send(request),
                Some(None) => is_cut = true,
                None => {}
            }
        }
        is_cut
    }

    fn sent_at(&self, step: &Step, due: SimTime) -> Option<Request> {
        let request = step.request.clone().moved_to(due);
        let deadline = request.deadline.min(self.cutoff.deadline);
        (request.arrival < self.cutoff.sending_ends).then_some(Request { deadline, ..request })
    }
}

impl Sessions {
    /// Starts the session that `first` carries, if it carries one.
    pub fn open(&mut self, first: &Request, journal: &Journal, mut send: impl FnMut(Request)) {
        let Some((turn, session)) = first.turn().zip(first.session()) else { return };
        let mut live =
            Live { session: Arc::clone(session), active: 1, joins: Vec::new(), is_cut: false };
        if let Session::Planned(plan) = &**session {
            let unprompted = plan.steps[1..].iter().filter(|step| step.after.is_empty());
            let sent = |step: &Step| plan.sent_at(step, first.arrival + step.think);
            for request in unprompted.filter_map(sent) {
                live.active += 1;
                send(request);
            }
        }
        self.live.insert(journal, turn.session(), live);
    }

    /// Sends what waited for `reply`. Unless its session goes on, returns when its sender is free
    /// for another. One that was cut short would still be thinking until its cutoff.
    pub fn ended(
        &mut self,
        reply: Reply,
        journal: &Journal,
        mut send: impl FnMut(Request),
    ) -> Option<SimTime> {
        let Some(mut live) = self.live.remove(journal, reply.turn.session()) else {
            return Some(reply.end);
        };
        let Live { session, active, joins, is_cut } = &mut live;
        *active -= 1;
        let send = |request| {
            *active += 1;
            send(request);
        };
        match &**session {
            Session::Planned(plan) => *is_cut |= plan.follow(&reply, joins, send),
            Session::Generated(conversation) => {
                conversation.after(&reply).into_iter().for_each(send)
            }
        }
        if live.active > 0 {
            self.live.insert(journal, reply.turn.session(), live);
            return None;
        }
        match &*live.session {
            Session::Planned(plan) if live.is_cut => Some(plan.cutoff.sending_ends),
            _ => Some(reply.end),
        }
    }
}

/// Counts an end towards the `needed` that `step` waits for. With the last, gives the latest.
fn join(joins: &mut Vec<Join>, step: u32, needed: usize, end: SimTime) -> Option<SimTime> {
    let so_far = match joins.iter().position(|join| join.step == step) {
        Some(place) => joins.swap_remove(place),
        None => Join { step, ended: 0, latest: end },
    };
    let join = Join { step, ended: so_far.ended + 1, latest: so_far.latest.max(end) };
    if join.ended < needed {
        joins.push(join);
    }
    (join.ended == needed).then_some(join.latest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Prompt;

    /// Each step's arrival, where step `i` takes 10 + i µs and a pause of 50 µs follows `failing`.
    fn arrivals(failing: u32) -> Vec<(u32, u64)> {
        let step = |(after, think): (&[u32], u64)| Step {
            request: Request::new(0, SimTime::from_micros(100), Prompt::after(None, 1), 1),
            after: after.into(),
            think: SimDuration::from_micros(think),
        };
        let steps = [(&[][..], 0), (&[0], 1), (&[0], 5), (&[1, 2], 2), (&[], 3)].map(step);
        let first = Session::open(7, steps.into(), Cutoff::NONE);
        let (mut sessions, journal) = (Sessions::default(), Journal::off());
        let (mut due, mut sent) = (vec![first.clone()], Vec::new());
        sessions.open(&first, &journal, |request| due.push(request));
        while let Some(request) = due.pop() {
            let turn = request.turn().unwrap();
            sent.push((turn.round(), request.arrival.micros()));
            let end = request.arrival + SimDuration::from_micros(10 + u64::from(turn.round()));
            let pause = SimDuration::from_micros(if turn.round() == failing { 50 } else { 0 });
            let reply = Reply { id: 0, turn, tokens: 2, end, pause };
            assert_eq!(
                sessions.ended(reply, &journal, |next| due.push(next)).is_none(),
                !due.is_empty()
            );
        }
        sent.sort_unstable();
        sent
    }

    #[test]
    fn a_step_waits_for_the_last_of_those_before_it() {
        let all = [(0, 100), (1, 111), (2, 115), (3, 129), (4, 103)];
        assert_eq!(arrivals(9), all);
    }

    #[test]
    fn a_loss_delays_only_what_waits_for_it() {
        assert_eq!(arrivals(1), [(0, 100), (1, 111), (2, 115), (3, 172), (4, 103)]);
    }
}
