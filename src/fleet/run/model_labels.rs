//! Decides which of the traffic's `model` labels the fleet's one model answers to.
//!
//! A label may ask for a model, or only record which one answered when the traffic was logged.

use std::collections::{BTreeMap, BTreeSet};

use fleetwarp_base::InputError;
use fleetwarp_workload::Client;

use crate::report::ModelLabels;
use crate::scenario::Scenario;

/// Words that tell checkpoints of one model apart, and leave its shape as it is.
const DECORATIONS: &[&str] = &[
    "meta",
    "nvidia",
    "instruct",
    "chat",
    "it",
    "base",
    "basic",
    "hf",
    "latest",
    "preview",
    "dynamic",
    "static",
    "quantized",
    "kv",
    "bf16",
    "fp16",
    "fp8",
    "fp4",
    "nvfp4",
    "mxfp4",
    "int8",
    "int4",
    "awq",
    "gptq",
    "w8a8",
    "w4a16",
];
/// BLIS's default model. Its example workloads carry this label whatever they are run on.
const BLIS_LABEL: &str = "qwen/qwen3-14b";
const REMEDY: &str = "correct the label, or accept it with ‹served_model_name›";
/// A warning lists at most this many labels.
const LISTED: usize = 5;

pub(super) struct Labelled<'a> {
    pub scenario: &'a Scenario,
    /// The catalog's models.
    pub known: &'a [String],
    /// Further names that the fleet answers to: those typed, and its adapters'.
    pub accepted: &'a [String],
    /// Whether the traffic is a recording.
    pub is_recorded: bool,
}

impl Labelled<'_> {
    /// Says for each client whether no pool serves it, or gives nothing if all are served.
    /// `rewritten` has the model that a router's rule puts in place of a client's own.
    pub fn sort(
        &self,
        clients: &[Client],
        rewritten: &BTreeMap<usize, String>,
        warnings: &mut Vec<String>,
    ) -> Result<(ModelLabels, Vec<bool>), InputError> {
        let model = &self.scenario.service.model;
        let own_label = |(index, client): (usize, &'_ Client)| {
            !rewritten.contains_key(&index) && client.adapter.is_empty() && !client.model.is_empty()
        };
        let labels = clients.iter().enumerate().filter(|it| own_label(*it));
        let labels: BTreeSet<&str> = labels.map(|(_, client)| client.model.as_str()).collect();
        let (own, others): (Vec<&str>, Vec<&str>) = labels.iter().partition(|it| self.is_own(it));

        // Traffic that names this model, or two that can be told apart, knows what it asks for.
        let models: BTreeSet<String> =
            others.iter().filter(|it| self.is_a_model(it)).map(|it| words(it).concat()).collect();
        let asks = own.iter().any(|it| is_spelling_of(it, model)) || models.len() > 1;
        // An exported run keeps its spec's clients, of which one without a label asks for this model.
        let is_log =
            self.is_recorded && !clients.iter().any(|it| it.model.is_empty() && !it.id.is_empty());
        let is_unserved = |label: &&str| {
            let is_a_record = is_log || *label == BLIS_LABEL || !self.is_a_model(model);
            asks || (self.is_a_model(label) && !is_a_record)
        };
        let (mut unserved, borrowed): (BTreeSet<&str>, BTreeSet<&str>) =
            others.iter().copied().partition(is_unserved);
        let targets = rewritten.values().map(String::as_str);
        unserved.extend(targets.filter(|it| !self.is_own(it) && self.is_a_model(it)));

        let is_refused = |(index, client): (usize, &Client)| match rewritten.get(&index) {
            Some(target) => unserved.contains(target.as_str()),
            None => client.adapter.is_empty() && unserved.contains(client.model.as_str()),
        };
        let refused: Vec<bool> = clients.iter().enumerate().map(is_refused).collect();
        let origin = &self.scenario.origin;
        if !refused.is_empty() && refused.iter().all(|it| *it) {
            let problem = format!("is {model}, but the traffic asks only for {}", list(&unserved));
            return Err(InputError::new(origin, "model", problem, REMEDY));
        }
        if !unserved.is_empty() {
            let problem =
                format!("no pool serves {}, so those requests are rejected", list(&unserved));
            warnings.push(format!("{origin}: model: {problem}; {REMEDY}"));
        }
        if !borrowed.is_empty() {
            let labels = list(&borrowed);
            warnings
                .push(format!("{origin}: model: {model} serves the requests labelled {labels}"));
        }
        let served = own.into_iter().chain(borrowed).filter(|it| it != model);
        let labels = ModelLabels {
            served: served.map(str::to_owned).collect(),
            unserved: unserved.iter().map(|it| (*it).to_owned()).collect(),
        };
        Ok((labels, if unserved.is_empty() { Vec::new() } else { refused }))
    }

    fn is_own(&self, label: &str) -> bool {
        self.accepted.iter().any(|it| it == label)
            || is_spelling_of(label, &self.scenario.service.model)
    }

    /// Whether a name is that of an open model, and not an alias such as `chat` or `GPT-4`: it
    /// states a size such as `8b`, or the catalog has a model of its series.
    fn is_a_model(&self, name: &str) -> bool {
        let words = words(name);
        let is_size = |[count, unit]: &[String; 2]| count.parse::<f64>().is_ok() && unit == "b";
        words.array_windows().any(is_size)
            || self.known.iter().any(|known| series(&self::words(known)) == series(&words))
    }
}

