//! Traffic that reacts to replies: closed-loop users, and phases that each drain before the next.
//!
//! Unlike open-loop traffic it cannot be prepared ahead of the run, so a [`Player`] inside a router
//! shard makes each request when it is due. A request's lengths are addressed by its sender and its
//! place among that sender's requests, so neither a rollback nor a slower fleet changes them.

mod player;
mod sender;
#[cfg(test)]
mod tests;

use std::fmt::Debug;
use std::sync::Arc;

pub use player::{Cue, Player};
pub use sender::{PromptCycle, Prompts, Sender};

use super::Request;
use crate::spec::workload::{Pace, Users, WorkloadSpec};
use crate::warp::SimDuration;

/// Who sends, and in which phases.
#[derive(Clone, Debug)]
pub struct Script {
    pub seed: u64,
    /// Indexed by [`Request::client`](super::Request::client). A pool needs none.
    pub senders: Vec<Sender>,
    pub phases: Vec<Phase>,
}

/// A phase starts when the last request of the one before has ended.
#[derive(Clone, Debug)]
pub struct Phase {
    /// `u64::MAX` leaves it to the horizon to end the phase.
    pub requests: u64,
    pub arrivals: Arrivals,
}

#[derive(Clone, Debug)]
pub enum Arrivals {
    /// The users of each sender, in the senders' order.
    Closed(Vec<Users>),
    /// The first sender's requests, with exponential gaps that are scaled to fill this time.
    Poisson(SimDuration),
    /// The same with equal gaps.
    Even(SimDuration),
    /// Whole sessions, which the phase counts in place of requests.
    Sessions(Pool),
}

/// Keeps some number of sessions alive, by starting the next when one ends.
#[derive(Clone, Debug)]
pub struct Pool {
    pub corpus: Arc<dyn Corpus>,
    pub lanes: u32,
}

/// The sessions that a pool runs.
pub trait Corpus: Debug + Send + Sync {
    /// What [`Session::open`](super::session::Session::open) gives for the session with the id
    /// `number`, its requests having ids from `first_id`. It depends on nothing else.
    fn session(&self, number: u64, first_id: u64) -> Request;
}

impl Script {
    /// The script of a spec whose clients are all closed loops, and otherwise `None`.
    pub(super) fn of(spec: &WorkloadSpec) -> Option<Script> {
        let users = spec.clients.iter().map(|client| match client.pace {
            Pace::Closed(users) => Some(users),
            Pace::Open(_) => None,
        });
        let arrivals = Arrivals::Closed(users.collect::<Option<_>>()?);
        Some(Script {
            seed: spec.seed,
            senders: spec.clients.iter().map(Sender::from).collect(),
            phases: vec![Phase { requests: spec.num_requests.unwrap_or(u64::MAX), arrivals }],
        })
    }

    /// The most requests that it can send, if that has a bound.
    pub(super) fn most_requests(&self) -> Option<u64> {
        let total = self.phases.iter().fold(0, |sum, phase| phase.requests.saturating_add(sum));
        (total < u64::MAX).then_some(total)
    }
}
