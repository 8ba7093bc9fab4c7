//! One row of a trace, whatever its format.

use crate::spill::Record;

/// Rows sort by time, and equal times keep the file's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    /// Since the Unix epoch.
    pub time_us: i64,
    pub line: u64,
    pub input_tokens: u32,
    pub output_tokens: u32,
}

impl Record for Row {
    const BYTES: usize = 24;

    fn encode(&self, bytes: &mut [u8]) {
        bytes[..8].copy_from_slice(&self.time_us.to_le_bytes());
        bytes[8..16].copy_from_slice(&self.line.to_le_bytes());
        bytes[16..20].copy_from_slice(&self.input_tokens.to_le_bytes());
        bytes[20..].copy_from_slice(&self.output_tokens.to_le_bytes());
    }

    fn decode(bytes: &[u8]) -> Row {
        Row {
            time_us: i64::from_le_bytes(field(bytes, 0)),
            line: u64::from_le_bytes(field(bytes, 8)),
            input_tokens: u32::from_le_bytes(field(bytes, 16)),
            output_tokens: u32::from_le_bytes(field(bytes, 20)),
        }
    }
}

fn field<const N: usize>(bytes: &[u8], start: usize) -> [u8; N] {
    *bytes[start..].first_chunk().expect("the sorter passes whole records")
}
