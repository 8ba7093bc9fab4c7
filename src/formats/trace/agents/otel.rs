//! OpenTelemetry spans that follow the conventions for generative AI.

use fleetwarp_base::number::Number;
use fleetwarp_workload::agentic::{AgentSession, Call, MAIN_AGENT};
use fleetwarp_workload::spec::MAX_TOKENS;
use fleetwarp_workload::trace::Row;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Problem, SessionWarnings};
use crate::trace::builder::ZERO_TOKENS;
use crate::trace::log::iso_8601_us;

/// Each count's current name, its older one, and the messages that it counts.
const INPUT: [&str; 3] =
    ["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "gen_ai.input.messages"];
const OUTPUT: [&str; 3] =
    ["gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "gen_ai.output.messages"];
/// The tokens read from the cache and written to it, each under its names.
const CACHED: [[&str; 3]; 2] = [
    ["gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens", ""],
    ["gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_creation_input_tokens", ""],
];
const OUTPUT_TEXT: &str = "gen_ai.output.text";
/// The usual rule of thumb for English.
const CHARACTERS_PER_TOKEN: usize = 4;

/// Which spans become calls.
#[derive(Clone, Copy, Debug, Default)]
pub struct SpanOptions {
    pub include_errors: bool,
    /// Takes a count that is missing from the length of the messages.
    pub estimate_tokens: bool,
}

#[derive(Deserialize)]
pub struct Document {
    spans: Vec<Span>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Span {
    name: String,
    session_id: Option<String>,
    trace_id: Option<String>,
    start_time: Option<String>,
    end_time: Option<String>,
    attributes: Map<String, Value>,
    status: Value,
}

impl Document {
    /// Its calls in order of their start, so parallel ones become a chain.
    pub fn read(
        self,
        number: u64,
        options: SpanOptions,
        warnings: &mut SessionWarnings,
    ) -> Result<AgentSession, Problem> {
        let mut calls = Vec::new();
        // The conventions count cached tokens in the input, but some exporters pass a provider's on.
        let adds_cached = self.spans.iter().any(|span| {
            span.count(INPUT)
                .is_ok_and(|input| input.is_some_and(|input| input < span.cached_tokens()))
        });
        for (index, span) in self.spans.iter().enumerate().filter(|(_, span)| span.is_chat()) {
            let in_place = |(problem, remedy)| (format!("spans[{index}]: {problem}"), remedy);
            let mut call = span.call(options, warnings).map_err(in_place)?;
            if let Some(Call { row, .. }) = call.as_mut().filter(|_| adds_cached) {
                row.own_tokens = (row.own_tokens + span.cached_tokens()).min(MAX_TOKENS);
            }
            calls.extend(call);
        }
        calls.sort_by_key(|call| call.row.time_us);
        let ids = self.spans.into_iter().flat_map(|span| [span.session_id, span.trace_id]);
        let name = ids.flatten().find(|id| !id.is_empty()).unwrap_or(format!("session_{number}"));
        Ok(AgentSession { name, calls, parents: vec![MAIN_AGENT] })
    }
}

impl Span {
    fn is_chat(&self) -> bool {
        let operation = self.attributes.get("gen_ai.operation.name");
        self.name.starts_with("chat ")
            || self.attributes.contains_key(INPUT[2])
            || operation.is_some_and(|name| name == "chat" || name == "text_completion")
    }

    fn call(
        &self,
        options: SpanOptions,
        warnings: &mut SessionWarnings,
    ) -> Result<Option<Call>, Problem> {
        let code = &self.status["code"];
        let failed = code == 2 || code.as_str().is_some_and(|name| name.ends_with("ERROR"));
        if failed && !options.include_errors {
            warnings.warn("a span that failed is left out");
            return Ok(None);
        }
        let mut count = |names| match self.count(names)? {
            None if options.estimate_tokens => {
                warnings.warn("a missing token count is estimated at 4 characters a token");
                Ok(Some(self.estimate(names)))
            }
            count => Ok::<_, Problem>(count),
        };
        let (Some(own_tokens), Some(output_tokens)) = (count(INPUT)?, count(OUTPUT)?) else {
            warnings.warn("a span without token counts is left out");
            return Ok(None);
        };
        if own_tokens.min(output_tokens) == 0 {
            warnings.warn(ZERO_TOKENS);
        }
        let time = |text: &Option<String>| text.as_deref().and_then(iso_8601_us);
        let no_start = || ("start_time is not in ISO 8601".to_owned(), "correct it");
        let time_us = time(&self.start_time).ok_or_else(no_start)?;
        let busy_us = time(&self.end_time).map_or(0, |end_us| (end_us - time_us).max(0) as u64);
        let row = Row { time_us, own_tokens, output_tokens, ..Row::default() };
        Ok(Some(Call { row, agent: MAIN_AGENT, busy_us, failed }))
    }

    fn count(&self, names: [&str; 3]) -> Result<Option<u32>, Problem> {
        let given = |name| self.attributes.get(name).filter(|value| !value.is_null());
        let Some(value) = given(names[0]).or(given(names[1])) else { return Ok(None) };
        match Number::deserialize(value).ok().and_then(Number::whole) {
            Some(count @ 0..=MAX_TOKENS) => Ok(Some(count)),
            _ => Err((format!("{} is not a count of tokens", names[0]), "correct it")),
        }
    }

    fn cached_tokens(&self) -> u32 {
        CACHED.into_iter().filter_map(|names| self.count(names).ok()?).sum()
    }

    fn estimate(&self, names: [&str; 3]) -> u32 {
        let text = self.attributes.get(OUTPUT_TEXT).filter(|_| names == OUTPUT);
        let messages = self.attributes.get(names[2]).or(text).unwrap_or(&Value::Null);
        let nested = messages.as_str().and_then(|text| serde_json::from_str(text).ok());
        characters(nested.as_ref().unwrap_or(messages)).div_ceil(CHARACTERS_PER_TOKEN).max(1) as u32
    }
}

/// The length of all the text in `value`.
fn characters(value: &Value) -> usize {
    match value {
        Value::String(text) => text.chars().count(),
        Value::Array(values) => values.iter().map(characters).sum(),
        Value::Object(map) => map.values().map(characters).sum(),
        _ => 0,
    }
}
