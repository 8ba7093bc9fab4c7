//! What only a finished run can be warned of.

use super::Report;
use crate::processes::Ceiling;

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

impl Report {
    pub fn late_warnings(&self) -> Vec<String> {
        let mut warnings = self.router_warnings();
        warnings.extend(self.missed_fault());
        if self.is_all_warmup() {
            warnings
                .push("every request arrived during ‹warmup›, so nothing is measured".to_owned());
        }
        warnings
    }

    fn is_all_warmup(&self) -> bool {
        self.totals.warmup_requests > 0 && self.totals.fleet_counts().requests() == 0
    }

    /// A warning of the first fault that the run did not last long enough for.
    pub fn missed_fault(&self) -> Option<String> {
        let end = self.measured_time().end;
        let missed = self.deployment.timed_faults.iter().filter(|(time, _)| *time > end);
        let (time, name) = missed.min().filter(|_| !self.is_all_warmup())?;
        Some(format!(
            "the run ended at {:.1} s, before the fault of {name} at {} s; lengthen the run, or \
             bring the fault forward",
            end.as_secs_f64(),
            time.as_secs_f64()
        ))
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