/// The words before a name's first number, such as `deepseek` and `v`.
fn series(words: &[String]) -> &[String] {
    &words[..words.iter().take_while(|word| word.parse::<u64>().is_err()).count()]
}

/// Whether `label` is `model`, written in full or with some of its later words left out.
pub(super) fn is_spelling_of(label: &str, model: &str) -> bool {
    let (short, full) = (words(label), words(model));
    let mut rest = full.iter();
    label.eq_ignore_ascii_case(model)
        || (!short.is_empty() && short.concat() == full.concat())
        || (short.first().is_some_and(|first| full.first() == Some(first))
            && short.iter().all(|word| rest.any(|it| it == word)))
}

/// A name's words and numbers in lower case, without its owner, its decorations or a date.
fn words(name: &str) -> Vec<String> {
    let name = name.trim_end_matches('/').rsplit('/').next().unwrap_or(name).to_lowercase();
    let name = without_fireworks_marks(without_bedrock_marks(&name));
    let is_numeric = |byte: &u8| byte.is_ascii_digit() || *byte == b'.';
    let is_date = |part: &str| part.len() >= 4 && part.bytes().all(|it| it.is_ascii_digit());
    // A point parts words, but not a version's numbers.
    let is_version =
        |part: &&str| part.split('.').skip(1).all(|it| it.starts_with(char::is_numeric));
    let parts = name.split(|it: char| !it.is_alphanumeric() && it != '.');
    let parts = parts.flat_map(|part| part.splitn(if is_version(&part) { 1 } else { 9 }, '.'));
    let parts = parts.filter(|part| !DECORATIONS.contains(part) && !is_date(part));
    let runs = parts.flat_map(|it| it.as_bytes().chunk_by(|a, b| is_numeric(a) == is_numeric(b)));
    let runs = runs.map(|run| String::from_utf8_lossy(run).replace('.', ""));
    runs.filter(|word| !word.is_empty() && !DECORATIONS.contains(&word.as_str())).collect()
}

/// Bedrock writes `region.owner.model-v1:0`. In `deepseek.r1` the owner is part of the name.
fn without_bedrock_marks(name: &str) -> &str {
    let is_owner = |part: &str| part.bytes().all(|it| it.is_ascii_alphabetic() || it == b'-');
    let (mut with_owner, mut model) = (name, name);
    while let Some((owner, rest)) = model.split_once('.')
        && is_owner(owner)
        && rest.starts_with(char::is_alphabetic)
    {
        (with_owner, model) = (model, rest);
    }
    if model == name {
        return name;
    }
    let model = if model.find(char::is_numeric) == Some(1) { with_owner } else { model };
    let (model, has_revision) = model.split_once(':').map_or((model, false), |it| (it.0, true));
    let revision = |(_, last): &(&str, &str)| has_revision || *last == "v1";
    model.rsplit_once('-').filter(revision).map_or(model, |(model, _)| model)
}

