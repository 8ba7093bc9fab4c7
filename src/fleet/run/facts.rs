//! What those who plan many runs ask of one before it is executed.

use fleetwarp_warp::{SimDuration, SimTime};

use super::Run;
use crate::report::{FleetFacts, Measure};
use crate::scaling::Census;

/// Both leave room for replicas that take minutes to start.
const AFTER_A_FAULT: SimDuration = SimDuration::from_micros(600_000_000);
const TO_SCALE: SimDuration = SimDuration::from_micros(1_800_000_000);

impl Run {
    pub fn seed(&self) -> u64 {
        self.fleet.seed
    }

    /// `SimTime::NEVER` if it goes on until its last request has ended.
    pub fn horizon(&self) -> SimTime {
        self.fleet.horizon
    }

    pub fn is_recorded(&self) -> bool {
        self.workload.is_recorded()
    }

    pub fn is_steady(&self) -> bool {
        self.workload.is_steady()
    }

    /// A number for the closed loop that `client` sends in, and how many users that has.
    pub fn closed_loop_of(&self, client: u32) -> Option<(usize, u32)> {
        self.workload.closed_loop_of(client as usize)
    }

    /// Whether an autoscaler or a node pool decides how many GPUs are paid for.
    pub fn is_elastic(&self) -> bool {
        self.fleet.changes.as_ref().is_some_and(|plan| {
            !plan.rules.is_empty() || plan.pools.iter().any(|pool| pool.node_rules.is_some())
        })
    }

    pub fn has_faults(&self) -> bool {
        self.fleet.changes.as_ref().is_some_and(|plan| !plan.faults.is_empty())
    }

    /// A horizon by which the fleet has scaled, and has been through its faults. It is time 0 for
    /// a fleet that does neither.
    pub fn time_to_settle(&self) -> SimTime {
        let faults = self.deployment.timed_faults.iter().map(|(at, _)| *at + AFTER_A_FAULT);
        let has_random_faults = self
            .fleet
            .changes
            .as_ref()
            .is_some_and(|plan| plan.faults.len() > self.deployment.timed_faults.len());
        let scaling =
            (self.is_elastic() || has_random_faults).then(|| self.measure.start + TO_SCALE);
        faults.chain(scaling).max().unwrap_or(SimTime::ZERO)
    }

    /// See [`Workload::missed_peak`](fleetwarp_workload::Workload::missed_peak).
    pub fn missed_peak(
        &self,
        cap: Option<u64>,
        horizon: Option<SimTime>,
    ) -> Option<(&str, SimTime)> {
        self.workload.missed_peak(cap, horizon)
    }

    /// How long the longest of a spec's sessions lasts, if each round takes `a_round`.
    pub fn session_duration(&self, a_round: SimDuration) -> SimDuration {
        self.workload.session_duration(a_round)
    }

    /// The fleet at time 0.
    pub(super) fn census(&self) -> Census {
        self.deployment.pools.iter().map(|pool| pool.at_start).sum()
    }

    /// Whether a pool serves the model that the client asks for.
    pub fn serves(&self, client: u32) -> bool {
        self.fleet.unserved_clients.get(client as usize) != Some(&true)
    }

    pub fn deployment(&self) -> &FleetFacts {
        &self.deployment
    }

    pub fn measure(&self) -> &Measure {
        &self.measure
    }
}
