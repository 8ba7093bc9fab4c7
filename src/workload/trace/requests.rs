//! Turns a trace's entries into the requests of one copy of it.

use fleetwarp_warp::{SimDuration, SimTime, digest};

use super::{Entry, Row, ThinkTime, TraceScale};
use crate::session::{Cutoff, Session, Step};
use crate::{ContentId, Prompt, Request, Segment, Turn};

/// What holds for all the requests made of a trace.
#[derive(Clone, Copy, Debug)]
pub struct RequestFactory {
    pub scale: TraceScale,
    pub think: Option<ThinkTime>,
    pub seed: u64,
}

/// What sets one sending of an entry apart from others.
#[derive(Clone, Copy)]
pub struct Sending {
    pub arrival: SimTime,
    /// Different copies share no content.
    pub copy: u64,
    /// The id of its first request, which the others follow. `None` keeps the recorded ids.
    pub first_id: Option<u64>,
    /// `None` keeps the recorded session apart in each copy.
    pub session: Option<u64>,
    pub cutoff: Cutoff,
}

impl RequestFactory {
    /// Whether `copy` sends `entry`. A thinned copy draws whole sessions at random, which keeps their
    /// sharing and the trace's burstiness, and a larger fraction has all that a smaller one has.
    pub fn sends(&self, copy: u32, entry: &Entry) -> bool {
        let (share, Row { turn, place, .. }) = (self.scale.copies - f64::from(copy), &entry.first);
        let name = turn.map_or((false, *place), |(session, _)| (true, session));
        share >= 1.0 || (digest::of((self.seed, copy, name)) as f64) < share * u64::MAX as f64
    }

    /// The entry's first request, which carries any others.
    pub fn make(&self, entry: &Entry, sending: Sending) -> Request {
        let first = self.request(&entry.first, sending, 0);
        let Some(turn) = first.turn().filter(|_| !entry.followers.is_empty()) else { return first };
        let mut steps = Vec::with_capacity(entry.followers.len() + 1);
        steps.push(Step { request: first, after: Default::default(), think: SimDuration::ZERO });
        for (round, follower) in (1..).zip(&entry.followers) {
            let think = match self.think {
                Some(think) => think.before(Turn::new(turn.session(), round), self.seed),
                None => self.scale.duration(follower.think_us),
            };
            let request = self.request(&follower.row, sending, round.into());
            steps.push(Step { request, after: follower.after.as_slice().into(), think });
        }
        Session::open(turn.session(), steps, sending.cutoff)
    }

    fn request(&self, row: &Row, sending: Sending, round: u64) -> Request {
        let Sending { arrival, copy, .. } = sending;
        let own = |name: u64| if copy == 0 { name } else { digest::of((copy, name)) };
        let named =
            row.shared.iter().map(|segment| Segment::new(own(segment.content.0), segment.tokens));
        let anonymous_tokens = row.own_tokens.max(u32::from(row.shared.is_empty()));
        let prompt = Prompt { named: named.collect(), anonymous_tokens };
        let recorded_id = || row.id.unwrap_or(round) * u64::from(self.scale.whole_copies()) + copy;
        let id = sending.first_id.map_or_else(recorded_id, |first| first + round);
        let mut request = Request::new(id, arrival, prompt, row.output_tokens.max(1));
        request.client = row.client;
        if let Some(timeout_us) = row.timeout_us {
            request.deadline = arrival + SimDuration::from_micros(timeout_us);
        }
        request.deadline = request.deadline.min(sending.cutoff.deadline);
        let turn = row.turn.map(|(session, round)| {
            Turn::new(sending.session.unwrap_or_else(|| own(session)), round)
        });
        let labelled = row.media_tokens != [0; 3] || row.reason_percent > 0;
        if turn.is_some() || row.reply.is_some() || labelled {
            let extra = request.extra.get_or_insert_default();
            (extra.turn, extra.output_content) = (turn, row.reply.map(own).map(ContentId));
            (extra.media_tokens, extra.reason_percent) = (row.media_tokens, row.reason_percent);
        }
        request
    }
}
