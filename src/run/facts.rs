//! What those who plan many runs ask of one before it is executed.

use super::Run;
use crate::report::Measure;
use crate::scaling::Census;
use crate::warp::SimTime;

impl Run {
    pub fn seed(&self) -> u64 {
        self.fleet.seed
    }

    /// `SimTime::NEVER` if it goes on until its last request has ended.
    pub fn horizon(&self) -> SimTime {
        self.fleet.horizon
    }

    pub fn is_steady(&self) -> bool {
        self.workload.is_steady()
    }

    /// The fleet at time 0.
    pub(super) fn census(&self) -> Census {
        let (ready, paid_gpus) = (self.fleet.topology.instances(), self.deployment.gpus());
        let fixed = Census { ready, paid_gpus, ..Census::default() };
        self.fleet.changes.as_ref().map_or(fixed, |plan| plan.census())
    }

    pub fn measure(&self) -> &Measure {
        &self.measure
    }
}