/// Fireworks writes Llama 3.1 as `llama-v3p1`.
fn without_fireworks_marks(name: &str) -> String {
    let name = name.replace("llama-v", "llama-");
    let is_point = |at: usize| {
        name[..at].ends_with(char::is_numeric) && name[at + 1..].starts_with(char::is_numeric)
    };
    name.char_indices().map(|(at, it)| if it == 'p' && is_point(at) { '.' } else { it }).collect()
}

fn list(labels: &BTreeSet<&str>) -> String {
    let mut listed: Vec<String> = labels.iter().take(LISTED).map(|it| format!("{it:?}")).collect();
    listed.extend((labels.len() > LISTED).then(|| format!("and {} more", labels.len() - LISTED)));
    listed.join(", ")
}

#[cfg(test)]
mod tests {
    use super::is_spelling_of;

    #[test]
    fn a_providers_spelling_names_one_model() {
        let names = [
            ("us.meta.llama3-1-70b-instruct-v1:0", "llama-3.1-70b-instruct"),
            ("meta.llama3-1-70b-instruct-v1:0:128k", "llama-3.1-70b-instruct"),
            ("accounts/fireworks/models/llama-v3p1-70b-instruct", "llama-3.1-70b-instruct"),
            ("bedrock/us-gov.meta.llama3-1-8b-instruct-v1:0", "llama-3.1-8b-instruct"),
            ("us.meta.llama3-3-70b-instruct-v1:0", "llama-3.3-70b-instruct"),
            ("accounts/fireworks/models/llama-v3p3-70b-instruct", "llama-3.3-70b-instruct"),
            ("meta.llama3-70b-instruct-v1:0", "llama-3-70b"),
            ("us.meta.llama4-maverick-17b-instruct-v1:0", "llama-4-maverick-17b-128e-instruct"),
            ("us.deepseek.r1-v1:0", "deepseek-r1"),
            ("accounts/fireworks/models/deepseek-v3p2", "deepseek-v3.2"),
            ("accounts/fireworks/models/deepseek-v3", "deepseek-v3"),
            ("openai.gpt-oss-120b-1:0", "gpt-oss-120b"),
            ("mistral.mixtral-8x7b-instruct-v0:1", "mixtral-8x7b-v0.1"),
            ("moonshotai.kimi-k2.5", "kimi-k2.5"),
            ("accounts/fireworks/models/qwen2p5-7b-instruct", "qwen2.5-7b-instruct"),
        ];
        for (label, own) in names {
            for (_, model) in names {
                assert_eq!(is_spelling_of(label, model), model == own, "{label} as {model}");
            }
        }
    }

    #[test]
    fn a_model_has_many_spellings_and_its_relatives_are_none_of_them() {
        for label in [
            "meta-llama/Meta-Llama-3.1-8B-Instruct",
            "RedHatAI/Llama-3.1-8B-Instruct-FP8-dynamic",
            "/models/Llama-3_1-8B/",
            "llama3.1:8b",
            "llama-8b",
            "RedHatAI/Meta-Llama-3.1-8B-Instruct-quantized.w4a16",
        ] {
            assert!(is_spelling_of(label, "llama-3.1-8b-instruct"), "{label}");
        }
        assert!(is_spelling_of("Qwen/Qwen3-235B-A22B-Instruct-2507", "qwen3-235b-a22b"));
        for (label, model) in [
            ("llama-3.1-405b", "llama-3.1-8b-instruct"),
            ("llama-3-8b", "llama-3.1-8b-instruct"),
            ("instruct", "llama-3.1-8b-instruct"),
            ("deepseek-v3", "deepseek-v3.2"),
            ("DeepSeek-R1-Distill-Llama-70B", "deepseek-r1"),
            ("gpt-4", "gpt-oss-120b"),
        ] {
            assert!(!is_spelling_of(label, model), "{label}");
        }
    }
}
