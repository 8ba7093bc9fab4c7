//! Speculative decoding: an engine's drafter, and how many of its drafts pass.

use fleetwarp_base::InputError;
use fleetwarp_base::bounded::{Int, Positive};
use serde::Deserialize;

use super::Deployment;

/// How an engine drafts.
#[derive(Clone, Debug, PartialEq)]
pub struct Drafter {
    /// vLLM's name for the method, with `mtp` for every `<family>_mtp`.
    pub method: String,
    /// The drafts proposed each time.
    pub tokens: u8,
    /// The key path that names a separate model of the catalog, and the name.
    pub model: Option<(String, String)>,
    /// vLLM's `synthetic_acceptance_length`, or what the workload or the registry has supplied.
    pub acceptance: Option<Acceptance>,
}

/// How many drafts pass.
#[derive(Clone, Debug, PartialEq)]
pub struct Acceptance {
    /// The key path that states it.
    pub place: String,
    pub measure: AcceptanceMeasure,
    /// The number of drafts that it was measured with.
    pub tokens: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AcceptanceMeasure {
    /// The mean tokens gained by a step, the one that needs no draft included.
    Length(f64),
    /// The mean share of the drafts that pass.
    Rate(f64),
    /// For each position, the chance that all drafts up to it pass.
    PerPosition(Vec<f64>),
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DrafterKeys {
    pub method: String,
    #[serde(alias = "num_speculative_tokens")]
    pub num_spec_tokens: Int<1, 255>,
    #[serde(alias = "model")]
    pub draft_model: Option<String>,
    pub synthetic_acceptance_length: Option<Positive>,
}

impl Drafter {
    /// For each position, the chance that all drafts up to it pass.
    pub fn acceptance(&self, deployment: &Deployment) -> Result<Vec<f64>, InputError> {
        let Some(stated) = deployment.acceptance.as_ref().or(self.acceptance.as_ref()) else {
            let problem = format!("is missing, but {} drafts tokens", deployment.place);
            let remedy = "state how many pass, such as `{value: {acceptance_length: 2.5}}`";
            return Err(deployment.origin.error("acceptance", problem, remedy));
        };
        let rates = stated.rates(self.tokens);
        rates.map_err(|(problem, remedy)| deployment.origin.error(&stated.place, problem, remedy))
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
    pub fn rates(&self, tokens: u8) -> Result<Vec<f64>, (String, String)> {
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

/// The name of a method, with `mtp` for every `<family>_mtp`.
pub fn canonical(method: &str) -> &str {
    if method.ends_with("_mtp") { "mtp" } else { method }
}
