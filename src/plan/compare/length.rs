//! One length for all the runs of a rate, since each fleet would choose its own.

use super::Variant;
use crate::plan::trial::Setup;
use crate::run::{Run, Traffic};
use crate::warp::SimTime;

/// What was chosen for a run. The one with more requests is the greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Length {
    requests: u64,
    horizon: SimTime,
    measured_from: SimTime,
}

impl Length {
    /// `None` unless it was chosen for `run`.
    pub fn of(run: &Run) -> Option<Length> {
        let requests = run.expected_requests().filter(|_| run.has_default_length)?;
        Some(Length { requests, horizon: run.horizon(), measured_from: run.measure().start })
    }

    fn impose(self, setup: &mut Setup) {
        setup.options.measure.warmup = self.measured_from - SimTime::ZERO;
        match &mut setup.traffic {
            Traffic::Synthetic(flags) if self.horizon == SimTime::NEVER => {
                flags.requests = Some(self.requests);
            }
            _ => setup.options.horizon = Some(self.horizon),
        }
    }
}

/// Each variant's setup, at the greatest of the `lengths` of those that have its traffic.
pub fn equalised(variants: &[Variant], lengths: &[Option<Length>]) -> Vec<Setup> {
    let equalise = |variant: &Variant| {
        let mut setup = variant.setup.clone();
        let alike =
            variants.iter().zip(lengths).filter(|(it, _)| it.setup.has_the_traffic_of(&setup));
        if let Some(length) = alike.filter_map(|(_, length)| *length).max() {
            length.impose(&mut setup);
        }
        setup
    };
    variants.iter().map(equalise).collect()
}
