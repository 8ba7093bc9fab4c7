//! The columns of a TraceV2 CSV file.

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
