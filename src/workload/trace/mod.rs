//! Replays recorded traffic. Each execution streams its requests from a [`Recording`]'s tape.

mod copies;
mod cycle;
mod line;
mod options;
mod recording;
mod requests;
mod row;
mod stagger;
mod think;

use std::io;
use std::sync::Arc;

pub use line::{Line, Status};
pub use options::{ConcurrentSessions, MAX_COPIES, TraceScale};
pub use recording::{Extent, Recording};
pub(super) use requests::{RequestFactory, Sending};
pub use row::{Entry, Follower, MAX_HASH_IDS, Row, quote_history};
pub use stagger::gcd;
pub use think::ThinkTime;

use fleetwarp_base::InputError;
use fleetwarp_base::spill::temporary_file_error;
use fleetwarp_warp::SimTime;

use super::lanes::END_OF_TIME;
use super::script::Phase;
use super::{DEFAULT_SEED, Demand, Request, Requests, Source, Workload};
use copies::{Copies, Start};
use cycle::SessionCycle;

/// A recording, and how it is sent. A clone shares the recording.
#[derive(Clone, Debug)]
pub struct Replay {
    pub recording: Arc<Recording>,
    pub scale: TraceScale,
    /// Replaces the recorded pauses of a closed loop.
    pub think: Option<ThinkTime>,
    /// Replaces the recorded starts of its sessions.
    pub concurrent: Option<ConcurrentSessions>,
}

/// A recording that is sent by the clock.
pub(super) struct Trace {
    recording: Arc<Recording>,
    starts: Vec<Start>,
    factory: RequestFactory,
    horizon: SimTime,
}

impl Replay {
    /// A seed or a horizon that is `None` is the recorded one.
    pub fn demand(
        &self,
        seed: Option<u64>,
        horizon: Option<SimTime>,
    ) -> Result<Demand, InputError> {
        let Replay { recording, scale, .. } = self;
        let seed = seed.or(recording.seed).unwrap_or(DEFAULT_SEED);
        let factory = RequestFactory { scale: *scale, think: self.think, seed };
        let no_room = |error| temporary_file_error(&recording.origin, error);
        let (mut workload, horizon) = match self.concurrent {
            Some(concurrent) => {
                (closed_loop(recording, concurrent, factory).map_err(no_room)?, horizon)
            }
            None => {
                let starts = copies::starts(recording, scale).map_err(no_room)?;
                let delay_us = copies::last_delay_us(&starts);
                let of_copies = |end: SimTime| {
                    SimTime::ZERO + scale.duration(end.micros().saturating_add(delay_us))
                };
                let end = horizon.or(recording.horizon.map(of_copies));
                let (recording, horizon) = (Arc::clone(recording), end.unwrap_or(SimTime::NEVER));
                (Trace { recording, starts, factory, horizon }.into_workload()?, end)
            }
        };
        workload.warnings.splice(..0, recording.warnings.clone());
        workload.targets = recording.targets.clone();
        Ok(Demand { workload, seed, horizon, has_default_length: false })
    }
}

fn closed_loop(
    recording: &Recording,
    concurrent: ConcurrentSessions,
    factory: RequestFactory,
) -> io::Result<Workload> {
    let sessions = recording.tape.read().collect::<Result<_, _>>()?;
    let corpus = SessionCycle::new(sessions, concurrent.shuffled, factory);
    let total = concurrent.total.unwrap_or(recording.extent.entries);
    let phases = vec![Phase::of_sessions(corpus, concurrent.count, total)];
    let mut workload = Workload::of_sessions(phases, recording.clients.clone());
    if total < concurrent.count.into() {
        let remedy = "raise ‹total_sessions› to repeat them";
        workload.warnings.push(format!("‹concurrent_sessions›: only {total} will run; {remedy}"));
    }
    Ok(workload)
}

impl Trace {
    pub(super) fn requests(&self) -> Result<Requests, InputError> {
        let (origin, horizon) = (self.recording.origin.clone(), self.horizon);
        let no_room = move |error| temporary_file_error(&origin, error);
        let copies = Copies::new(&self.recording, &self.starts, self.factory).map_err(&no_room)?;
        let early = copies.take_while(move |it| !it.as_ref().is_ok_and(|it| it.arrival >= horizon));
        Ok(Box::new(early.map(move |request| request.map_err(&no_room))))
    }

    fn requests_of_all_copies(&self) -> io::Result<u64> {
        let copies = self.factory.scale.copies;
        let mut all = self.recording.extent.requests * copies as u64;
        if copies.fract() > 0.0 {
            for entry in self.recording.tape.read() {
                let entry = entry?;
                all += if self.factory.sends(copies as u32, &entry) { entry.requests() } else { 0 };
            }
        }
        Ok(all)
    }

    fn into_workload(self) -> Result<Workload, InputError> {
        let (Recording { origin, extent, clients, .. }, scale) =
            (&*self.recording, self.factory.scale);
        if SimTime::ZERO + scale.duration(extent.span_us()) >= END_OF_TIME {
            let remedy = "check its times and their unit, or raise ‹trace_speed›";
            return Err(InputError::new(origin, "", "would take over 285 years", remedy));
        }
        let all = self.requests_of_all_copies().map_err(|it| temporary_file_error(origin, it))?;
        if all == 0 {
            let problem = format!("{} of a copy has no request", scale.copies);
            return Err(InputError::new(origin, "", problem, "raise ‹trace_copies›"));
        }
        let mut sent = all;
        let end_us = extent.period_us() + copies::last_delay_us(&self.starts);
        if self.horizon <= SimTime::ZERO + scale.duration(end_us) {
            let count = |first: Request| first.session().map_or(1, |session| session.requests());
            sent = self.requests()?.map(|request| request.map(count)).sum::<Result<_, _>>()?;
        }
        let cut = format!("{origin}: the horizon leaves out {} of {all} requests", all - sent);
        let (warnings, clients) = (Vec::from_iter((sent < all).then_some(cut)), clients.clone());
        Ok(Workload { warnings, ..Workload::new(Source::Trace(self), clients, Some(sent)) })
    }
}
