//! Scorers and filters that match a request to the endpoints that suit it.

pub mod context_length;
pub mod header_label;
pub mod lora;
pub mod session;
pub mod topology;
