//! What those who plan many runs ask of one before it is executed.

use super::Run;
use crate::report::Measure;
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

    pub fn measure(&self) -> &Measure {
        &self.measure
    }
}
