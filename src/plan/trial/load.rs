//! More or less of the same traffic: a higher rate, more copies of a trace, or more users.
//!
//! A trace keeps its speed, since a faster one has shorter peaks, which a queue can absorb.

use super::Setup;
use crate::base::InputError;
use crate::fleet::run::Traffic;
use crate::formats::workload::MAX_USERS;
use crate::workload::trace::MAX_COPIES;

impl Setup {
    /// The users or sessions that a flag or a benchmark keeps alive.
    pub fn concurrency(&self) -> Option<u32> {
        match &self.traffic {
            Traffic::Synthetic(flags) => flags.users.map(|users| users.count),
            Traffic::Trace(trace) => trace.sessions.pool.map(|pool| pool.concurrent),
            Traffic::Agentic(flags) => flags.resolve().ok().map(|spec| spec.concurrency),
        }
    }

    /// Its concurrency at `factor` times the load.
    pub fn scaled_concurrency(&self, factor: f64) -> Option<u32> {
        let scaled = |count| ((f64::from(count) * factor).round() as u32).clamp(1, MAX_USERS);
        self.concurrency().map(scaled)
    }

    pub fn with_load(mut self, factor: f64) -> Result<Setup, InputError> {
        if factor == 1.0 {
            return Ok(self);
        }
        let count = self.scaled_concurrency(factor);
        match &mut self.traffic {
            Traffic::Synthetic(flags) => match flags.users.as_mut().zip(count) {
                Some((users, count)) => users.count = count,
                None => flags.rate_scale = Some(times(flags.rate_scale.unwrap_or(1.0), factor)),
            },
            Traffic::Trace(trace) => match trace.sessions.pool.as_mut().zip(count) {
                Some((pool, count)) => pool.concurrent = count,
                None => trace.pace.copies = times(trace.pace.copies, factor).min(MAX_COPIES.into()),
            },
            Traffic::Agentic(flags) => flags.concurrency = flags.resolve().map(|_| count)?,
        }
        Ok(self)
    }

    /// The copies of a trace that is sent by the clock.
    pub fn copies(&self) -> Option<f64> {
        let Traffic::Trace(trace) = &self.traffic else { return None };
        trace.sessions.pool.is_none().then_some(trace.pace.copies)
    }

    /// The flag that gives the traffic its load.
    pub fn load_flag(&self) -> String {
        match (&self.traffic, self.concurrency()) {
            (Traffic::Trace(_), Some(count)) => format!("--concurrent-sessions={count}"),
            (Traffic::Trace(trace), None) => format!("--trace-copies={}", trace.pace.copies),
            (Traffic::Synthetic(flags), None) => {
                format!("--rate-scale={}", flags.rate_scale.unwrap_or(1.0))
            }
            (_, count) => format!("--concurrency={}", count.unwrap_or_default()),
        }
    }
}

/// The product, without the stray digits that a user would then have to type.
fn times(first: f64, second: f64) -> f64 {
    let exact = first * second;
    format!("{exact:.9e}").parse().unwrap_or(exact)
}
