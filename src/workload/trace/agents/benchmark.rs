//! The AgentX benchmark: lanes that each replay one recorded session after another, for a set time.
//!
//! A lane joins its first session part-way, so that the fleet starts in a steady state. Its cache
//! is first warmed with the prompts that the session had reached, each asking for one token.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;

use rand::RngExt;
use rand::seq::SliceRandom;
use sha2::{Digest, Sha256};

use super::conversation::Conversation;
use super::{Documents, Format};
use crate::base::InputError;
use crate::formats::agentic::{AgenticSpec, ContextLimit};
use crate::formats::workload::WARMUP_PHASE;
use crate::warp::{SimDuration, SimTime};
use crate::workload::random::{Purpose, stream};
use crate::workload::script::{Arrivals, Corpus, Opening, Phase, Pool, Script};
use crate::workload::session::Cutoff;
use crate::workload::trace::requests::{Maker, Sending};
use crate::workload::trace::row::{Entry, Follower, Row};
use crate::workload::trace::{Pace, Replay, Settings};
use crate::workload::{Client, Request, Workload};

/// The client of the requests that warm the cache.
const WARMING_CLIENT: u32 = 1;

/// The requests that warm the cache, with the lane of each group.
#[derive(Debug)]
struct Warmups(Vec<(u64, Entry)>, Maker);

#[derive(Debug)]
struct Lanes {
    /// What is left of each lane's first session.
    joined: Vec<Entry>,
    sessions: Vec<Entry>,
    /// How many sessions the warm-up numbered before these.
    warmups: u64,
    duration: SimDuration,
    grace: SimDuration,
    maker: Maker,
}

pub fn benchmark(spec: &AgenticSpec, settings: Settings) -> Result<Replay, InputError> {
    let seed = settings.seed.or(spec.seed).unwrap_or(settings.default_seed);
    let (mut corpus, warnings) = read_corpus(spec, settings.max_model_len)?;
    corpus.shuffle(&mut stream(seed, Purpose::CorpusOrder, 0));
    let closed_loop = |session: &Conversation| {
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
    let maker = Maker { pace: Pace::default(), think: None, seed };
    let (count, sessions) = (warmups.len() as u64, corpus.iter().map(closed_loop).collect());
    let (duration, grace) = (spec.duration, spec.grace);
    let lanes = Lanes { joined, sessions, warmups: count, duration, grace, maker };
    let phase = |corpus: Arc<dyn Corpus>, lanes, requests| Phase {
        requests,
        arrivals: Arrivals::Sessions(Pool { corpus, lanes }),
    };
    let phases = vec![
        phase(Arc::new(Warmups(warmups, maker)), count as u32, count),
        phase(Arc::new(lanes), spec.concurrency, u64::MAX),
    ];
    let warming = Client { phase: WARMUP_PHASE.to_owned(), ..Client::default() };
    let workload = Workload::scripted(Script { seed, senders: Vec::new(), phases });
    let clients = vec![Client::default(), warming];
    let benchmark = Some(AgenticSpec { seed: Some(seed), ..spec.clone() });
    let workload = Workload { clients, warnings, benchmark, ..workload };
    Ok(Replay { workload, seed, horizon: settings.horizon })
}

/// The sessions that fit the context, and the warnings.
fn read_corpus(
    spec: &AgenticSpec,
    max_model_len: u32,
) -> Result<(Vec<Conversation>, Vec<String>), InputError> {
    let documents = Documents::at(&spec.corpus)?;
    let origin = &documents.origin;
    if let Some(expected) = &spec.sha256 {
        let remedy = "give the right file, or its own sum with --corpus-sha256";
        let error = |problem| InputError::new(origin, "", problem, remedy);
        let found = sha256(&spec.corpus).map_err(|it| error(format!("cannot be summed: {it}")))?;
        if !found.eq_ignore_ascii_case(expected.trim()) {
            return Err(error(format!("has the SHA-256 sum {found}, and not {expected}")));
        }
    }
    let limit = match spec.max_context {
        ContextLimit::Tokens(tokens) => tokens,
        ContextLimit::MaxModelLen => max_model_len,
    };
    let (mut corpus, mut too_long) = (Vec::new(), 0);
    let mut warnings = documents.for_each_replayed(Format::Weka, false, |session| {
        match session.calls.iter().all(|it| it.row.prompt_tokens() + it.row.output_tokens <= limit)
        {
            true => corpus.push(session),
            false => too_long += 1,
        }
        Ok(())
    })?;
    let all = too_long + corpus.len();
    let left_out = format!("{too_long} of {all} sessions are left out, being over {limit} tokens");
    if corpus.is_empty() {
        let remedy = "raise --max-context-length or the engine's max_model_len";
        let none_fits = InputError::new(origin, "", left_out, remedy);
        return Err(if all > 0 { none_fits } else { documents.no_session(Format::Weka) });
    }
    warnings.extend((too_long > 0).then(|| format!("{origin}: {left_out}")));
    warnings.extend_from_slice(&spec.warnings);
    Ok((corpus, warnings))
}

fn sha256(path: &Path) -> io::Result<String> {
    let (mut file, mut sum) = (BufReader::new(File::open(path)?), Sha256::new());
    while let bytes @ [_, ..] = file.fill_buf()? {
        sum.update(bytes);
        let length = bytes.len();
        file.consume(length);
    }
    Ok(sum.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

/// Splits a session at `ratio` of its length, into what warms the cache and what is left. Each
/// agent that is still to make a call warms it with its latest prompt.
fn join(session: &Conversation, ratio: f64) -> (Option<Entry>, Conversation) {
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
    (warmup, Conversation { name, calls: rest.to_vec(), parents })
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
            .then(|| self.maker.make(entry, sending(number, opening, cutoff)))
    }
}
