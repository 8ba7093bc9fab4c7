//! The settings of an agentic benchmark: a workload spec's `replay` block, and those given over it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleetwarp_base::{InputError, yaml};
use fleetwarp_warp::SimDuration;
use fleetwarp_workload::agentic::{AgenticSpec, ContextLimit, DURATION_S};
use fleetwarp_workload::spec::MAX_USERS;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_yaml::Value;

use super::scenario::{Thinking, WorkloadAcceptance};
use super::trace::agents::read_corpus;

pub const SCENARIO: &str = "inferencex-agentx-mvp";
const GRACE_S: f64 = 30.0;
const IDLE_CAP_S: f64 = 10.0;
/// About 32 years, which also stands for a grace period without end.
const LONGEST_S: f64 = 1e9;

/// The settings that were given.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AgenticOptions {
    pub descriptor: Option<PathBuf>,
    pub corpus: Option<PathBuf>,
    pub corpus_folder: Option<PathBuf>,
    pub sha256: Option<String>,
    pub concurrency: Option<u32>,
    pub duration: Option<SimDuration>,
    pub grace: Option<SimDuration>,
    pub max_context: Option<ContextLimit>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    replay: Keys,
    #[serde(default, rename = "version")]
    _version: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Keys {
    scenario: Option<String>,
    corpus: CorpusKeys,
    concurrency: Option<u32>,
    random_seed: Option<u64>,
    benchmark_duration_s: Option<f64>,
    grace_period_s: Option<f64>,
    max_context_length: Option<Value>,
    cache_bust: Option<String>,
    system_idle_gap_cap_s: Option<f64>,
    trajectory_start: StartKeys,
    warmup: WarmupKeys,
    split_flattened_agents: bool,
    streaming: Option<bool>,
    ignore_eos: Option<bool>,
    ignore_trace_delays: Option<bool>,
    category: Option<String>,
    thinking: Option<Thinking>,
    acceptance: Option<Value>,
    #[serde(rename = "harness_version")]
    _harness_version: IgnoredAny,
}

