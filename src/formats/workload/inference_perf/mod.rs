//! Load as the benchmark tool inference-perf describes it: stages, and users of shared prompts.

mod native;

use fleetwarp_base::InputError;
use fleetwarp_base::scalar::{Real, Whole};
use serde::Deserialize;
use serde_yaml::{Mapping, Value};

use super::arrival::RATES;
use super::document::mapping;
use super::place::Place;
use super::tokens::TOKENS;

/// Each user of each stage is written out, and takes some kilobytes while it is read.
const MAX_CLIENTS: u64 = 100_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `stages` and `shared_prefix`")]
struct BlockKeys {
    stages: Vec<StageKeys>,
    shared_prefix: SharedPrefixKeys,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `rate` and `duration`")]
struct StageKeys {
    rate: Real,
    duration: Whole,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map of the prompts' numbers and lengths")]
struct SharedPrefixKeys {
    num_unique_system_prompts: Whole,
    num_users_per_system_prompt: Whole,
    #[serde(default)]
    system_prompt_len: Whole,
    question_len: Whole,
    output_len: Whole,
    enable_multi_turn_chat: Option<bool>,
}

/// A benchmark, from either kind of file.
#[derive(Default)]
struct Benchmark {
    stages: Vec<Stage>,
    /// Whether each stage sends just rate x seconds requests, or that many on average.
    exact_counts: bool,
    prompts: u64,
    users_a_prompt: u64,
    prefix_tokens: u64,
    /// Whether a user asks the same question every time, in every stage.
    repeats: bool,
    /// The keys that every client has.
    common: Mapping,
    /// With this `context_growth`, a user's requests in a stage are one session.
    chat: Option<&'static str>,
}

#[derive(Clone, Copy)]
enum Stage {
    Open { rate: f64, start_us: u64, end_us: u64 },
    Closed { concurrency: u64, requests: u64 },
}

/// The top-level keys that a spec's `inference_perf` block stands for.
pub fn write_out(block: Value, place: &Place) -> Result<Mapping, InputError> {
    let BlockKeys { stages, shared_prefix: shared } = place.decode(block)?;
    let (list, prefix) = (place.key("stages"), place.key("shared_prefix"));
    let mut clock_us = 0;
    let stages = stages.iter().enumerate().map(|(index, stage)| {
        Stage::open(stage.rate, stage.duration, &mut clock_us, &list.index(index))
    });
    let stages: Vec<Stage> = stages.collect::<Result<_, _>>()?;
    let tokens = |key: &str, Whole(tokens)| prefix.key(key).within(tokens as f64, TOKENS);
    let benchmark = Benchmark {
        exact_counts: stages.len() == 1,
        stages,
        prompts: shared.num_unique_system_prompts.0,
        users_a_prompt: shared.num_users_per_system_prompt.0,
        prefix_tokens: tokens("system_prompt_len", shared.system_prompt_len)? as u64,
        repeats: false,
        common: mapping! {
            "input_distribution": constant(tokens("question_len", shared.question_len)?),
            "output_distribution": constant(tokens("output_len", shared.output_len)?),
        },
        chat: shared.enable_multi_turn_chat.unwrap_or(false).then_some(""),
    };
    benchmark.keys(&list, &prefix)
}

fn constant(tokens: f64) -> Mapping {
    mapping!("type": "constant", "params": {"value": tokens as u64})
}

impl Stage {
    /// A stage that starts at `clock_us`, which moves to its end.
    fn open(
        Real(rate): Real,
        Whole(seconds): Whole,
        clock_us: &mut u64,
        place: &Place,
    ) -> Result<Stage, InputError> {
        place.key("rate").within(rate, RATES)?;
        place.key("duration").within(seconds as f64, 1.0..=1e9)?;
        let start_us = *clock_us;
        *clock_us = start_us.saturating_add(seconds * 1_000_000);
        Ok(Stage::Open { rate, start_us, end_us: *clock_us })
    }

