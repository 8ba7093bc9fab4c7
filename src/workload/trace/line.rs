//! A request with its outcome, as a run exports it and as a line of TraceV2 holds it.

use fleetwarp_base::spill::Record;
use serde::{Deserialize, Serialize};

use crate::Segment;

/// Times are absolute microseconds, and 0 where there is none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Line {
    pub id: u64,
    /// Its labels, as a position in a list of clients.
    pub client: u32,
    pub session: String,
    pub round: u32,
    pub prefix_tokens: u32,
    /// After the prefix.
    pub input_tokens: u32,
    pub output_tokens: u32,
    pub server_input_tokens: u32,
    pub media_tokens: [u32; 3],
    pub reason_percent: u8,
    pub deadline_us: u64,
    pub arrival_us: u64,
    pub send_us: u64,
    pub first_chunk_us: u64,
    pub last_chunk_us: u64,
    pub status: Status,
    pub think_us: Option<u64>,
    pub reset_tokens: Option<u32>,
    /// The start of the input, where other requests share it.
    pub prompt_content: Vec<Segment>,
    pub reply_content: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    #[default]
    Ok,
    Timeout,
    Incomplete,
    Error,
}

impl Status {
    pub const ALL: [Status; 4] = [Status::Ok, Status::Timeout, Status::Incomplete, Status::Error];

    pub fn name(self) -> &'static str {
        match self {
            Status::Ok => "ok",
            Status::Timeout => "timeout",
            Status::Incomplete => "incomplete",
            Status::Error => "error",
        }
    }
}

impl Record for Line {
    fn heap_bytes(&self) -> usize {
        self.session.capacity() + self.prompt_content.capacity() * size_of::<Segment>()
    }
}
