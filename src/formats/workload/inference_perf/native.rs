//! inference-perf's own configuration files, as its version 0.7 reads them.
//!
//! Only `load` and `data` describe traffic. Their keys that concern the tool's own processes or
//! files are passed over, and any other that is not read gets a warning.

use std::cell::RefCell;
use std::collections::BTreeMap;

use fleetwarp_base::scalar::{Real, Seed, Text, Whole};
use fleetwarp_base::{InputError, yaml};
use serde::Deserialize;
use serde_yaml::{Mapping, Value};

use super::super::document::mapping;
use super::super::place::Place;
use super::super::tokens::TOKENS;
use super::{Benchmark, Stage, constant};
use crate::workload::Document;

const INERT_KEYS: &[&str] = &[
    "base_seed",
    "corpus_file_path",
    "num_workers",
    "worker_max_concurrency",
    "worker_max_tcp_connections",
];
/// A distribution that a spec has no name for becomes a table with at most this many rows.
const TABLE_ROWS: u64 = 256;

#[derive(Deserialize)]
struct ConfigKeys {
    load: LoadKeys,
    data: DataKeys,
}

#[derive(Deserialize)]
struct LoadKeys {
    #[serde(rename = "type", default)]
    kind: Text,
    #[serde(default)]
    stages: Vec<Value>,
    interval: Option<Real>,
    request_timeout: Option<Real>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `num_requests` and `concurrency_level`")]
struct ConcurrentStageKeys {
    num_requests: Whole,
    concurrency_level: Whole,
}

#[derive(Deserialize)]
struct DataKeys {
    #[serde(rename = "type", default)]
    kind: Text,
    input_distribution: Option<Value>,
    output_distribution: Option<Value>,
    shared_prefix: Option<SharedPrefixKeys>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a map of the prompts' numbers and lengths")]
struct SharedPrefixKeys {
    #[serde(alias = "num_groups")]
    num_unique_system_prompts: Option<Whole>,
    #[serde(alias = "num_prompts_per_group")]
    num_users_per_system_prompt: Option<Whole>,
    system_prompt_len: Option<Whole>,
    question_len: Option<Value>,
    output_len: Option<Value>,
    question_distribution: Option<Value>,
    output_distribution: Option<Value>,
    enable_multi_turn_chat: Option<bool>,
    seed: Option<Seed>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a number of tokens, or a distribution")]
struct LengthKeys {
    #[serde(rename = "type")]
    kind: Kind,
    min: Option<Whole>,
    max: Option<Whole>,
    mean: Option<Real>,
    #[serde(alias = "std")]
    std_dev: Option<Real>,
    variance: Option<Real>,
    skew: Real,
    #[serde(rename = "total_count")]
    _total_count: Whole,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    #[default]
    Normal,
    SkewNormal,
    Lognormal,
    Uniform,
    Poisson,
    Fixed,
}

impl Document {
    /// Reads a configuration of inference-perf, or a spec with an `inference_perf` block.
    pub fn of_inference_perf(origin: &str, text: &str) -> Result<Document, InputError> {
        let warnings = RefCell::default();
        let top = Place::top(origin, &warnings);
        let file: Value = yaml::parse(&origin, text)?;
        if file.get("inference_perf").is_some() {
            return Document::parse(origin, text);
        }
        if file.get("load").is_none() {
            let remedy = "give a configuration of inference-perf, or a spec with such a block";
            return Err(top.error("has neither `load` nor `inference_perf`", remedy));
        }
        let ConfigKeys { load, data } = top.decode(file)?;
        let (load_place, data_place) = (top.key("load"), top.key("data"));
        let mut benchmark = data.benchmark(load.stages(&load_place)?, &data_place)?;
        if let Some(Real(seconds)) = load.request_timeout {
            let seconds = load_place.key("request_timeout").within(seconds, 0.0..=1e9)?;
            benchmark.common.extend(mapping!("timeout": (seconds * 1e6).round() as u64));
        }
        warn_of_unread(&load.others, &load_place);
        warn_of_unread(&data.others, &data_place);
        let seed = data.shared_prefix.and_then(|shared| shared.seed).map_or(42, |seed| seed.0);
        let mut keys = mapping!("seed": seed);
        keys.extend(benchmark.keys(&load_place.key("stages"), &data_place.key("shared_prefix"))?);
        Ok(Document { warnings: warnings.take(), ..Document::new(origin, keys) })
    }
}

fn warn_of_unread(others: &BTreeMap<String, Value>, place: &Place) {
    let unread = others
        .iter()
        .filter(|(key, value)| !value.is_null() && !INERT_KEYS.contains(&key.as_str()));
    unread.for_each(|(key, _)| place.key(key).warn("is not carried over"));
}

impl LoadKeys {
    fn stages(&self, place: &Place) -> Result<Vec<Stage>, InputError> {
        let is_closed = match self.kind.0.as_str() {
            "" | "constant" | "poisson" => false,
            "concurrent" => true,
            other => {
                let remedy = "use constant, poisson or concurrent; `fleetwarp replay` runs traces";
                return Err(place.key("type").error(format!("`{other}` has no spec"), remedy));
            }
        };
        let pause =
            place.key("interval").within(self.interval.map_or(1.0, |it| it.0), 0.0..=1e9)?;
        let mut clock_us = 0u64;
        let stages = self.stages.iter().enumerate().map(|(index, stage)| {
            let place = place.key("stages").index(index);
            if is_closed {
                let keys: ConcurrentStageKeys = place.decode(stage.clone())?;
                let concurrency = keys.concurrency_level.0;
                place.key("concurrency_level").within(concurrency as f64, 1.0..=1e6)?;
                return Ok(Stage::Closed { concurrency, requests: keys.num_requests.0 });
            }
            let super::StageKeys { rate, duration } = place.decode(stage.clone())?;
            let stage = Stage::open(rate, duration, &mut clock_us, &place);
            clock_us = clock_us.saturating_add((pause * 1e6) as u64);
            stage
        });
        stages.collect()
    }
}

impl DataKeys {
    fn benchmark(&self, stages: Vec<Stage>, place: &Place) -> Result<Benchmark, InputError> {
        match self.kind.0.as_str() {
            "shared_prefix" => {
                let place = place.key("shared_prefix");
                place.required(&self.shared_prefix)?.benchmark(stages, &place)
            }
            "random" | "synthetic" => {
                let read = |key: &str, value| {
                    let place = place.key(key);
                    distribution(place.required(value)?, &place)
                };
                let common = mapping! {
                    "input_distribution": read("input_distribution", &self.input_distribution)?,
                    "output_distribution": read("output_distribution", &self.output_distribution)?,
                };
                Ok(Benchmark {
                    stages,
                    exact_counts: true,
                    prompts: 1,
                    users_a_prompt: 1,
                    common,
                    ..Benchmark::default()
                })
            }
            other => Err(place.key("type").error(
                format!("`{other}` takes its lengths from a data set, which is not in this file"),
                "use shared_prefix, random or synthetic",
            )),
        }
    }
}

impl SharedPrefixKeys {
    fn benchmark(&self, stages: Vec<Stage>, place: &Place) -> Result<Benchmark, InputError> {
        let length = |keys: [(&str, &Option<Value>); 2]| {
            let given = keys.into_iter().find_map(|(key, value)| Some((key, value.as_ref()?)));
            given.map_or(Ok(constant(50.0)), |(key, value)| distribution(value, &place.key(key)))
        };
        let question = [
            ("question_distribution", &self.question_distribution),
            ("question_len", &self.question_len),
        ];
        let output =
            [("output_distribution", &self.output_distribution), ("output_len", &self.output_len)];
        let chats = self.enable_multi_turn_chat.unwrap_or(false);
        if chats && matches!(stages.first(), Some(Stage::Closed { .. })) {
            let problem = "cannot be combined with concurrent stages in a spec";
            return Err(place
                .key("enable_multi_turn_chat")
                .error(problem, "give the stages rates"));
        }
        let mut benchmark = Benchmark {
            stages,
            repeats: false,
            exact_counts: true,
            prompts: self.num_unique_system_prompts.map_or(10, |count| count.0),
            users_a_prompt: self.num_users_per_system_prompt.map_or(10, |count| count.0),
            prefix_tokens: self.system_prompt_len.map_or(100, |tokens| tokens.0),
            common: mapping!("input_distribution": length(question)?, "output_distribution": length(output)?),
            chat: chats.then_some("accumulate"),
        };
        let requests = benchmark.stages.iter().fold(0, |sum, it| it.requests().saturating_add(sum));
        // The tool has one question for each user, and sends them again once all are used.
        benchmark.repeats = !chats && requests > benchmark.users();
        Ok(benchmark)
    }
}

/// A length as a spec's distribution.
fn distribution(value: &Value, place: &Place) -> Result<Mapping, InputError> {
    if !value.is_mapping() {
        let Whole(tokens) = place.decode(value.clone())?;
        return Ok(constant(place.within(tokens as f64, TOKENS)?));
    }
    let keys: LengthKeys = place.decode(value.clone())?;
    let (min, max) = (keys.min.map_or(10, |it| it.0), keys.max.map_or(1024, |it| it.0));
    place.key("max").within(max as f64, TOKENS)?;
    place.key("min").within(min as f64, 0.0..=max as f64)?;
    let mean = place.key("mean").within(keys.mean.map_or(512.0, |it| it.0), TOKENS)?;
    let std_dev = keys.variance.map(|it| it.0.sqrt()).or(keys.std_dev.map(|it| it.0));
    let std_dev = place.key("std_dev").within(std_dev.unwrap_or(200.0), TOKENS)?;
    Ok(match keys.kind {
        Kind::Fixed => constant(mean),
        Kind::Uniform => table(min, max, min as f64..max as f64, |_| 1.0),
        Kind::Poisson => {
            let (mean, reach) = (mean.max(1.0), 8.0 * mean.max(1.0).sqrt());
            let chance = |n: f64| libm::exp(n * libm::log(mean) - mean - libm::lgamma(n + 1.0));
            table(min, max, (mean - reach).max(0.0)..mean + reach, chance)
        }
        Kind::SkewNormal if std_dev > 0.0 => {
            let density = |tokens: f64| {
                let z = (tokens - mean) / std_dev;
                libm::exp(-z * z / 2.0) * libm::erfc(-keys.skew.0 * z / std::f64::consts::SQRT_2)
            };
            table(min, max, mean - 6.0 * std_dev..mean + 6.0 * std_dev, density)
        }
        Kind::Lognormal if mean > 0.0 => {
            let variance = libm::log1p((std_dev / mean).powi(2));
            let (mu, sigma) = (libm::log(mean) - variance / 2.0, variance.sqrt());
            mapping!("type": "lognormal", "params": {"mu": mu, "sigma": sigma, "min": min, "max": max})
        }
        _ => {
            mapping!("type": "gaussian", "params": {"mean": mean, "std_dev": std_dev, "min": min, "max": max})
        }
    })
}

/// An empirical distribution with `density` over `support`, clamped to `min..=max`.
fn table(
    min: u64,
    max: u64,
    support: std::ops::Range<f64>,
    density: impl Fn(f64) -> f64,
) -> Mapping {
    let (first, last) = (support.start.floor() as i64, support.end.ceil() as i64);
    let step = (last.abs_diff(first) + 1).div_ceil(TABLE_ROWS) as i64;
    let mut weights = BTreeMap::<u64, f64>::new();
    for start in (first..=last).step_by(step as usize) {
        let width = step.min(last + 1 - start);
        let middle = start + width / 2;
        let tokens = (middle.max(0) as u64).clamp(min, max);
        *weights.entry(tokens).or_default() += density(middle as f64) * width as f64;
    }
    let total: f64 = weights.values().sum();
    weights.values_mut().for_each(|weight| *weight = (*weight / total * 1e6).round() / 1e6);
    weights.retain(|_, weight| *weight > 0.0);
    mapping!("type": "empirical", "params": weights)
}
