//! Speculative decoding: an engine's drafter, and how many of its drafts pass.

use serde::Deserialize;

use super::acceptance_profiles::{ProfileChoice, Thinking};
use super::reader::Reader;
use super::{Pool, Scenario};
use crate::base::InputError;
use crate::base::bounded::{Fraction, Int, Positive};

const METHODS: [&str; 13] = [
    "mtp",
    "dspark",
    "dflash",
    "eagle",
    "eagle3",
    "draft_model",
    "medusa",
    "mlp_speculator",
    "ngram",
    "ngram_gpu",
    "suffix",
    "extract_hidden_states",
    "custom_class",
];

/// How an engine drafts.
#[derive(Clone, Debug, PartialEq)]
pub struct Drafter {
    /// vLLM's name for the method, with `mtp` for every `<family>_mtp`.
    pub method: String,
    /// The drafts proposed each time.
    pub tokens: u8,
    /// The key path that names a separate model of the catalog, and the name.
    model: Option<(String, String)>,
    /// vLLM's `synthetic_acceptance_length`, or what the workload or the registry has supplied.
    pub(super) acceptance: Option<Acceptance>,
}

/// How many drafts pass.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Acceptance {
    /// The key path that states it.
    place: String,
    measure: AcceptanceMeasure,
    /// The number of drafts that it was measured with.
    tokens: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