/// The other keys tell where the corpus is from. Its format shows in its content.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CorpusKeys {
    source: Value,
    sha256: Option<String>,
    #[serde(rename = "loader")]
    _loader: IgnoredAny,
    #[serde(rename = "format")]
    _format: IgnoredAny,
    #[serde(rename = "encoding")]
    _encoding: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StartKeys {
    min_ratio: f64,
    max_ratio: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WarmupKeys {
    mode: Option<String>,
}

impl AgenticOptions {
    /// Reads the descriptor and the corpus.
    pub fn resolve(&self) -> Result<AgenticSpec, InputError> {
        let (origin, keys) = self.described()?;
        let error = |key: &str, remedy: &str| {
            InputError::new(&origin, format!("replay.{key}"), "is not valid", remedy)
        };
        if let Some((key, only)) = keys.broken_rule() {
            return Err(error(key, &format!("use `{only}`")));
        }
        let seconds = |key, value: Option<f64>, default| match value.unwrap_or(default) {
            seconds @ 0.0..=LONGEST_S => Ok(SimDuration::from_micros_f64(seconds * 1e6)),
            _ => Err(error(key, "give a number of seconds")),
        };
        let StartKeys { min_ratio, max_ratio } = keys.trajectory_start;
        let start_ratios = [min_ratio, max_ratio.unwrap_or(1.0)];
        if ![0.0, start_ratios[0], start_ratios[1], 1.0].is_sorted() {
            return Err(error("trajectory_start", "keep 0 <= min_ratio <= max_ratio <= 1"));
        }
        let limit = |value: &Value| serde_yaml::to_string(value).unwrap_or_default().trim().parse();
        let max_context = keys.max_context_length.as_ref().map(limit).transpose();
        let max_context = max_context.map_err(|remedy| error("max_context_length", remedy))?;
        let duration = seconds("benchmark_duration_s", keys.benchmark_duration_s, DURATION_S)?;
        let idle_cap = seconds("system_idle_gap_cap_s", keys.system_idle_gap_cap_s, IDLE_CAP_S)?;
        let grace_s =
            keys.grace_period_s.map(|it| if it == f64::INFINITY { LONGEST_S } else { it });
        let path = self.corpus(&keys.corpus)?;
        Ok(AgenticSpec {
            concurrency: lanes(self.concurrency.or(keys.concurrency))?,
            seed: keys.random_seed,
            duration: self.duration.unwrap_or(duration),
            grace: self.grace.unwrap_or(seconds("grace_period_s", grace_s, GRACE_S)?),
            max_context: self.max_context.or(max_context).unwrap_or(ContextLimit::MaxModelLen),
            idle_cap: Some(idle_cap).filter(|cap| *cap > SimDuration::ZERO),
            start_ratios,
            splits_flattened_agents: keys.split_flattened_agents,
            corpus: Arc::new(read_corpus(&path, self.sha256.clone().or(keys.corpus.sha256))?),
        })
    }

    pub fn corpus_path(&self) -> Result<PathBuf, InputError> {
        self.corpus(&self.described()?.1.corpus)
    }

    pub fn acceptance(&self) -> Result<WorkloadAcceptance, InputError> {
        let (origin, Keys { thinking, category, acceptance: stated, .. }) = self.described()?;
        Ok(WorkloadAcceptance { origin, thinking, category, stated })
    }

    /// The descriptor's name and its keys, which are all defaults if there is none.
    fn described(&self) -> Result<(String, Keys), InputError> {
        let Some(path) = &self.descriptor else { return Ok(Default::default()) };
        let origin = path.display().to_string();
        let Document { replay, .. } = yaml::parse(&origin, &crate::read_text(path)?)?;
        Ok((origin, replay))
    }

    /// Nothing is downloaded.
    fn corpus(&self, keys: &CorpusKeys) -> Result<PathBuf, InputError> {
        let name = keys.source["file"].as_str().unwrap_or("traces.jsonl");
        let in_folder = self.corpus_folder.as_deref().map(|folder: &Path| folder.join(name));
        self.corpus.clone().or(in_folder).ok_or_else(|| {
            let from = keys.source["huggingface"].as_str().unwrap_or("the benchmark's data set");
            let remedy = format!("download {name} from {from}, and give its path");
            InputError::new("‹corpus›", "", "is missing", remedy)
        })
    }
}

impl Keys {
    /// The first key that departs from the one value that the benchmark allows it, and that value.
    fn broken_rule(&self) -> Option<(&'static str, &'static str)> {
        let switch = |value: Option<bool>| value.map(|it| it.to_string());
        let rules = [
            ("scenario", self.scenario.clone(), SCENARIO),
            ("cache_bust", self.cache_bust.clone(), "first_turn_prefix"),
            ("warmup.mode", self.warmup.mode.clone(), "synthesized"),
            ("streaming", switch(self.streaming), "true"),
            ("ignore_eos", switch(self.ignore_eos), "true"),
            ("ignore_trace_delays", switch(self.ignore_trace_delays), "false"),
        ];
        let mut rules = rules.into_iter();
        rules.find_map(|(key, value, only)| (value? != only).then_some((key, only)))
    }
}

/// A benchmark's settings under the keys of the `replay` block, for a result file.
pub fn provenance(spec: &AgenticSpec) -> serde_json::Value {
    serde_json::json!({
        "scenario": SCENARIO,
        "corpus": {"path": spec.corpus.origin, "sha256": spec.corpus.sha256},
        "concurrency": spec.concurrency,
        "random_seed": spec.seed,
        "benchmark_duration_s": spec.duration.micros() as f64 / 1e6,
        "grace_period_s": spec.grace.micros() as f64 / 1e6,
    })
}

fn lanes(concurrency: Option<u32>) -> Result<u32, InputError> {
    concurrency.filter(|lanes| (1..=MAX_USERS).contains(lanes)).ok_or_else(|| {
        let remedy = format!("give the number of sessions to keep alive, from 1 to {MAX_USERS}");
        InputError::new("‹concurrency›", "", "is missing or out of range", remedy)
    })
}
