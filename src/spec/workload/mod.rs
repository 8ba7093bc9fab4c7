//! The workload spec: who sends requests, how often, and of what lengths.

mod arrival;
mod client;
mod file;
mod flags;
mod place;
mod scalar;
#[cfg(test)]
mod tests;
mod tokens;

pub use arrival::Gaps;
pub use client::{Client, ClientSpec, MAX_USERS, Pace, Prefix, Users};
pub use flags::{FlagWorkload, TokenFlags};
pub use tokens::{MAX_TOKENS, TokenDistribution, TokenShape};

use crate::warp::{SimDuration, SimTime};

/// A validated description of synthetic traffic.
#[derive(Clone, Debug, PartialEq)]
pub struct WorkloadSpec {
    /// The file or flag that messages name.
    pub origin: String,
    pub seed: u64,
    /// The most requests to send.
    pub num_requests: Option<u64>,
    /// No request arrives at or after it.
    pub horizon: Option<SimTime>,
    /// Never empty, and either all open loops or all closed ones.
    pub clients: Vec<ClientSpec>,
    pub warnings: Vec<String>,
}

impl WorkloadSpec {
    /// Replaces every client's timeout. With `None`, clients wait for ever.
    pub fn set_timeout(&mut self, timeout: Option<SimDuration>) {
        for client in &mut self.clients {
            client.timeout = timeout;
        }
    }
}
