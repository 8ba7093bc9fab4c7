//! What the routers stopped or held back.

use serde::Serialize;

use super::Results;
use crate::fleet::processes::{Ceiling, Outcome};

/// Each outcome that a router decides, with its JSON key, BLIS's line and its words in the table.
const OUTCOMES: [(Outcome, &str, &str, &str); 7] = [
    (Outcome::Rejected, "rejected_requests", "Rejected Requests (Admission)", "shed"),
    (
        Outcome::RoutingRejected,
        "routing_rejections",
        "Rejected Requests (Routing)",
        "with no endpoint",
    ),
    (
        Outcome::GatewayQueued,
        "gateway_queue_depth",
        "Gateway Queue Depth (horizon)",
        "still at the router",
    ),
    (
        Outcome::GatewayQueueRejected,
        "gateway_queue_rejected",
        "Gateway Queue Rejected",
        "rejected by a full queue",
    ),
    (Outcome::GatewayEvicted, "gateway_evicted", "Gateway Evicted (in-flight)", "evicted"),
    (Outcome::GatewayExpired, "gateway_expired", "Gateway Expired (TTL)", "expired at the router"),
    (Outcome::Failed, "failed", "Failed Requests", "failed"),
];

/// How many requests had each of those outcomes.
#[derive(Clone, Copy)]
pub(super) struct Stopped([u64; OUTCOMES.len()]);

impl Stopped {
    pub fn total(self) -> u64 {
        self.0.iter().sum()
    }

    /// In BLIS's order. It always prints the first two, and the others unless they are 0.
    pub fn blis_lines(self) -> [(&'static str, u64); OUTCOMES.len()] {
        std::array::from_fn(|at| (OUTCOMES[at].2, self.0[at]))
    }

    pub fn in_words(self) -> [(u64, &'static str); OUTCOMES.len()] {
        std::array::from_fn(|at| (self.0[at], OUTCOMES[at].3))
    }
}

impl Serialize for Stopped {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(OUTCOMES.iter().map(|&(_, key, ..)| key).zip(self.0))
    }
}

/// How often each of the real router's ceilings bound.
#[derive(Default)]
pub(super) struct Ceilings {
    held_ticks: u64,
    forgotten_holders: u64,
}

impl Ceilings {
    pub fn add(&mut self, ceiling: Ceiling) {
        match ceiling {
            Ceiling::DispatchRate => self.held_ticks += u64::from(Ceiling::HELD_TICKS),
            Ceiling::BlockHolders => self.forgotten_holders += 1,
        }
    }

    pub fn merge(&mut self, other: &Ceilings) {
        self.held_ticks += other.held_ticks;
        self.forgotten_holders += other.forgotten_holders;
    }
}

impl Results {
    pub(super) fn stopped(&self) -> Stopped {
        let counts = self.totals.fleet_counts();
        Stopped(OUTCOMES.map(|(outcome, ..)| counts.of(outcome)))
    }

    /// Findings about the routers that the figures alone would not show.
    pub fn router_warnings(&self) -> Vec<String> {
        let Ceilings { held_ticks, forgotten_holders } = self.totals.ceilings;
        let rate = format!(
            "flow control releases one request for each arrival and each millisecond, and that \
             alone kept requests waiting for {:.1} s, summed over the routers; more routers drain \
             a backlog faster",
            held_ticks as f64 / 1e3
        );
        let holders = format!(
            "the precise prefix index forgot an endpoint that holds a block {forgotten_holders} \
             times, as a block remembers only `podCacheSize` holders (10 by default); raise \
             `indexerConfig.kvBlockIndexConfig.inMemoryConfig.podCacheSize`"
        );
        let findings = [(held_ticks, rate), (forgotten_holders, holders)];
        findings.into_iter().filter(|(count, _)| *count > 0).map(|(_, text)| text).collect()
    }
}
