//! vLLM's decisions: the scheduler and the KV cache.
//!
//! [`Engine::step`] is one turn of vLLM's engine loop. `schedule` and `apply` follow vLLM 0.32.0
//! request by request, and `steady` takes out of their hands the requests that only decode.

mod apply;
mod batch;
mod chunks;
mod config;
mod host;
mod kv;
mod queues;
mod request;
mod schedule;
mod steady;
#[cfg(test)]
mod tests;
pub mod trace;

use std::sync::Arc;

pub use config::{EngineConfig, Policy, Speculation, SpeculativeMethod};
pub use host::{Admission, Ending, Host};
pub use request::Job;

use crate::warp::journal::{Fixed, Journal, Undo, rollback_fields};
use crate::warp::{SimDuration, SimTime};
use batch::Pipeline;
use kv::KvCache;
use queues::{Deadlines, PlainList, Rank, Waiting};
use request::{Key, Progress, Requests, Status, Terms};
use steady::{Moment, SteadySet};

/// One vLLM scheduler with its KV cache. `T` tags its jobs.
#[derive(Debug)]
pub struct Engine<T> {
    config: Fixed<Arc<EngineConfig>>,
    pipeline: Undo<Pipeline>,
    steady: SteadySet<T>,
    plain: PlainList,
    waiting: Waiting,
    deadlines: Deadlines,
    kv: KvCache,
    requests: Requests<T>,
}

rollback_fields!(Engine<T: Copy> {
    config, pipeline, steady, plain, waiting, deadlines, kv, requests
});

/// The load that an engine reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gauges {
    pub waiting: u32,
    pub running: u32,
    /// Blocks that a request holds. Cached blocks that none holds count as free.
    pub used_blocks: u32,
}

impl<T: Copy> Engine<T> {
    /// `config` must have passed [`EngineConfig::validate`].
    pub fn new(config: Arc<EngineConfig>) -> Self {
        debug_assert_eq!(config.validate(), Ok(()));
        Engine {
            pipeline: Undo::default(),
            steady: SteadySet::new(&config, true),
            plain: PlainList::default(),
            waiting: Waiting::default(),
            deadlines: Deadlines::default(),
            kv: KvCache::new(&config),
            requests: Requests::new(),
            config: Fixed::new(config),
        }
    }

    /// Queues a job for the next step.
    pub fn add(&mut self, journal: &Journal, job: Job<T>) {
        let terms = Terms::new(job, self.pipeline.edit(journal).next_ticket(), &self.config);
        debug_assert!((1..self.config.max_model_len).contains(&terms.prompt_len));
        let (priority, rank) = (terms.priority, terms.serial as Rank);
        let progress = Progress::new(terms.prompt_len, rank);
        let key = self.requests.insert(journal, terms, progress);
        self.waiting.insert(journal, priority, rank, key);
        self.deadlines.insert(journal, &self.requests.terms[key], key);
    }

    /// Aborts the jobs that are due, schedules a batch and, if the queue of batches is then full,
    /// applies the result of the oldest, which the GPU starts at `now`.
    ///
    /// Returns when the next step is due: when that batch ends, or `now` if it was empty or there
    /// was none.
    pub fn step(&mut self, journal: &Journal, now: SimTime, host: &mut impl Host<T>) -> SimTime {
        while let Some(key) = self.deadlines.due(now) {
            self.abort(journal, key, now, host);
        }
        let scheduled = self.schedule(journal, now, host);
        let depth = self.config.batches_in_flight();
        let oldest = self.pipeline.edit(journal).advance(scheduled.duration, depth);
        let end = now + oldest.unwrap_or_default();
        if oldest.is_some() {
            self.apply(journal, end, &scheduled, host);
        }
        self.pipeline.edit(journal).step += 1;
        end
    }

    /// Whether there is a request, or a batch in flight that is not empty.
    pub fn has_work(&self) -> bool {
        self.running() + self.waiting.len() > 0
            || self.pipeline.in_flight.iter().any(Option::is_some)
    }

    /// How long the next step will take, if the batch that it will apply is scheduled already.
    /// Without async scheduling it never is.
    pub fn next_step_duration(&self) -> Option<SimDuration> {
        let oldest = self.pipeline.in_flight.first().copied().flatten();
        self.config.async_scheduling.then(|| oldest.unwrap_or_default())
    }

    pub fn gauges(&self) -> Gauges {
        Gauges {
            waiting: self.waiting.len(),
            running: self.running(),
            used_blocks: self.config.usable_blocks() - self.kv.free_blocks(),
        }
    }

    fn running(&self) -> u32 {
        self.steady.len() + self.plain.len() as u32
    }

    /// Whether chunks of prefill stop at block boundaries, for the sake of recurrent states.
    #[inline]
    fn aligns_chunks(&self) -> bool {
        self.kv.is_grouped() && self.config.caches_states()
    }

    fn abort(&mut self, journal: &Journal, key: Key, now: SimTime, host: &mut impl Host<T>) {
        if let Status::Steady { .. } = self.requests.progress[key].status {
            self.wake(journal, key, Moment::BetweenSteps);
        }
        self.end(journal, key, now, Ending::Aborted, host);
    }

    /// Forgets a request that is not steady, and with it its shares of the batches in flight.
    fn end(
        &mut self,
        journal: &Journal,
        key: Key,
        at: SimTime,
        why: Ending,
        host: &mut impl Host<T>,
    ) {
        let (terms, progress) = self.requests.remove(journal, key);
        match progress.status {
            Status::Waiting(rank) => self.waiting.remove(journal, terms.priority, rank),
            _ => self.plain.remove(journal, progress.place),
        }
        self.deadlines.remove(journal, &terms);
        self.kv.release(journal, &progress.allocation);
        host.ended(terms.tag, at, progress.len - terms.prompt_len, why);
    }
}
