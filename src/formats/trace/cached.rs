//! Gives the cached tokens of a usage log an earlier request to share them with.
//!
//! Such a log says how much of a prompt was cached, and not whose tokens those were. One prefix for
//! all would hit every time, but would fit every conversation in the memory of one. So each prompt is
//! continued at most once, and whether it is still in the cache is the simulated fleet's affair.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use fleetwarp_base::spill::{Sorter, Tape};
use fleetwarp_warp::digest;
use fleetwarp_workload::Segment;
use fleetwarp_workload::trace::{Entry, Row};

/// Providers cache whole blocks, so a hit ends up to this far before the earlier request did.
const BLOCK_TOKENS: u32 = 128;
/// A request can be continued for at least this long, and at most twice that.
const KEPT_US: i64 = 3_600_000_000;
/// These bound the work for a row. A conversation of more turns is prefilled anew.
const MOST_CANDIDATES: usize = 256;
const MOST_SEGMENTS: usize = 256;

/// The tokens that a log states as cached, and those of them that an earlier request has.
#[derive(Clone, Copy, Default)]
pub struct CachedTokens {
    pub stated: u64,
    pub shared: u64,
}

/// A request's prompt and reply.
#[derive(Clone)]
struct Earlier {
    time_us: i64,
    segments: Rc<[Segment]>,
    /// Where its prompt and its reply end.
    ends: [u32; 2],
}

#[derive(Default)]
struct Linker {
    by_session: BTreeMap<u64, Earlier>,
    /// By client and the length of the prompt, or of the prompt and the reply, the latest first.
    by_length: BTreeMap<(u32, u32, Reverse<u64>), Earlier>,
    /// By client and cached tokens.
    by_cached: BTreeMap<(u32, u32), Earlier>,
    rows: u64,
    swept_us: Option<i64>,
    tokens: CachedTokens,
}

/// The same entries, with their prompts named.
pub fn share(tape: &Tape<Entry>) -> io::Result<(Tape<Entry>, CachedTokens)> {
    let (mut linker, mut entries) = (Linker::default(), Sorter::new());
    for entry in tape.read() {
        let mut entry = entry?;
        linker.forget_old(entry.first.time_us);
        linker.link(&mut entry.first);
        entry.followers.iter_mut().for_each(|follower| linker.link(&mut follower.row));
        entries.push(entry)?;
    }
    Ok((entries.into_tape()?, linker.tokens))
}

impl Linker {
    fn link(&mut self, row: &mut Row) {
        let (prompt, cached) = (row.prompt_tokens(), row.cached_tokens.min(row.own_tokens));
        self.rows += 1;
        if prompt == 0 {
            return;
        }
        let earlier = (cached > 0).then(|| self.source(row, cached)).flatten();
        let shared = earlier.map(|earlier| first_tokens(&earlier.segments, cached));
        row.shared = shared.filter(|segments| segments.len() < MOST_SEGMENTS).unwrap_or_default();
        self.tokens.stated += u64::from(cached);
        self.tokens.shared += u64::from(row.shared_tokens());

        let (content, tokens) = (digest::of(("cached", self.rows)), prompt - row.shared_tokens());
        let with_reply = Segment::new(content, tokens + row.output_tokens);
        let segments = row.shared.iter().copied().chain([with_reply]).collect();
        row.shared.extend((tokens > 0).then_some(Segment::new(content, tokens)));
        (row.own_tokens, row.reply) = (0, Some(content));
        let ends = [prompt, prompt + row.output_tokens];
        self.remember(row, cached, Earlier { time_us: row.time_us, segments, ends });
    }

    /// Its session's last request, or else the latest that ended where its cached tokens do, or else
    /// one with as many cached tokens, which are then a prefix that many have.
    fn source(&mut self, row: &Row, cached: u32) -> Option<Earlier> {
        let in_session = row.turn.and_then(|(session, _)| self.by_session.remove(&session));
        let [from, to] =
            [cached, cached + BLOCK_TOKENS].map(|it| (row.client, it, Reverse(u64::MAX)));
        let continued = || {
            let near = self.by_length.range(from..to).take(MOST_CANDIDATES);
            let latest = near.map(|(key, _)| *key).min_by_key(|key| key.2)?;
            let earlier = self.by_length.remove(&latest)?;
            for end in earlier.ends {
                self.by_length.remove(&(row.client, end, latest.2));
            }
            Some(earlier)
        };
        in_session.or_else(continued).or_else(|| self.by_cached.get(&(row.client, cached)).cloned())
    }

    fn remember(&mut self, row: &Row, cached: u32, earlier: Earlier) {
        if let Some((session, _)) = row.turn {
            self.by_session.insert(session, earlier.clone());
        } else {
            for length in earlier.ends {
                self.by_length.insert((row.client, length, Reverse(self.rows)), earlier.clone());
            }
        }
        self.by_cached.insert((row.client, cached), earlier);
    }

    fn forget_old(&mut self, now_us: i64) {
        let oldest_us = now_us.saturating_sub(KEPT_US);
        if *self.swept_us.get_or_insert(now_us) < oldest_us {
            self.by_session.retain(|_, it| it.time_us >= oldest_us);
            self.by_length.retain(|_, it| it.time_us >= oldest_us);
            self.by_cached.retain(|_, it| it.time_us >= oldest_us);
            self.swept_us = Some(now_us);
        }
    }
}

pub fn first_tokens(segments: &[Segment], mut left: u32) -> Vec<Segment> {
    let cut = |segment: &Segment| {
        let tokens = segment.tokens.min(left);
        left -= tokens;
        (tokens > 0).then_some(Segment { tokens, ..*segment })
    };
    segments.iter().map_while(cut).collect()
}
