//! Settings over a scenario's file.

use std::path::PathBuf;
use std::time::Duration;

use fleetwarp_formats::scenario::{Edit, Sources, SyntheticOptions, TrafficSources};
use fleetwarp_formats::trace::ReplayOptions;
use fleetwarp_warp::{SimDuration, SimTime};
use fleetwarp_workload::spec::Users;
use fleetwarp_workload::trace::MAX_COPIES;
use serde::Serialize;

use super::{Error, Scenario};

/// A scenario's file and settings that win over it. Each is named as the flag of `fleetwarp run`
/// or `fleetwarp replay` that it stands for.
#[derive(Clone, Debug)]
#[must_use]
pub struct ScenarioBuilder {
    sources: Sources,
    synthetic: SyntheticOptions,
    trace: Option<ReplayOptions>,
    trace_copies: Option<f64>,
    /// The first, which waits for `build`.
    error: Option<Error>,
}

impl ScenarioBuilder {
    pub(super) fn new(scenario: &str) -> ScenarioBuilder {
        let sources =
            Sources { scenario: scenario.to_owned(), may_grow: true, ..Sources::default() };
        ScenarioBuilder {
            sources,
            synthetic: Default::default(),
            trace: None,
            trace_copies: None,
            error: None,
        }
    }

    /// Reads and checks every file. The cluster gets more nodes if its instances need them.
    pub fn build(self) -> Result<Scenario, Error> {
        let ScenarioBuilder { mut sources, synthetic, trace, trace_copies, error } = self;
        error.map_or(Ok(()), Err)?;
        if sources.horizon == Some(SimTime::ZERO) {
            return Err(Error::of("‹horizon›: nothing would run; give a time after 0"));
        }
        let copies = trace_copies.unwrap_or(1.0);
        sources.traffic = match trace {
            _ if synthetic.rate.is_some() && synthetic.users.is_some() => {
                return Err(Error::of(
                    "‹concurrency›: cannot be combined with ‹rate›; leave one out",
                ));
            }
            None if trace_copies.is_none() => TrafficSources::Synthetic(Box::new(synthetic)),
            None => return Err(Error::of("‹trace_copies›: there is no ‹trace›; name one")),
            Some(_) if synthetic != SyntheticOptions::default() => {
                return Err(Error::of(
                    "‹trace›: cannot be combined with synthetic traffic; leave one out",
                ));
            }
            Some(mut trace) if copies > 0.0 && copies <= MAX_COPIES.into() => {
                trace.scale.copies = copies;
                TrafficSources::Trace(Box::new(trace))
            }
            Some(_) => {
                return Err(Error::of(format!(
                    "‹trace_copies›: is out of range; give above 0 and up to {MAX_COPIES}"
                )));
            }
        };
        let scenario = Scenario(sources.load().map_err(Error::of)?);
        scenario.with_instances(&scenario.instances())
    }

    /// Gives a key of the scenario's file, such as `pools.0.engine.max_num_seqs`, another value.
    pub fn set(mut self, key: &str, value: impl Serialize) -> Self {
        let name = format!("set({key:?})");
        let value = serde_yaml::to_value(value).map_err(|error| Error(format!("{name}: {error}")));
        match value.and_then(|value| Edit::new(name, key, value).map_err(Error::of)) {
            Ok(edit) => self.sources.edits.push(edit),
            Err(error) => self.error = self.error.or(Some(error)),
        }
        self
    }

    /// A catalog of models and chips, in place of the built-in one.
    pub fn catalog(mut self, path: impl Into<PathBuf>) -> Self {
        self.sources.catalog = Some(path.into());
        self
    }

    /// A registry of coefficients, in place of the built-in one.
    pub fn registry(mut self, path: impl Into<PathBuf>) -> Self {
        self.sources.registry = Some(path.into());
        self
    }

    /// The instances of a scenario that has one pool.
    pub fn num_instances(mut self, count: u32) -> Self {
        self.sources.instances.total = Some(count);
        self
    }

    /// An `EndpointPickerConfig`, or the name of a built-in one such as `round-robin`.
    pub fn router_config(mut self, path: impl Into<PathBuf>) -> Self {
        self.sources.router.configs = vec![path.into()];
        self
    }

    /// A workload spec, in place of the scenario's.
    pub fn workload_spec(mut self, path: impl Into<PathBuf>) -> Self {
        self.synthetic.spec = Some(path.into());
        self
    }

    /// Poisson arrivals, at this many requests a second.
    pub fn rate(mut self, per_second: f64) -> Self {
        self.synthetic.rate = Some(per_second);
        self
    }

    /// Users who each send again, after `think_time`, when their reply ends.
    pub fn concurrency(mut self, count: u32, think_time: Duration) -> Self {
        self.synthetic.users = Some(Users { count, think_time: simulated(think_time) });
        self
    }

    /// The mean length of a prompt.
    pub fn prompt_tokens(mut self, mean: u32) -> Self {
        self.synthetic.prompt.mean = Some(mean);
        self
    }

    /// The mean length of a reply.
    pub fn output_tokens(mut self, mean: u32) -> Self {
        self.synthetic.output.mean = Some(mean);
        self
    }

    /// The requests to send.
    pub fn num_requests(mut self, count: u64) -> Self {
        self.synthetic.requests = Some(count);
        self
    }

    /// A trace to replay, in place of synthetic traffic. Its format is recognised by its content.
    pub fn trace(mut self, path: impl Into<PathBuf>) -> Self {
        self.trace = Some(ReplayOptions { path: path.into(), ..ReplayOptions::default() });
        self
    }

    /// How many independent copies of the trace to replay at once.
    pub fn trace_copies(mut self, copies: f64) -> Self {
        self.trace_copies = Some(copies);
        self
    }

    /// The seed of every random choice.
    pub fn seed(mut self, seed: u64) -> Self {
        self.sources.seed = Some(seed);
        self
    }

    /// Ends the run after this much simulated time.
    pub fn horizon(mut self, length: Duration) -> Self {
        self.sources.horizon = Some(SimTime::ZERO + simulated(length));
        self
    }

    /// Leaves this much of the run's start out of the figures.
    pub fn warmup(mut self, length: Duration) -> Self {
        self.sources.measure.warmup = simulated(length);
        self
    }
}

fn simulated(length: Duration) -> SimDuration {
    SimDuration::from_micros(length.as_micros().try_into().unwrap_or(u64::MAX))
}
