//! A trace's requests, whatever its format.

use fleetwarp_base::spill::Record;
use fleetwarp_warp::digest;
use serde::{Deserialize, Serialize};

use crate::Segment;

/// The most block hashes of one request: those of the longest context, in blocks of 16 tokens.
pub const MAX_HASH_IDS: usize = 1 << 22;

/// One recorded request.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Row {
    /// Since the Unix epoch, or whatever the trace counts from.
    pub time_us: i64,
    /// Orders the rows of one time as the file does. In a table it is the line.
    pub place: u64,
    /// Given where the trace numbers its requests.
    pub id: Option<u64>,
    pub client: u32,
    /// The start of the prompt, which other requests may share.
    pub shared: Vec<Segment>,
    pub own_tokens: u32,
    /// Those of its own tokens that a log says were read from a cache.
    pub cached_tokens: u32,
    pub output_tokens: u32,
    /// The content of the reply, if a later prompt quotes it.
    pub reply: Option<u64>,
    pub timeout_us: Option<u64>,
    /// Its session and its round.
    pub turn: Option<(u64, u32)>,
    pub media_tokens: [u32; 3],
    pub reason_percent: u8,
}

/// A request of a closed loop, which waits for some of its session's earlier ones.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Follower {
    pub row: Row,
    /// Their rounds. With none, it waits for the session's start.
    pub after: Vec<u32>,
    pub think_us: u64,
}

/// What arrives by the clock: a request, and in a closed loop the rest of its session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub first: Row,
    pub followers: Vec<Follower>,
}

impl Row {
    pub fn shared_tokens(&self) -> u32 {
        self.shared.iter().map(|segment| segment.tokens).sum()
    }

    pub fn prompt_tokens(&self) -> u32 {
        self.shared_tokens() + self.own_tokens
    }

    /// Names as much of a prompt that is still all its own as `ids` covers.
    ///
    /// Traces number blocks as they first see them, so a prompt is a few runs of consecutive ids,
    /// and a run is named after its first. Two prompts then have the same runs for exactly as long
    /// as they have the same ids, and no table of the ids seen is needed.
    pub fn share_blocks(&mut self, ids: &[u64], block_tokens: u32, scope: u64) {
        for run in ids.chunk_by(|id, next| id.wrapping_add(1) == *next) {
            let tokens = (run.len() as u64 * u64::from(block_tokens)).min(self.own_tokens.into());
            if tokens > 0 {
                let (content, tokens) = (digest::of((scope, run[0])), tokens as u32);
                self.shared.push(Segment::new(content, tokens));
                self.own_tokens -= tokens;
            }
        }
    }

    /// Whether `blocks` ids can stand for the prompt, with or without its last, partial block.
    pub fn fits_blocks(&self, blocks: usize, block_tokens: u32) -> bool {
        let tokens = self.prompt_tokens();
        let fitting = tokens / block_tokens..=tokens.div_ceil(block_tokens);
        blocks == 0 || u32::try_from(blocks).is_ok_and(|blocks| fitting.contains(&blocks))
    }

    pub fn heap_bytes(&self) -> usize {
        self.shared.capacity() * size_of::<Segment>()
    }
}

/// Names the prompts and replies of `rows`, of which each starts with all of the one before.
pub fn quote_history(rows: Vec<&mut Row>, content: u64) {
    if rows.len() == 1 {
        return;
    }
    for row in rows {
        let tokens = std::mem::take(&mut row.own_tokens);
        row.shared.extend((tokens > 0).then_some(Segment::new(content, tokens)));
        row.reply = Some(content);
    }
}

impl Entry {
    pub fn requests(&self) -> u64 {
        1 + self.followers.len() as u64
    }
}

impl From<Row> for Entry {
    fn from(first: Row) -> Entry {
        Entry { first, followers: Vec::new() }
    }
}

impl Record for Entry {
    fn heap_bytes(&self) -> usize {
        let follower = |follower: &Follower| size_of::<Follower>() + follower.row.heap_bytes();
        self.first.heap_bytes() + self.followers.iter().map(follower).sum::<usize>()
    }
}

fleetwarp_base::spill::ordered_by!(Entry, |entry| (entry.first.time_us, entry.first.place));
