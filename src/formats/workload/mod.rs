//! The workload spec: who sends requests, how often, and of what lengths.
//!
//! A file becomes a [`Document`], in which only clients and cohorts are left, and that becomes a
//! [`WorkloadSpec`], in which only clients are.

mod arrival;
mod client;
mod cohort;
mod compose;
mod curve;
mod document;
mod entry;
mod file;
mod flags;
mod inference_perf;
mod length_flags;
mod lengths;
mod overrides;
mod pace;
mod phase;
mod place;
pub(super) mod scalar;
mod servegen;
mod targets;
#[cfg(test)]
mod tests;
mod timeout;
mod tokens;
mod window;

pub use arrival::Gaps;
pub use client::{Client, ClientSpec, Count, Flow, MAX_USERS, Pace, Prefix, Quota, Rounds, Users};
pub use curve::RateCurve;
pub use document::Document;
pub use flags::{FlagWorkload, Spacing};
pub use length_flags::LengthFlags;
pub use lengths::Lengths;
pub use phase::{PhaseSpec, WARMUP_PHASE};
pub use servegen::{Period, ServeGen};
pub use targets::{Target, Targets};
pub use tokens::{MAX_TOKENS, TokenDistribution, TokenShape};

use crate::base::InputError;
use crate::warp::{SimDuration, SimTime};

/// A validated description of synthetic traffic.
#[derive(Clone, Debug, PartialEq)]
pub struct WorkloadSpec {
    /// The file or flag that messages name.
    pub origin: String,
    pub seed: u64,
    /// The most requests to send, every round of a session counted.
    pub num_requests: Option<u64>,
    /// No request arrives at or after it.
    pub horizon: Option<SimTime>,
    /// The rate that its clients divide among them, if none has a rate or a count of its own.
    pub aggregate_rate: Option<f64>,
    /// Never empty. If any is a closed loop, none has rounds.
    pub clients: Vec<ClientSpec>,
    /// If there are any, every client names one.
    pub phases: Vec<PhaseSpec>,
    pub targets: Targets,
    pub warnings: Vec<String>,
}

impl WorkloadSpec {
    /// Replaces every client's timeout. With `None`, clients wait for ever.
    pub fn set_timeout(&mut self, timeout: Option<SimDuration>) {
        for client in &mut self.clients {
            client.timeout = timeout;
        }
    }

    /// Multiplies every rate, every window's count and every closed loop's users by `factor`.
    pub fn scale_rate(&mut self, factor: f64) -> Result<(), InputError> {
        self.clients.iter_mut().for_each(|client| client.pace.scale(factor));
        // Under the same cap, more traffic would end sooner, perhaps before its peak.
        if !self.is_steady() {
            let scaled = |cap: u64| ((cap as f64 * factor).round() as u64).max(cap.min(1));
            self.num_requests = self.num_requests.map(scaled);
        }
        for limit in self.phases.iter_mut().filter_map(|phase| phase.concurrency.as_mut()) {
            *limit = client::scaled_users(*limit, factor);
        }
        let users = self.clients.iter().filter_map(ClientSpec::users).map(|it| u64::from(it.count));
        let lanes = self.phases.iter().filter_map(|phase| phase.concurrency).max().unwrap_or(0);
        if users.sum::<u64>().max(lanes.into()) > MAX_USERS.into() {
            let problem = format!("makes over {MAX_USERS} users");
            return Err(InputError::new("--rate-scale", "", problem, "lower it"));
        }
        Ok(())
    }

    /// Whether its load never changes.
    pub fn is_steady(&self) -> bool {
        let steady = |client: &ClientSpec| {
            matches!(
                client.pace,
                Pace::Flow(Flow { windows: None, curve: None, .. }) | Pace::Closed(_)
            )
        };
        self.phases.is_empty() && self.clients.iter().all(steady)
    }

    pub fn ends(&self) -> bool {
        self.num_requests.is_some()
            || self.horizon.is_some()
            || !self.phases.is_empty()
            || self.clients.iter().all(|client| client.pace.ends())
    }
}
