//! One line of a TraceV2 CSV file.

use serde::{Deserialize, Serialize};

use crate::base::spill::Record;
use crate::workload::trace::Run;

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
    pub prompt_content: Vec<Run>,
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
    pub(super) const ALL: [Status; 4] =
        [Status::Ok, Status::Timeout, Status::Incomplete, Status::Error];

    pub(super) fn name(self) -> &'static str {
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
        self.session.capacity() + self.prompt_content.capacity() * size_of::<Run>()
    }
}

/// Declares [`Column`] in the order of a file, with each one's name.
macro_rules! columns {
    ($($column:ident $name:literal),*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(super) enum Column { $($column),* }

        pub(super) const COLUMNS: &[(Column, &str)] = &[$((Column::$column, $name)),*];
    };
}

columns! {
    Id "request_id", Client "client_id", Tenant "tenant_id", Class "slo_class",
    Priority "vllm_priority", Session "session_id", Round "round_index", Group "prefix_group",
    Prefix "prefix_length", Streaming "streaming", Input "input_tokens", Output "output_tokens",
    Text "text_tokens", Image "image_tokens", Audio "audio_tokens", Video "video_tokens",
    Reason "reason_ratio", Model "model", Deadline "deadline_us", Target "slo_target_us",
    ServerInput "server_input_tokens", Arrival "arrival_time_us", Send "send_time_us",
    FirstChunk "first_chunk_time_us", LastChunk "last_chunk_time_us", Chunks "num_chunks",
    Status "status", ErrorMessage "error_message", FinishReason "finish_reason",
    ServerId "x_request_id", Adapter "adapter", Think "think_time_us", Reset "input_tokens_reset",
    PromptContent "prompt_content", ReplyContent "reply_content"
}

impl Column {
    /// Whether it is written only if some line has a value for it.
    pub(super) fn is_optional(self) -> bool {
        matches!(self, Column::Priority | Column::Target) || self as u8 >= Column::ServerId as u8
    }
}
