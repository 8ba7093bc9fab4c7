//! A request, and its prompt as runs of content.

use smallvec::SmallVec;

use crate::spec::workload::Prefix;
use crate::warp::SimTime;

/// Names an endless sequence of tokens. Token `i` of it equals no token of any other content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ContentId(pub u64);

/// The first `tokens` tokens of some content. Never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Segment {
    pub content: ContentId,
    pub tokens: u32,
}

/// A prompt: segments that other requests may share, then tokens that no other request has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Prompt {
    pub named: SmallVec<[Segment; 1]>,
    pub anonymous_tokens: u32,
}

impl Prompt {
    /// A group's prefix, if there is one, then tokens of the request's own.
    #[inline]
    pub fn after(prefix: Option<Prefix>, anonymous_tokens: u32) -> Prompt {
        match prefix {
            Some(Prefix { group, tokens }) => {
                let named = [Segment { content: ContentId(group.into()), tokens }].into();
                Prompt { named, anonymous_tokens }
            }
            None => Prompt { anonymous_tokens: anonymous_tokens.max(1), ..Prompt::default() },
        }
    }

    pub fn named_tokens(&self) -> u32 {
        self.named.iter().map(|segment| segment.tokens).sum()
    }

    pub fn tokens(&self) -> u32 {
        self.named_tokens() + self.anonymous_tokens
    }
}

/// One request, as a client sends it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    /// Counts from 0 in arrival order over the whole workload.
    pub id: u64,
    pub arrival: SimTime,
    /// When the client gives up, or `SimTime::NEVER`.
    pub deadline: SimTime,
    /// Index of the sender among the workload's clients.
    pub client: u32,
    /// At least one token.
    pub prompt: Prompt,
    /// The length of the reply, at least 1. It is also the limit that the client declares.
    pub output_tokens: u32,
}
