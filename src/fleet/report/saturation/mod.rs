//! BLIS's saturation detectors, which go over the requests after a run.

mod detectors;
mod events;
mod spec;

use std::collections::BTreeMap;
use std::io;

pub use spec::{Detector, PeakRateRule, SaturationSpec};

use super::Rows;
use crate::processes::{Outcome, RequestRecord};
use detectors::{Level, Verdict, judge_for};
use events::Events;

/// Each detector's final label, by name.
pub type Labels = BTreeMap<&'static str, Level>;

pub struct Saturation<'a> {
    pub spec: &'a SaturationSpec,
    events: Events,
}

impl<'a> Saturation<'a> {
    pub fn of(rows: &Rows, spec: &'a SaturationSpec) -> io::Result<Saturation<'a>> {
        let times = |request: RequestRecord| {
            let end_us = match request.outcome {
                outcome if outcome.is_unfinished() => None,
                // What is turned away at once is never part of a backlog.
                Outcome::DroppedUnservable => return None,
                _ if request.end == request.arrival => return None,
                _ => Some(request.end.micros()),
            };
            Some((request.id, request.arrival.micros(), end_us))
        };
        let requests = rows.requests().filter_map(|request| request.map(times).transpose());
        Saturation::of_times(requests, spec)
    }

    /// `requests` gives each one's id, its arrival and any end, in microseconds.
    pub fn of_times(
        requests: impl Iterator<Item = io::Result<(u64, u64, Option<u64>)>>,
        spec: &'a SaturationSpec,
    ) -> io::Result<Saturation<'a>> {
        Ok(Saturation { spec, events: Events::of(requests)? })
    }

    /// The commonest level in the final window, or of those that tie the worst.
    pub fn labels(&self) -> io::Result<Labels> {
        // Every backlog falls once the traffic has stopped, so only latency is judged after that.
        let window = |detector: &Detector| {
            let end_us = match detector {
                Detector::Threshold => self.events.last_us,
                _ => self.events.last_arrival_us,
            };
            end_us.saturating_sub(self.spec.final_window.micros())..=end_us
        };
        let windows: Vec<_> = self.spec.detectors.iter().map(window).collect();
        let mut votes = vec![[0u64; Level::ALL.len()]; self.spec.detectors.len()];
        self.for_each_verdict(|time_us, detector, verdict| {
            votes[detector][verdict.level as usize] +=
                u64::from(windows[detector].contains(&time_us));
            Ok(())
        })?;
        let label = |votes: [u64; _]| {
            let voted = votes.into_iter().zip(Level::ALL).filter(|(count, _)| *count > 0);
            voted.max().map_or(Level::Stable, |(_, level)| level)
        };
        let names = self.spec.detectors.iter().map(|detector| detector.name());
        Ok(names.zip(votes.into_iter().map(label)).collect())
    }

    /// Shows `visit` the time of each event, with each detector's position and its verdict.
    pub fn for_each_verdict(
        &self,
        mut visit: impl FnMut(u64, usize, Verdict) -> io::Result<()>,
    ) -> io::Result<()> {
        let detectors = self.spec.detectors.iter();
        let mut judges: Vec<_> = detectors.map(|&it| judge_for(it, &self.events)).collect();
        self.events.for_each(|seen| {
            let mut judges = judges.iter_mut().enumerate();
            judges
                .try_for_each(|(at, judge)| visit(seen.time_us, at, judge.judge(seen, self.spec)?))
        })
    }
}
