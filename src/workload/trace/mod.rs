//! Replays recorded traffic.
//!
//! A trace of any format is read once, so that a bad row is reported before the run, onto a tape
//! in the order of replay. Each execution then streams its requests from that tape.

pub mod agents;
mod cached;
mod copies;
mod labels;
mod log;
mod oddities;
mod options;
mod pool;
mod requests;
mod rounds;
mod row;
mod shelf;
mod stagger;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod think;
pub mod v2;

use std::sync::Arc;

pub use options::{
    ColumnOptions, MAX_COPIES, Pace, PoolOptions, ReplayOptions, SessionMode, SessionOptions,
    TimeUnit,
};
pub use row::Run;
pub use think::ThinkTime;

use super::{Client, Requests, Source, Workload};
use crate::base::InputError;
use crate::formats::table::temporary_file_error;
use crate::warp::SimTime;
use agents::Documents;
use copies::{Copies, Start};
use pool::SessionPool;
use requests::Maker;
use shelf::{Shelf, Shelved};
use v2::Header;

/// About 285 years. Later times would not survive as a JSON number, and leave no room for sums.
const END_OF_TIME_US: u64 = 1 << 53;

/// Recorded traffic, with the seed and the horizon to run it under.
pub struct Replay {
    pub workload: Workload,
    pub seed: u64,
    pub horizon: Option<SimTime>,
}

/// What a replay knows of its run. A trace's header supplies a seed or a horizon that is `None`.
#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub seed: Option<u64>,
    pub default_seed: u64,
    pub horizon: Option<SimTime>,
    pub max_model_len: u32,
}

/// A trace whose every row is valid, and which is sent by the clock.
pub(super) struct Trace {
    shelved: Shelved,
    starts: Vec<Start>,
    maker: Maker,
    horizon: SimTime,
}

/// What the reader of a format gives.
struct Reading {
    shelf: Shelf,
    clients: Vec<Client>,
    warnings: Vec<String>,
    header: Header,
}

impl Replay {
    pub fn open(options: &ReplayOptions, settings: Settings) -> Result<Replay, InputError> {
        let Reading { shelf, clients, mut warnings, header } = Reading::open(options)?;
        let (shelved, oddities) = shelf.finish()?;
        warnings.extend(oddities);
        let ReplayOptions { pace, sessions, .. } = options;
        if sessions.mode == Some(SessionMode::FixedAccumulate) && !header.accumulates {
            let problem = "is not a trace with `session_context_growth: accumulate`";
            return Err(InputError::new(&shelved.origin, "", problem, "use --session-mode fixed"));
        }
        if sessions.pool.is_none() && sessions.is_closed() && !shelved.extent.has_sessions {
            let warning = "has no sessions, so every request is sent at its recorded time";
            warnings.push(format!("{}: {warning}", shelved.origin));
        }
        let seed = settings.seed.or(header.seed).unwrap_or(settings.default_seed);
        let recorded_end = header.horizon.filter(|_| sessions.pool.is_none());
        let starts = copies::starts(&shelved, pace);
        let starts = starts.map_err(|error| temporary_file_error(&shelved.origin, error))?;
        let end_of_copies =
            |end: SimTime| pace.scaled(end.micros().saturating_add(copies::last_delay_us(&starts)));
        let horizon = settings.horizon.or(recorded_end.map(|it| SimTime::ZERO + end_of_copies(it)));
        let maker = Maker { pace: *pace, think: sessions.think, seed };
        let mut workload = match sessions.pool {
            Some(pool) => pooled(&shelved, pool, maker, clients)?,
            None => Trace::new(shelved, starts, maker, horizon)?.into_workload(clients)?,
        };
        warnings.append(&mut workload.warnings);
        Ok(Replay {
            workload: Workload { warnings, targets: header.targets, ..workload },
            seed,
            horizon,
        })
    }
}

fn pooled(
    shelved: &Shelved,
    pool: PoolOptions,
    maker: Maker,
    clients: Vec<Client>,
) -> Result<Workload, InputError> {
    let sessions = shelved.tape.read().collect::<Result<_, _>>();
    let sessions = sessions.map_err(|error| temporary_file_error(&shelved.origin, error))?;
    let corpus = Arc::new(SessionPool::new(sessions, pool.shuffled, maker));
    let total = pool.total.unwrap_or(shelved.extent.entries);
    let mut workload = Workload::pool(corpus, pool.concurrent, total, clients);
    if total < pool.concurrent.into() {
        let remedy = "raise --total-sessions to repeat them";
        workload.warnings.push(format!("--concurrent-sessions: only {total} will run; {remedy}"));
    }
    Ok(workload)
}

