//! TraceV2, BLIS's own format: a YAML header and a CSV file.

mod columns;
mod fleet;
mod header;
mod reader;
mod replay;
mod writer;

pub use fleet::{RecordedFleet, RecordedRouter, RouterDelays};
pub use header::Header;
pub use reader::LineReader;
pub(super) use replay::read;
pub use writer::write_lines;

const SESSION_PREFIX: &str = "sess_";

/// How results and exported traces name a session.
pub fn session_name(number: u64) -> String {
    format!("{SESSION_PREFIX}{number}")
}

/// A name that [`session_name`] gave keeps its number, and so its router shard.
fn session_number(name: &str) -> u64 {
    let digits = name.strip_prefix(SESSION_PREFIX).filter(|it| *it == "0" || !it.starts_with('0'));
    digits
        .and_then(|it| it.parse().ok())
        .unwrap_or_else(|| fleetwarp_warp::digest::of(name.as_bytes()))
}
