//! Where a service's requests come from, and how to have more or fewer of them.

use fleetwarp_base::InputError;
use fleetwarp_warp::SimTime;
use fleetwarp_workload::agentic::AgenticSpec;
use fleetwarp_workload::spec::{MAX_USERS, Users, WorkloadSpec};
use fleetwarp_workload::trace::{MAX_COPIES, Replay};
use fleetwarp_workload::{Demand, Workload};

/// BLIS's default.
const REQUESTS: u64 = 100;

#[derive(Clone, Debug)]
pub enum Traffic {
    Synthetic(Box<Synthetic>),
    Trace(Box<Replay>),
    Agentic(Box<AgenticSpec>),
}

/// A workload spec, and what is changed in it for each run.
#[derive(Clone, Debug)]
pub struct Synthetic {
    pub spec: WorkloadSpec,
    /// Whether it is one client that settings describe, and so has no end of its own.
    pub is_one_client: bool,
    /// The closed loop that settings describe.
    pub users: Option<Users>,
    pub rate_scale: Option<f64>,
    /// Replaces the spec's cap. 0 is no cap.
    pub requests: Option<u64>,
    /// A horizon that was given as a bare number, and may have been meant in another unit.
    pub unitless_horizon: Option<SimTime>,
}

impl Traffic {
    /// A seed or a horizon that is `None` is the traffic's own.
    pub fn demand(
        &self,
        seed: Option<u64>,
        horizon: Option<SimTime>,
        max_model_len: u32,
    ) -> Result<Demand, InputError> {
        match self {
            Traffic::Synthetic(synthetic) => synthetic.demand(seed, horizon),
            Traffic::Trace(replay) => replay.demand(seed, horizon),
            Traffic::Agentic(spec) => spec.demand(seed, horizon, max_model_len),
        }
    }

    pub fn synthetic(&self) -> Option<&Synthetic> {
        if let Traffic::Synthetic(synthetic) = self { Some(synthetic) } else { None }
    }

    /// Has synthetic traffic end after `requests`, or with 0 at no number.
    pub fn cap(&mut self, requests: u64) {
        if let Traffic::Synthetic(synthetic) = self {
            synthetic.requests = Some(requests);
        }
    }

    /// The users or sessions that a setting or a benchmark keeps alive.
    pub fn concurrency(&self) -> Option<u32> {
        match self {
            Traffic::Synthetic(synthetic) => synthetic.users.map(|users| users.count),
            Traffic::Trace(trace) => trace.concurrent.map(|concurrent| concurrent.count),
            Traffic::Agentic(spec) => Some(spec.concurrency),
        }
    }

    /// The copies of a trace that is sent by the clock.
    pub fn copies(&self) -> Option<f64> {
        let Traffic::Trace(trace) = self else { return None };
        trace.concurrent.is_none().then_some(trace.scale.copies)
    }

    /// Its concurrency at `factor` times the load.
    pub fn scaled_concurrency(&self, factor: f64) -> Option<u32> {
        let scaled = |count| ((f64::from(count) * factor).round() as u32).clamp(1, MAX_USERS);
        self.concurrency().map(scaled)
    }

    /// Multiplies the load: the rate, the copies of a trace, or in a closed loop the users. A trace
    /// keeps its speed, since a faster one has shorter peaks, which a queue can absorb.
    pub fn scale(&mut self, factor: f64) {
        if factor == 1.0 {
            return;
        }
        let count = self.scaled_concurrency(factor).unwrap_or_default();
        match self {
            Traffic::Synthetic(it) => match &mut it.users {
                Some(users) => users.count = count,
                None => it.rate_scale = Some(times(it.rate_scale.unwrap_or(1.0), factor)),
            },
            Traffic::Trace(trace) => match &mut trace.concurrent {
                Some(concurrent) => concurrent.count = count,
                None => {
                    trace.scale.copies = times(trace.scale.copies, factor).min(MAX_COPIES.into())
                }
            },
            Traffic::Agentic(spec) => spec.concurrency = count,
        }
    }
}

impl Synthetic {
    fn demand(&self, seed: Option<u64>, horizon: Option<SimTime>) -> Result<Demand, InputError> {
        let mut spec = self.spec.clone();
        // A horizon is enough to end the traffic, so it lifts the default cap.
        let has_default_length = self.is_one_client && self.requests.is_none() && horizon.is_none();
        if has_default_length {
            spec.num_requests = Some(REQUESTS);
        }
        spec.seed = seed.unwrap_or(spec.seed);
        spec.horizon = horizon.or(spec.horizon);
        self.users.map_or(Ok(()), |users| spec.set_users(users))?;
        self.rate_scale.map_or(Ok(()), |factor| spec.scale_rate(factor))?;
        spec.num_requests = self.requests.or(spec.num_requests);
        let (seed, given, horizon) = (spec.seed, horizon, spec.horizon);
        let workload = Workload::generate(spec)?;
        if let Some(horizon) = horizon.filter(|_| workload.expected_requests() == Some(0)) {
            self.check_unit(horizon, given.is_some())?;
        }
        Ok(Demand { workload, seed, horizon, has_default_length })
    }

    /// Refuses a `horizon` that comes before any request, if it may have been meant in another unit.
    fn check_unit(&self, horizon: SimTime, is_given: bool) -> Result<(), InputError> {
        let count = horizon.micros();
        let problem = format!("is {count} microseconds, in which no request is expected");
        if !is_given {
            let remedy = format!("write {count}000000 for {count} s, or raise the rates");
            Err(InputError::new(&self.spec.origin, "horizon", problem, remedy))
        } else if self.unitless_horizon == Some(horizon) {
            Err(InputError::new("‹horizon›", "", problem, format!("give a unit, as in {count}s")))
        } else {
            Ok(())
        }
    }
}

/// The product, without the stray digits that a user would then have to type.
fn times(first: f64, second: f64) -> f64 {
    let exact = first * second;
    format!("{exact:.9e}").parse().unwrap_or(exact)
}
