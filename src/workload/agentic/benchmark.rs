//! The AgentX benchmark: lanes that each replay one recorded session after another, for a set time.
//!
//! A lane joins its first session part-way, so that the fleet starts in a steady state. Its cache
//! is first warmed with the prompts that the session had reached, each asking for one token.

use fleetwarp_warp::{SimDuration, SimTime};
use rand::RngExt;
use rand::seq::SliceRandom;

use super::{AgentSession, AgenticSpec};
use crate::random::{Purpose, stream};
use crate::script::{Corpus, Opening, Phase};
use crate::session::Cutoff;
use crate::spec::WARMUP_PHASE;
use crate::trace::{Entry, Follower, RequestFactory, Row, Sending, TraceScale};
use crate::{Client, Request, Workload};

/// The client of the requests that warm the cache.
const WARMING_CLIENT: u32 = 1;

/// The requests that warm the cache, with the lane of each group.
#[derive(Debug)]
struct Warmups(Vec<(u64, Entry)>, RequestFactory);

#[derive(Debug)]
struct Lanes {
    /// What is left of each lane's first session.
    joined: Vec<Entry>,
    sessions: Vec<Entry>,
    /// How many sessions the warm-up numbered before these.
    warmups: u64,
    duration: SimDuration,
    grace: SimDuration,
    factory: RequestFactory,
}

pub fn workload(spec: &AgenticSpec, mut corpus: Vec<&AgentSession>, seed: u64) -> Workload {
    corpus.shuffle(&mut stream(seed, Purpose::CorpusOrder, 0));
    let closed_loop = |session: &AgentSession| {
        let mut entry = session.closed_loop();
        if let Some(cap) = spec.idle_cap.filter(|_| spec.concurrency == 1) {
            entry.followers.iter_mut().for_each(|it| it.think_us = it.think_us.min(cap.micros()));
        }
        entry
    };
    let (mut warmups, mut joined) = (Vec::new(), Vec::new());
    for (lane, session) in (0..spec.concurrency.into()).zip(corpus.iter().cycle()) {
        let [least, most] = spec.start_ratios;
        let ratio = stream(seed, Purpose::JoiningTime, lane).random_range(least..=most);
        let (warmup, rest) = join(session, ratio);
        warmups.extend(warmup.map(|entry| (lane, entry)));
        joined.push(closed_loop(&rest));
    }
    let factory = RequestFactory { scale: TraceScale::default(), think: None, seed };
    let (count, sessions) = (warmups.len() as u64, corpus.into_iter().map(closed_loop).collect());
    let (duration, grace) = (spec.duration, spec.grace);
    let lanes = Lanes { joined, sessions, warmups: count, duration, grace, factory };
    let phases = vec![
        Phase::of_sessions(Warmups(warmups, factory), count as u32, count),
        Phase::of_sessions(lanes, spec.concurrency, u64::MAX),
    ];
    let warming = Client { phase: WARMUP_PHASE.to_owned(), ..Client::default() };
    Workload::of_sessions(phases, vec![Client::default(), warming])
}

/// Splits a session at `ratio` of its length, into what warms the cache and what is left. Each
/// agent that is still to make a call warms it with its latest prompt.
fn join(session: &AgentSession, ratio: f64) -> (Option<Entry>, AgentSession) {
    let calls = &session.calls;
    let (first_us, last_us) = (calls[0].row.time_us, calls[calls.len() - 1].row.time_us);
    let instant_us = (first_us + (ratio * (last_us - first_us) as f64) as i64).min(last_us);
    let (past, rest) = calls.split_at(calls.partition_point(|call| call.row.time_us < instant_us));
    let active = (0..session.parents.len()).filter(|&it| rest.iter().any(|call| call.agent == it));
    let latest = active.filter_map(|agent| past.iter().rfind(|call| call.agent == agent));
    let mut rows =
        latest.map(|it| Row { output_tokens: 1, client: WARMING_CLIENT, ..it.row.clone() });
    let at_once = |row| Follower { row, after: Vec::new(), think_us: 0 };
    let warmup = rows.next().map(|first| Entry { first, followers: rows.map(at_once).collect() });
    let (name, parents) = (session.name.clone(), session.parents.clone());
    (warmup, AgentSession { name, calls: rest.to_vec(), parents })
}

/// Each session has content of its own, which its warm-up shares.
fn sending(session: u64, opening: Opening, cutoff: Cutoff) -> Sending {
    let (arrival, first_id) = (opening.now, Some(opening.first_id));
    Sending { arrival, copy: session + 1, first_id, session: Some(session), cutoff }
}

impl Corpus for Warmups {
    fn session(&self, opening: Opening) -> Option<Request> {
        let (lane, entry) = &self.0[opening.number as usize];
        Some(self.1.make(entry, sending(*lane, opening, Cutoff::NONE)))
    }

    fn requests_in_phase(&self, name: &str) -> u64 {
        self.0.iter().filter(|_| name == WARMUP_PHASE).map(|(_, entry)| entry.requests()).sum()
    }
}

impl Corpus for Lanes {
    fn session(&self, opening: Opening) -> Option<Request> {
        let number = opening.number - self.warmups;
        let whole = &self.sessions[number as usize % self.sessions.len()];
        let entry = self.joined.get(number as usize).unwrap_or(whole);
        let sending_ends: SimTime = opening.phase_start + self.duration;
        let cutoff = Cutoff { sending_ends, deadline: sending_ends + self.grace };
        (opening.now < sending_ends)
            .then(|| self.factory.make(entry, sending(number, opening, cutoff)))
    }
}