    fn requests(self) -> u64 {
        match self {
            // The margin keeps 0.29 x 100 from falling short of 29.
            Stage::Open { rate, start_us, end_us } => {
                (rate * (end_us - start_us) as f64 / 1e6 + 1e-9) as u64
            }
            Stage::Closed { requests, .. } => requests,
        }
    }
}

impl Benchmark {
    fn users(&self) -> u64 {
        self.prompts.saturating_mul(self.users_a_prompt)
    }

    fn keys(&self, stages: &Place, prompts: &Place) -> Result<Mapping, InputError> {
        if self.stages.iter().all(|stage| stage.requests() == 0) {
            return Err(stages.error("send no request", "list a stage that is long enough for one"));
        }
        let most = MAX_CLIENTS / self.stages.len() as u64;
        if !(1..=most).contains(&self.users()) {
            let problem = format!("has {} users in all", self.users());
            return Err(prompts.error(problem, format!("give it 1 to {most}")));
        }
        let (mut clients, mut phases) = (Vec::new(), Vec::new());
        for (index, &stage) in self.stages.iter().enumerate() {
            let users =
                (0..self.users()).map(|n| (n / self.users_a_prompt, n % self.users_a_prompt));
            clients.extend(users.filter_map(|(prompt, user)| self.client(index, prompt, user)));
            if let Stage::Closed { concurrency, requests } = stage {
                let name = format!("stage-{index}");
                phases.push(
                    mapping!("name": name, "num_requests": requests, "concurrency": concurrency),
                );
            }
        }
        let lists = [("phases", phases), ("clients", clients)].into_iter();
        let lists = lists.filter(|(_, list)| !list.is_empty());
        Ok(lists.map(|(key, list)| (key.into(), list.into())).collect())
    }

    /// One user in one stage, unless the stage has too few requests to give it any.
    fn client(&self, stage: usize, prompt: u64, user: u64) -> Option<Mapping> {
        let (name, stage_name) = (format!("prompt-{prompt}"), format!("stage-{stage}"));
        let several = if self.stages.len() > 1 { format!("{stage_name}-") } else { String::new() };
        let mut client = mapping! {
            "id": format!("{several}{name}-user-{user}"),
            "tenant_id": name,
            "slo_class": "standard",
            "arrival": {"process": "poisson"},
        };
        client.extend(match self.stages[stage] {
            Stage::Closed { .. } => mapping!("rate_fraction": 1, "phase": stage_name),
            Stage::Open { rate, start_us, end_us } => {
                // The remainder goes round the prompts before any has a second user.
                let later =
                    self.stages[stage].requests().saturating_sub(user * self.prompts + prompt);
                let window = mapping!("start_us": start_us, "end_us": end_us);
                self.timing(rate, window, later.div_ceil(self.users()))?
            }
        });
        client.extend(self.common.clone());
        if self.prefix_tokens > 0 {
            client.extend(mapping!("prefix_group": name, "prefix_length": self.prefix_tokens));
        }
        if self.repeats {
            client.extend(mapping!("repeated_prompt": format!("{name}-user-{user}")));
        }
        Some(client)
    }

    /// The keys that make a user send its share, `requests`, of a stage at `rate`.
    fn timing(&self, rate: f64, mut window: Mapping, requests: u64) -> Option<Mapping> {
        let own_rate = rate / self.users() as f64;
        let mut keys = mapping!("rate": own_rate);
        match self.chat {
            Some(growth) => keys.extend(mapping!("reasoning": {"multi_turn": {
                "max_rounds": requests,
                "think_time_us": (1e6 / own_rate).round() as u64,
                "context_growth": growth,
                "single_session": true,
            }})),
            None if self.exact_counts => window.extend(mapping!("num_requests": requests)),
            None => {}
        }
        keys.extend(mapping!("lifecycle": {"windows": [window]}));
        (requests > 0 || (self.chat.is_none() && !self.exact_counts)).then_some(keys)
    }
}