enum AcceptanceMeasure {
    /// The mean tokens gained by a step, the one that needs no draft included.
    Length(f64),
    /// The mean share of the drafts that pass.
    Rate(f64),
    /// For each position, the chance that all drafts up to it pass.
    PerPosition(Vec<f64>),
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DrafterKeys {
    method: String,
    #[serde(alias = "num_speculative_tokens")]
    num_spec_tokens: Int<1, 255>,
    #[serde(alias = "model")]
    draft_model: Option<String>,
    synthetic_acceptance_length: Option<Positive>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AcceptanceKeys {
    value: Option<ValueKeys>,
    profiles: Option<String>,
    thinking: Option<Thinking>,
    category: Option<String>,
    fallback_category: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ValueKeys {
    pub num_spec_tokens: Option<Int<1, 255>>,
    acceptance_length: Option<Positive>,
    acceptance_rate: Option<Fraction>,
    per_position_rates: Option<Vec<Fraction>>,
    #[serde(rename = "source")]
    _source: Option<String>,
}

impl Scenario {
    pub fn states_acceptance(&self) -> bool {
        self.acceptance.is_some()
    }
}

impl Pool {
    /// Its drafter, unless that is a lookup.
    pub(in crate::formats) fn drafting_network(&self) -> Option<&Drafter> {
        self.engine.drafter.as_ref().filter(|drafter| !drafter.is_lookup())
    }

    /// The key path that names a model to draft with, and the name.
    pub(in crate::formats) fn draft_model(&self) -> Option<(&str, &str)> {
        let (place, name) = self.engine.drafter.as_ref()?.model.as_ref()?;
        Some((place, name))
    }
}

impl Drafter {
    /// For each position, the chance that all drafts up to it pass.
    pub fn acceptance(&self, scenario: &Scenario, pool: &Pool) -> Result<Vec<f64>, InputError> {
        let Some(stated) = scenario.acceptance.as_ref().or(self.acceptance.as_ref()) else {
            let problem = format!("is missing, but {} drafts tokens", pool.place);
            let remedy = "state how many pass, such as `{value: {acceptance_length: 2.5}}`";
            return Err(scenario.error("acceptance", problem, remedy));
        };
        let rates = stated.rates(self.tokens);
        rates.map_err(|(problem, remedy)| scenario.error(&stated.place, problem, remedy))
    }

    /// Whether this is the method that a graph calls `name`.
    pub fn is(&self, name: &str) -> bool {
        self.method == canonical(name)
    }

    /// Whether it drafts from the model's hidden states, as EAGLE does.
    pub fn reads_hidden_states(&self) -> bool {
        matches!(self.method.as_str(), "mtp" | "eagle" | "eagle3" | "dflash" | "dspark")
    }

    /// Whether drafts come from the request's own text, and not from a network.
    pub fn is_lookup(&self) -> bool {
        matches!(self.method.as_str(), "ngram" | "ngram_gpu" | "suffix")
    }
}

impl Acceptance {
    /// For each of `tokens` positions, the chance that all drafts up to it pass. A mean alone is
    /// spread as vLLM spreads it: whole drafts first. An error is a problem and its remedy.
    fn rates(&self, tokens: u8) -> Result<Vec<f64>, (String, String)> {
        let drafts = f64::from(tokens);
        if let Some(stated) = self.tokens.filter(|stated| *stated != u32::from(tokens)) {
            let problem = format!("is for {stated} drafts, but the engine makes {tokens}");
            return Err((problem, "make the two equal".to_owned()));
        }
        let (passing, range) = match &self.measure {
            AcceptanceMeasure::PerPosition(rates) => return Ok(rates.clone()),
            AcceptanceMeasure::Length(length) => (length - 1.0, format!("1 to {}", drafts + 1.0)),
            AcceptanceMeasure::Rate(rate) => (rate * drafts, "0 to 1".to_owned()),
        };
        if !(0.0..=drafts).contains(&passing) {
            let problem = format!("is out of range for {tokens} drafts");
            return Err((problem, format!("give a number from {range}")));
        }
        Ok((0..tokens).map(|position| (passing - f64::from(position)).clamp(0.0, 1.0)).collect())
    }
}

impl DrafterKeys {
    pub fn read(self, reader: &mut Reader, place: &str) -> Result<Drafter, InputError> {
        let method = canonical(&self.method);
        if !METHODS.contains(&method) {
            let problem = format!("`{method}` is not a speculative method");
            let remedy = format!("choose one of {}", METHODS.join(", "));
            return Err(reader.error(&format!("{place}.method"), problem, remedy));
        }
        let key = if place.ends_with("_config") { "model" } else { "draft_model" };
        let mut model = self.draft_model.map(|name| (format!("{place}.{key}"), name));
        if let Some((place, _)) = model.take_if(|_| method != "draft_model") {
            reader.warn(
                &place,
                format!("is not read: `{method}` drafts with the graph's own drafter"),
            );
        }
        let acceptance = self.synthetic_acceptance_length.map(|length| Acceptance {
            place: format!("{place}.synthetic_acceptance_length"),
            measure: AcceptanceMeasure::Length(length.0),
            tokens: None,
        });
        Ok(Drafter {
            method: method.to_owned(),
            tokens: self.num_spec_tokens.0 as u8,
            model,
            acceptance,
        })
    }
}

impl AcceptanceKeys {
    pub fn read(self, reader: &Reader) -> Result<(Option<Acceptance>, ProfileChoice), InputError> {
        let AcceptanceKeys { value, profiles: set, thinking, category, fallback_category } = self;
        let stated = value.map(|value| value.read(&reader.origin, "acceptance.value"));
        Ok((stated.transpose()?, ProfileChoice { set, thinking, category, fallback_category }))
    }
}

impl ValueKeys {
    pub fn of_length(drafts: Int<1, 255>, length: Positive, rates: Option<Vec<Fraction>>) -> Self {
        ValueKeys {
            num_spec_tokens: Some(drafts),
            acceptance_length: Some(length),
            acceptance_rate: None,
            per_position_rates: rates,
            _source: None,
        }
    }

    /// What a file other than the scenario states, for an engine that makes `drafts` drafts.
    pub fn suiting(self, drafts: u8, origin: &str, place: &str) -> Result<Acceptance, InputError> {
        let stated = self.read(origin, place)?;
        let error = |(problem, remedy)| InputError::new(origin, place, problem, remedy);
        stated.rates(drafts).map_err(error)?;
        Ok(stated)
    }

    fn read(self, origin: &str, place: &str) -> Result<Acceptance, InputError> {
        let listed = self.per_position_rates.as_ref().map(|rates| rates.len() as u32);
        let tokens = self.num_spec_tokens.map(|tokens| tokens.0).or(listed);
        let error = |(problem, remedy)| InputError::new(origin, place, problem, remedy);
        let measure = self.measure(tokens.unwrap_or(0)).map_err(error)?;
        Ok(Acceptance { place: place.to_owned(), measure, tokens })
    }

    fn measure(self, drafts: u32) -> Result<AcceptanceMeasure, (&'static str, &'static str)> {
        let (mean, passing) = match (self.acceptance_length, self.acceptance_rate) {
            (Some(_), Some(_)) => return Err(("states both a length and a rate", "keep one")),
            (Some(Positive(length)), _) => (Some(AcceptanceMeasure::Length(length)), length - 1.0),
            (_, Some(Fraction(rate))) => {
                (Some(AcceptanceMeasure::Rate(rate)), rate * f64::from(drafts))
            }
            (None, None) => (None, 0.0),
        };
        let Some(rates) = self.per_position_rates else {
            let remedy = "add `acceptance_length`, `acceptance_rate` or `per_position_rates`";
            return mean.ok_or(("does not say how many drafts pass", remedy));
        };
        let rates: Vec<f64> = rates.into_iter().map(|rate| rate.0).collect();
        if rates.len() != drafts as usize || !rates.is_sorted_by(|a, b| a >= b) {
            let remedy = "give one for each draft, none above the one before";
            return Err(("has impossible `per_position_rates`", remedy));
        }
        if mean.is_some() && (rates.iter().sum::<f64>() - passing).abs() > 0.01 {
            return Err(("its `per_position_rates` do not add up to its mean", "keep one of them"));
        }
        Ok(AcceptanceMeasure::PerPosition(rates))
    }
}

fn canonical(method: &str) -> &str {
    if method.ends_with("_mtp") { "mtp" } else { method }
}
