//! Recorded sessions of agents, and the benchmark that replays them.

mod benchmark;
mod session;

use std::sync::Arc;

pub use session::{AgentSession, Call, MAIN_AGENT};

use fleetwarp_base::InputError;
use fleetwarp_warp::{SimDuration, SimTime};

use super::{DEFAULT_SEED, Demand};

/// The benchmark's own rules ask for at least this long a run.
pub const DURATION_S: f64 = 900.0;

/// The benchmark's settings. A clone shares the corpus.
#[derive(Clone, Debug)]
pub struct AgenticSpec {
    pub corpus: Arc<AgentCorpus>,
    /// Sessions alive at once, each with its sub-agents.
    pub concurrency: u32,
    pub seed: Option<u64>,
    pub duration: SimDuration,
    pub grace: SimDuration,
    pub max_context: ContextLimit,
    pub idle_cap: Option<SimDuration>,
    /// How far through its first session a lane joins it, at least and at most.
    pub start_ratios: [f64; 2],
    /// It gets a warning, and has no other effect.
    pub splits_flattened_agents: bool,
}

#[derive(Debug)]
pub struct AgentCorpus {
    pub origin: String,
    /// The sum that its file was checked against.
    pub sha256: Option<String>,
    /// There is at least one, and each has its calls in time order.
    pub sessions: Vec<AgentSession>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ContextLimit {
    Tokens(u32),
    MaxModelLen,
}

impl std::str::FromStr for ContextLimit {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<ContextLimit, &'static str> {
        match text.parse() {
            Ok(tokens @ 1..) => Ok(ContextLimit::Tokens(tokens)),
            _ if text == "max_model_len" => Ok(ContextLimit::MaxModelLen),
            _ => Err("give a number of tokens, or max_model_len"),
        }
    }
}

impl AgenticSpec {
    /// A seed that is `None` is the benchmark's own.
    pub fn demand(
        &self,
        seed: Option<u64>,
        horizon: Option<SimTime>,
        max_model_len: u32,
    ) -> Result<Demand, InputError> {
        let limit = match self.max_context {
            ContextLimit::Tokens(tokens) => tokens,
            ContextLimit::MaxModelLen => max_model_len,
        };
        let AgentCorpus { origin, sessions, warnings, .. } = &*self.corpus;
        let fits = |call: &Call| call.row.prompt_tokens() + call.row.output_tokens <= limit;
        let fitting = Vec::from_iter(sessions.iter().filter(|it| it.calls.iter().all(fits)));
        let (all, too_long) = (sessions.len(), sessions.len() - fitting.len());
        let left_out =
            format!("{too_long} of {all} sessions are left out, being over {limit} tokens");
        if fitting.is_empty() {
            let remedy = "raise ‹max_context_length› or the engine's max_model_len";
            return Err(InputError::new(origin, "", left_out, remedy));
        }
        let seed = seed.or(self.seed).unwrap_or(DEFAULT_SEED);
        let mut workload = benchmark::workload(self, fitting, seed);
        workload.warnings = warnings.clone();
        workload.warnings.extend((too_long > 0).then(|| format!("{origin}: {left_out}")));
        workload.warnings.extend(self.departures().map(str::to_owned));
        workload.benchmark = Some(AgenticSpec { seed: Some(seed), ..self.clone() });
        Ok(Demand { workload, seed, horizon, has_default_length: false })
    }

    /// Where the run is not the benchmark that it names.
    fn departures(&self) -> impl Iterator<Item = &'static str> {
        let departures = [
            (
                (self.duration.micros() as f64) < DURATION_S * 1e6,
                "‹benchmark_duration›: the benchmark's rules ask for at least 15m",
            ),
            (
                self.idle_cap.is_some() && self.concurrency > 1,
                "replay.system_idle_gap_cap_s: is applied to a single lane only, so times in which \
                 all lanes pause are not cut short",
            ),
            (
                self.splits_flattened_agents,
                "replay.split_flattened_agents: is not applied; only recorded sub-agents run apart",
            ),
        ];
        departures.into_iter().filter_map(|(holds, text)| holds.then_some(text))
    }
}
