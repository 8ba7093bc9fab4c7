//! Profile handlers, and the deciders that they ask.

pub mod deciders;
pub mod disaggregation;
pub mod header;
pub mod prefill_decode;
pub mod single;