impl Reading {
    fn of(shelf: Shelf) -> Reading {
        let clients = vec![Client::default()];
        Reading { shelf, clients, warnings: Vec::new(), header: Header::default() }
    }

    /// Recognises the format by the content. A TraceV2 header stands for the data beside it.
    fn open(options: &ReplayOptions) -> Result<Reading, InputError> {
        let path = &options.path;
        let is_header = path.extension().is_some_and(|it| it == "yaml" || it == "yml");
        if is_header && options.header.is_none() {
            let (header, path) = (Some(path.clone()), path.with_extension("csv"));
            return Reading::open(&ReplayOptions { path, header, ..options.clone() });
        }
        let documents = Documents::at(path)?;
        let mut unused = options.columns.clone();
        let mut reading = match documents.format()?.filter(|_| options.header.is_none()) {
            Some(format) => agents::read(&documents, format, options)?,
            None => {
                let file =
                    documents.into_first_file().filter(|_| !path.is_dir()).ok_or_else(|| {
                        let problem = "is a folder, and not one of Weka or OTel sessions";
                        InputError::new(path.display(), "", problem, "name the file in it")
                    })?;
                match v2::read(&file, options)? {
                    Some(reading) => {
                        unused.time_unit = None;
                        reading
                    }
                    None => return log::read(&file, options),
                }
            }
        };
        if unused != ColumnOptions::default() {
            let warning = "has a fixed layout, so the flags for a log's columns are not used";
            reading.warnings.push(format!("{}: {warning}", path.display()));
        }
        Ok(reading)
    }
}

impl Trace {
    fn new(
        shelved: Shelved,
        starts: Vec<Start>,
        maker: Maker,
        horizon: Option<SimTime>,
    ) -> Result<Trace, InputError> {
        if maker.pace.scaled(shelved.extent.span_us()).micros() >= END_OF_TIME_US {
            let remedy = "check its times and their unit, or raise --trace-speed";
            return Err(InputError::new(&shelved.origin, "", "would take over 285 years", remedy));
        }
        Ok(Trace { shelved, starts, maker, horizon: horizon.unwrap_or(SimTime::NEVER) })
    }

    pub(super) fn requests(&self) -> Result<Requests, InputError> {
        let (origin, horizon) = (self.shelved.origin.clone(), self.horizon);
        let no_room = move |error| temporary_file_error(&origin, error);
        let copies = Copies::new(&self.shelved, &self.starts, self.maker).map_err(&no_room)?;
        let early = copies.take_while(move |it| !it.as_ref().is_ok_and(|it| it.arrival >= horizon));
        Ok(Box::new(early.map(move |request| request.map_err(&no_room))))
    }

    fn requests_of_all_copies(&self) -> std::io::Result<u64> {
        let copies = self.maker.pace.copies;
        let mut all = self.shelved.extent.requests * copies as u64;
        if copies.fract() > 0.0 {
            for entry in self.shelved.tape.read() {
                let entry = entry?;
                all += if self.maker.sends(copies as u32, &entry) { entry.requests() } else { 0 };
            }
        }
        Ok(all)
    }

    fn into_workload(self, clients: Vec<Client>) -> Result<Workload, InputError> {
        let Shelved { origin, extent, .. } = &self.shelved;
        let all = self.requests_of_all_copies().map_err(|it| temporary_file_error(origin, it))?;
        if all == 0 {
            let problem = format!("{} of a copy has no request", self.maker.pace.copies);
            return Err(InputError::new(origin, "", problem, "raise --trace-copies"));
        }
        let mut sent = all;
        let end_us = extent.period_us() + copies::last_delay_us(&self.starts);
        if self.horizon <= SimTime::ZERO + self.maker.pace.scaled(end_us) {
            let count = |first: super::Request| first.session().map_or(1, |session| session.len());
            sent = self.requests()?.map(|request| request.map(count)).sum::<Result<_, _>>()?;
        }
        let cut = format!("{origin}: the horizon leaves out {} of {all} requests", all - sent);
        let warnings = Vec::from_iter((sent < all).then_some(cut));
        let source = Source::Trace(Box::new(self));
        Ok(Workload {
            source,
            clients,
            expected_requests: Some(sent),
            warnings,
            ..Workload::listed(Vec::new())
        })
    }
}
