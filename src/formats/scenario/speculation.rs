//! The keys of speculative decoding: an engine's `speculative_config`, and the scenario's `acceptance`.

use fleetwarp_base::InputError;
use fleetwarp_base::bounded::{Fraction, Int, Positive};
use fleetwarp_pricing::Drafter;
use fleetwarp_pricing::deployment::speculation::{
    Acceptance, AcceptanceMeasure, DrafterKeys, canonical,
};
use serde::Deserialize;

use super::acceptance_profiles::{ProfileChoice, Thinking};
use super::reader::Reader;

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

pub(super) fn read_drafter(
    keys: DrafterKeys,
    reader: &mut Reader,
    place: &str,
) -> Result<Drafter, InputError> {
    let method = canonical(&keys.method);
    if !METHODS.contains(&method) {
        let problem = format!("`{method}` is not a speculative method");
        let remedy = format!("choose one of {}", METHODS.join(", "));
        return Err(reader.error(&format!("{place}.method"), problem, remedy));
    }
    let key = if place.ends_with("_config") { "model" } else { "draft_model" };
    let mut model = keys.draft_model.map(|name| (format!("{place}.{key}"), name));
    if let Some((place, _)) = model.take_if(|_| method != "draft_model") {
        reader.warn(&place, format!("is not read: `{method}` drafts with the graph's own drafter"));
    }
    let acceptance = keys.synthetic_acceptance_length.map(|length| Acceptance {
        place: format!("{place}.synthetic_acceptance_length"),
        measure: AcceptanceMeasure::Length(length.0),
        tokens: None,
    });
    Ok(Drafter {
        method: method.to_owned(),
        tokens: keys.num_spec_tokens.0 as u8,
        model,
        acceptance,
    })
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
    pub fn suiting(
        self,
        drafts: u8,
        origin: &dyn std::fmt::Display,
        place: &str,
    ) -> Result<Acceptance, InputError> {
        let stated = self.read(origin, place)?;
        let error = |(problem, remedy)| InputError::new(origin, place, problem, remedy);
        stated.rates(drafts).map_err(error)?;
        Ok(stated)
    }

    fn read(self, origin: &dyn std::fmt::Display, place: &str) -> Result<Acceptance, InputError> {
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
