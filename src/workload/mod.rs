//! Traffic: requests, streamed in arrival order from a spec or a trace.

mod request;

pub use request::{ContentId, Prompt, Request, Segment};
