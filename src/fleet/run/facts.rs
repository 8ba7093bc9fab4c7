//! What those who plan many runs ask of one before it is executed.

use fleetwarp_warp::{SimDuration, SimTime};

use super::Run;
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
        let timed = &self.deployment.timed_faults;
        let faults = timed.iter().map(|(at, _)| *at + AFTER_A_FAULT);
        let plan = self.fleet.changes.as_ref();
        let has_random_faults = plan.is_some_and(|plan| plan.faults.len() > timed.len());
        let scaling =
            (self.is_elastic() || has_random_faults).then(|| self.measure.start + TO_SCALE);
        faults.chain(scaling).max().unwrap_or(SimTime::ZERO)
    }

    /// The fleet at time 0.
    pub(super) fn census(&self) -> Census {
        self.deployment.pools.iter().map(|pool| pool.at_start).sum()
    }

    /// Whether a pool serves the model that the client asks for.
    pub fn serves(&self, client: u32) -> bool {
        self.fleet.unserved_clients.get(client as usize) != Some(&true)
    }
}
