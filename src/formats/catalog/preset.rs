//! Workload presets: the lengths of a kind of traffic, without a rate or a request count.

use fleetwarp_base::bounded::{Int, MAX_TOKENS, OrUnset};
use fleetwarp_base::{InputError, yaml};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_yaml::Value;

use super::parse_commented;
use crate::Source;
use crate::scenario::{Thinking, WorkloadAcceptance};

/// The request lengths of a named kind of traffic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Preset {
    /// Tokens that all requests share.
    pub prefix_tokens: u32,
    pub prompt: Lengths,
    pub output: Lengths,
    pub acceptance: WorkloadAcceptance,
    /// Whether it states a `routing`, which is read only from a scenario.
    pub states_routing: bool,
}

/// A normal distribution of token counts, clamped so that `1 <= min <= mean <= max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lengths {
    pub mean: u32,
    pub stdev: u32,
    pub min: u32,
    pub max: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PresetFile {
    #[serde(default)]
    prefix_tokens: OrUnset<MAX_TOKENS>,
    prompt: LengthsFile,
    output: LengthsFile,
    category: Option<String>,
    thinking: Option<Thinking>,
    acceptance: Option<Value>,
    routing: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LengthsFile {
    tokens: Int<1, MAX_TOKENS>,
    #[serde(default)]
    tokens_stdev: OrUnset<MAX_TOKENS>,
    #[serde(default)]
    tokens_min: OrUnset<MAX_TOKENS>,
    #[serde(default)]
    tokens_max: OrUnset<MAX_TOKENS>,
}

impl Preset {
    pub(super) fn parse(source: &Source) -> Result<Preset, InputError> {
        Preset::unless_replay(source)?.ok_or_else(|| {
            let remedy = "choose a preset that states `prompt` and `output`";
            InputError::new(&source.origin, "replay", "replay presets cannot be run", remedy)
        })
    }

    /// A preset that replays a trace has no lengths.
    pub(crate) fn unless_replay(source: &Source) -> Result<Option<Preset>, InputError> {
        let origin = &source.origin;
        let document: Value = parse_commented(source)?;
        if document.get("replay").is_some() {
            return Ok(None);
        }
        let file: PresetFile = yaml::decode(origin, "", document)?;
        if file.prefix_tokens.0 > file.prompt.tokens.0 {
            let problem = "is above `prompt.tokens`";
            return Err(InputError::new(origin, "prefix_tokens", problem, "lower it"));
        }
        Ok(Some(Preset {
            prefix_tokens: file.prefix_tokens.0,
            prompt: file.prompt.resolve(origin, "prompt.tokens")?,
            output: file.output.resolve(origin, "output.tokens")?,
            states_routing: file.routing.is_some(),
            acceptance: WorkloadAcceptance {
                origin: origin.clone(),
                thinking: file.thinking,
                category: file.category,
                stated: file.acceptance,
            },
        }))
    }
}

impl LengthsFile {
    fn resolve(&self, origin: &str, place: &str) -> Result<Lengths, InputError> {
        let mean = self.tokens.0;
        let min = self.tokens_min.stated().unwrap_or(1);
        let max = self.tokens_max.stated().unwrap_or(MAX_TOKENS);
        if !(min..=max).contains(&mean) {
            let problem = format!("the mean, {mean}, is not between the bounds {min} and {max}");
            let remedy = "change it, `tokens_min` or `tokens_max`";
            return Err(InputError::new(origin, place, problem, remedy));
        }
        Ok(Lengths { mean, stdev: self.tokens_stdev.0, min, max })
    }
}
