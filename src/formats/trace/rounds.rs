//! The rounds of sessions that a table lists among other rows.

use std::io;

use fleetwarp_base::InputError;
use fleetwarp_base::spill::{Record, Sorter, ordered_by};
use fleetwarp_warp::digest;
use fleetwarp_workload::spec::MAX_TOKENS;
use fleetwarp_workload::trace::{Entry, Follower, Row, quote_history};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// A reply is linked to a parent that is at least this many requests before it.
const LINKED_CHATS: usize = 200_000;

/// A row that belongs to a session.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Round {
    pub session: u64,
    /// Where the trace does not number them, rounds go by time.
    pub index: Option<u32>,
    pub row: Row,
    pub think_us: Option<u64>,
    /// In a trace of differences, the whole prompt of a round whose context starts afresh.
    pub reset_tokens: Option<u32>,
}

/// A row that names the request before it, and not its session.
#[derive(Serialize, Deserialize)]
pub struct Chat {
    pub id: u64,
    pub parent: Option<u64>,
    pub row: Row,
}

impl Record for Round {
    fn heap_bytes(&self) -> usize {
        self.row.heap_bytes()
    }
}

impl Record for Chat {
    fn heap_bytes(&self) -> usize {
        self.row.heap_bytes()
    }
}

ordered_by!(Round, |round| (round.session, round.index, round.row.time_us, round.row.place));
ordered_by!(Chat, |chat| (chat.row.time_us, chat.row.place));

/// Puts each chat in its parent's session. One whose parent is unknown starts a session.
pub fn link(chats: Sorter<Chat>, rounds: &mut Sorter<Round>) -> io::Result<()> {
    let (mut recent, mut older) = (FxHashMap::default(), FxHashMap::default());
    for (number, chat) in (0..).zip(chats.finish()?) {
        let Chat { id, parent, row } = chat?;
        let known = |parent| recent.get(&parent).or(older.get(&parent)).copied();
        let session = parent.and_then(known).unwrap_or(number);
        if recent.len() == LINKED_CHATS {
            older = std::mem::take(&mut recent);
        }
        recent.insert(id, session);
        rounds.push(Round { session, row, ..Round::default() })?;
    }
    Ok(())
}

/// Turns rounds that hold only their new tokens into whole prompts that quote the rounds before.
pub fn accumulate(rounds: &mut [Round], origin: &str) -> Result<(), InputError> {
    for stretch in rounds.chunk_by_mut(|_, next| next.reset_tokens.is_none()) {
        let first = &mut stretch[0];
        let (prefix, prefix_tokens) = (first.row.shared.clone(), first.row.shared_tokens());
        if let Some(whole) = first.reset_tokens {
            first.row.own_tokens = whole.saturating_sub(prefix_tokens);
        }
        let mut history = 0;
        for Round { row, .. } in stretch.iter_mut() {
            history += u64::from(row.own_tokens);
            if history + u64::from(prefix_tokens) > MAX_TOKENS.into() {
                let problem = format!("the session's context grows past {MAX_TOKENS} tokens");
                let remedy = "check that its rows hold only each round's new tokens";
                return Err(InputError::new(
                    origin,
                    format!("line {}", row.place),
                    problem,
                    remedy,
                ));
            }
            (row.shared, row.own_tokens) = (prefix.clone(), history as u32);
            history += u64::from(row.output_tokens);
        }
        let content = digest::of((stretch[0].session, stretch[0].index));
        quote_history(stretch.iter_mut().map(|round| &mut round.row).collect(), content);
    }
    Ok(())
}

/// A session whose every round waits for the one before. Without a recorded pause it waits for as
/// long as their arrivals were apart, as in BLIS.
pub fn chain(rounds: Vec<Round>, origin: &str) -> Result<Entry, InputError> {
    let misplaced = |(index, round): &(u32, &Round)| round.index.is_some_and(|it| it != *index);
    if let Some((index, round)) = (0..).zip(&rounds).find(misplaced) {
        let problem = format!("round_index should be {index}, as a session's run 0, 1, 2");
        let remedy = "correct it, or replay with ‹session_mode› fixed";
        return Err(InputError::new(origin, format!("line {}", round.row.place), problem, remedy));
    }
    let mut rounds = rounds.into_iter();
    let first = rounds.next().expect("a session has a round").row;
    let mut previous_us = first.time_us;
    let follower = |(before, Round { row, think_us, .. })| {
        let gap_us = row.time_us - std::mem::replace(&mut previous_us, row.time_us);
        Follower { row, after: vec![before], think_us: think_us.unwrap_or(gap_us.max(0) as u64) }
    };
    Ok(Entry { first, followers: (0..).zip(rounds).map(follower).collect() })
}
