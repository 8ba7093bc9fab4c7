//! The sessions of a spec's multi-turn clients.
//!
//! A round's lengths are addressed by its session and its number, so a conversation holds no state,
//! and neither a rollback nor a slower fleet changes what is said.

use std::sync::Arc;

use fleetwarp_warp::{SimDuration, SimTime, digest};

use super::random::{Purpose, stream};
use super::sample::Sampler;
use super::session::Reply;
use super::spec::{Lengths, MAX_TOKENS, Prefix, Rounds};
use super::{ContentId, Request, Segment, Turn};

/// Sets a session's content apart from the prefix groups'.
const SESSION_CONTENT: u64 = 1 << 63;

#[derive(Debug, PartialEq)]
pub struct Conversation {
    pub seed: u64,
    /// The same for a client's nth session, whatever the rate.
    pub address: u64,
    pub client: u32,
    pub prefix: Option<Prefix>,
    pub lengths: Arc<Lengths>,
    pub rounds: Rounds,
    pub timeout: Option<SimDuration>,
}

impl Conversation {
    /// The round `turn`, after `history` tokens of prompts and replies, the prefix left out.
    pub fn request(&self, id: u64, turn: Turn, history: u32, arrival: SimTime) -> Request {
        let address = digest::of((self.address, turn.round()));
        let mut sampler = Sampler::new(stream(self.seed, Purpose::RoundLengths, address));
        let mut request = sampler.request(&self.lengths, self.prefix).sent(
            id,
            self.client,
            arrival,
            self.timeout,
        );
        let extra = request.extra.get_or_insert_default();
        extra.turn = Some(turn);
        if self.rounds.accumulates {
            let content = ContentId(SESSION_CONTENT | turn.session());
            let new = std::mem::take(&mut request.prompt.anonymous_tokens);
            let tokens = history.saturating_add(new).clamp(1, MAX_TOKENS);
            request.prompt.named.push(Segment { content, tokens });
            extra.output_content = Some(content);
        }
        request
    }

    /// The round after `reply`, with the next id, unless that was the last.
    pub fn after(&self, reply: &Reply) -> Option<Request> {
        let turn = reply.turn.next();
        let history = reply.tokens.saturating_sub(self.prefix.map_or(0, |prefix| prefix.tokens));
        let due = reply.end + self.rounds.think_time.max(reply.pause);
        (reply.turn.round() + 1 < self.rounds.count)
            .then(|| self.request(reply.id + 1, turn, history, due))
    }
}
