//! One row of a trace, whatever its format.

use crate::spill::Record;

/// Rows sort by time, and equal times keep the file's order.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub struct Row {
    /// Since the Unix epoch.
    pub time_us: i64,
    pub line: u64,
    pub input_tokens: u32,
    pub output_tokens: u32,
}

impl Record for Row {}
