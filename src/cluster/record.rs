//! What the processes leave for the results.

use serde::{Deserialize, Serialize};

use crate::warp::{SimDuration, SimTime};
use crate::workload::Turn;

#[derive(Clone, Copy, Debug, Hash)]
pub enum Record {
    /// From a shard, once for each request that ends.
    Request(RequestRecord),
    /// From an instance, as are the rest: `count` requests waited `gap` for their next token.
    TokenGaps {
        instance: u32,
        gap: SimDuration,
        count: u32,
    },
    CacheLookup {
        instance: u32,
        hit_tokens: u32,
        tokens: u32,
    },
    Preemption {
        instance: u32,
    },
    Handover {
        instance: u32,
        record: HandoverRecord,
    },
}

impl Record {
    /// The instance that it counts for.
    #[inline]
    pub fn instance(&self) -> u32 {
        match *self {
            Record::Request(RequestRecord { instance, .. })
            | Record::TokenGaps { instance, .. }
            | Record::CacheLookup { instance, .. }
            | Record::Preemption { instance }
            | Record::Handover { instance, .. } => instance,
        }
    }
}

/// One stage of a disaggregated request.
#[derive(Clone, Copy, Debug, Hash)]
pub enum HandoverRecord {
    Prefill {
        end: SimTime,
        tokens: u32,
    },
    /// `wait` runs from the prefill's end to the transfer's start.
    Transfer {
        wait: SimDuration,
        time: SimDuration,
        tokens: u32,
    },
    FirstToken {
        ttft: SimDuration,
    },
    Decoded {
        end: SimTime,
    },
}

/// A request as its router saw it. Times that it never reached are `NEVER`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RequestRecord {
    pub id: u64,
    pub arrival: SimTime,
    /// When it first entered a batch. The router learns this with the first token.
    pub scheduled: SimTime,
    pub first_token: SimTime,
    /// While the request is open, its deadline.
    pub end: SimTime,
    /// The sum of its token gaps, if it completed.
    pub decode: SimDuration,
    pub turn: Option<Turn>,
    pub instance: u32,
    pub client: u32,
    pub prompt_tokens: u32,
    pub planned_tokens: u32,
    pub output_tokens: u32,
    pub outcome: Outcome,
}

/// Every request has exactly one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Outcome {
    Completed,
    /// Completed, but cut short by the model's context.
    LengthCapped,
    StillQueued,
    StillRunning,
    DroppedUnservable,
    TimedOut,
}

impl Outcome {
    /// In the order of their discriminants.
    pub const ALL: [Outcome; 6] = [
        Outcome::Completed,
        Outcome::LengthCapped,
        Outcome::StillQueued,
        Outcome::StillRunning,
        Outcome::DroppedUnservable,
        Outcome::TimedOut,
    ];

    pub fn is_completed(self) -> bool {
        matches!(self, Outcome::Completed | Outcome::LengthCapped)
    }
}

impl RequestRecord {
    pub fn scheduling_delay(&self) -> Option<SimDuration> {
        (self.scheduled != SimTime::NEVER).then(|| self.scheduled - self.arrival)
    }

    pub fn ttft(&self) -> Option<SimDuration> {
        (self.first_token != SimTime::NEVER).then(|| self.first_token - self.arrival)
    }

    pub fn end_to_end(&self) -> Option<SimDuration> {
        self.outcome.is_completed().then(|| self.end - self.arrival)
    }
}
