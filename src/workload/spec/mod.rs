//! Synthetic traffic, described: who sends requests, how often, and of what lengths.

mod client;
mod curve;
mod gaps;
mod lengths;
mod targets;
mod timeout;

pub use client::{
    Client, ClientSpec, Count, Flow, MAX_USERS, Prefix, Quota, Rounds, Timing, Users,
};
pub use curve::RateCurve;
pub use gaps::Gaps;
pub use lengths::{Lengths, MAX_TOKENS, Medium, TokenDistribution, TokenShape};
pub use targets::{Target, Targets};

use fleetwarp_base::InputError;
use fleetwarp_base::bounded::within;
use fleetwarp_warp::{SimDuration, SimTime};

/// The phase whose requests are left out of the measured window.
pub const WARMUP_PHASE: &str = "warmup";
/// The remedy where a setting cannot replace a spec's load.
pub const SCALE_IT: &str = "multiply its load with ‹rate_scale›, or edit it";

/// A validated description of synthetic traffic.
#[derive(Clone, Debug, PartialEq)]
pub struct WorkloadSpec {
    /// The file or setting that messages name.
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

/// The clients that name a phase send in it, each as a steady flow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PhaseSpec {
    pub name: String,
    pub requests: u64,
    /// Keeps this many requests in flight. The clients' rates are then only their shares.
    pub concurrency: Option<u32>,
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
        self.clients.iter_mut().for_each(|client| client.timing.scale(factor));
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
            return Err(InputError::new("‹rate_scale›", "", problem, "lower it"));
        }
        Ok(())
    }

    /// A think time of 0 keeps the spec's.
    pub fn set_users(&mut self, typed: Users) -> Result<(), InputError> {
        within("‹concurrency›", "", typed.count.into(), 1.0..=MAX_USERS.into())?;
        let [ClientSpec { timing: Timing::Closed(users), .. }] = &mut self.clients[..] else {
            return Err(self.refusal("‹concurrency›", "is not one closed-loop client", SCALE_IT));
        };
        users.count = typed.count;
        if typed.think_time > SimDuration::ZERO {
            users.think_time = typed.think_time;
        }
        Ok(())
    }

    /// Whether its load never changes.
    pub fn is_steady(&self) -> bool {
        let steady = |client: &ClientSpec| {
            matches!(
                client.timing,
                Timing::Flow(Flow { windows: None, curve: None, .. }) | Timing::Closed(_)
            )
        };
        self.phases.is_empty() && self.clients.iter().all(steady)
    }

    pub fn ends(&self) -> bool {
        self.num_requests.is_some()
            || self.horizon.is_some()
            || !self.phases.is_empty()
            || self.clients.iter().all(|client| client.timing.ends())
    }

    /// The error for a setting that cannot be applied to it.
    pub fn refusal(&self, setting: &str, cause: &str, remedy: &str) -> InputError {
        let problem = format!("has no one meaning for {}, which {cause}", self.origin);
        InputError::new(setting, "", problem, remedy)
    }
}
