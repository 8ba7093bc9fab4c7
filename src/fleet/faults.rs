//! What fails and when, and how routers and clients respond.

use fleetwarp_warp::{SimDuration, SimTime, digest};

const SECOND: u64 = 1_000_000;

#[derive(Clone, Debug)]
pub struct FaultsSpec {
    pub origin: String,
    pub faults: Vec<FaultSpec>,
    /// From a failure until routers know of it.
    pub detection_delay: SimDuration,
    /// From the failure of a node until its replicas are placed on others.
    pub eviction_delay: SimDuration,
    pub retries: Retries,
    /// From the end of a fault until its instances serve.
    pub loading_delay: Option<SimDuration>,
}

#[derive(Clone, Debug)]
pub struct FaultSpec {
    /// Its key path, for messages.
    pub place: String,
    pub onset: Onset,
    /// `None` is for good.
    pub duration: Option<SimDuration>,
    pub unit: Unit,
    pub which: Which,
    /// Steps take this many times as long, and nothing stops.
    pub slowdown: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Onset {
    At(SimTime),
    /// Each unit runs for an exponentially distributed time with this mean before each failure.
    Mtbf(SimDuration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Instance,
    Node,
    Rack,
    RouterShard,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Which {
    /// In ascending order, and at least one.
    Numbered(Vec<u32>),
    Any,
    All,
}

/// How clients send a lost request again.
#[derive(Clone, Copy, Debug)]
pub struct Retries {
    pub limit: u8,
    pub first_wait: SimDuration,
    pub longest_wait: SimDuration,
}

impl FaultsSpec {
    /// No faults, and the default responses.
    pub fn none(origin: &str) -> FaultsSpec {
        FaultsSpec {
            origin: origin.to_owned(),
            faults: Vec::new(),
            detection_delay: SimDuration::from_micros(5 * SECOND),
            // Kubernetes marks a silent node unreachable after 50 s, and its pods tolerate that for
            // 300 s.
            eviction_delay: SimDuration::from_micros(350 * SECOND),
            retries: Retries::default(),
            loading_delay: None,
        }
    }
}

impl Unit {
    pub fn key(self) -> &'static str {
        match self {
            Unit::Instance => "instance",
            Unit::Node => "node",
            Unit::Rack => "rack",
            Unit::RouterShard => "router_shard",
        }
    }
}

impl Default for Retries {
    fn default() -> Retries {
        let [first_wait, longest_wait] = [SECOND, 30 * SECOND].map(SimDuration::from_micros);
        Retries { limit: 3, first_wait, longest_wait }
    }
}

impl Retries {
    /// The wait before retry number `retry`, from 1. Its ceiling doubles each time, up to the
    /// longest. Each request waits from half of that to all of it, so retries do not come at once.
    pub fn backoff(&self, seed: u64, request: u64, retry: u8) -> SimDuration {
        let doubling = 2u64.saturating_pow(retry.saturating_sub(1).into());
        let ceiling =
            self.first_wait.micros().saturating_mul(doubling).min(self.longest_wait.micros());
        let jitter =
            (u128::from(digest::of((seed, request, retry))) * u128::from(ceiling / 2)) >> 64;
        SimDuration::from_micros(ceiling - jitter as u64)
    }
}
