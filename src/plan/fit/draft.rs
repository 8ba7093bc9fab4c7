//! A registry that is being fitted: its sets as entries that can be replaced, and as text again.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::base::{InputError, yaml};
use crate::formats::{Registry, Source};

pub const PRIMITIVES: &str = "cost-model-primitives";
pub const ATTENTION: &str = "cost-model-attention";
pub const COLLECTIVES: &str = "cost-model-collectives";
pub const HOST: &str = "cost-model-host-overheads";
/// The sets that a fit writes. The others pass through unchanged.
pub const FITTED_SETS: [&str; 4] = [PRIMITIVES, ATTENTION, COLLECTIVES, HOST];

type Keys = Map<String, Value>;

#[derive(Clone)]
pub struct Draft {
    /// Each entry that names hardware names one chip.
    pub entries: Vec<Entry>,
    /// The comment at the top of each fitted set.
    pub heading: String,
    others: Vec<(String, Source)>,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub set: &'static str,
    pub name: String,
    pub value: f64,
    pub chip: Option<String>,
    /// The rest of the scope.
    pub scope: Keys,
    /// The units and the evidence.
    pub keys: Keys,
}

#[derive(Deserialize)]
struct SetFile {
    coefficients: Vec<BTreeMap<String, EntryFile>>,
}

#[derive(Deserialize)]
struct EntryFile {
    value: f64,
    scope: ScopeFile,
    #[serde(flatten)]
    keys: Keys,
}

#[derive(Deserialize)]
struct ScopeFile {
    #[serde(default)]
    hardware: Vec<String>,
    #[serde(flatten)]
    rest: Keys,
}

impl Draft {
    pub fn of(registry: &Registry) -> Result<Draft, InputError> {
        let mut draft = Draft { entries: Vec::new(), heading: String::new(), others: Vec::new() };
        let sets = registry.sets()?;
        Registry::of_sets(sets.clone())?;
        for (name, source) in sets {
            match FITTED_SETS.into_iter().find(|set| *set == name) {
                Some(set) => draft.read(set, &source)?,
                None => draft.others.push((name, source)),
            }
        }
        Ok(draft)
    }

    /// Adds `entry` in place of every one that has its name and its chip.
    pub fn put(&mut self, entry: Entry) {
        self.entries.retain(|other| other.name != entry.name || other.chip != entry.chip);
        self.entries.push(entry);
    }

    /// The value that holds for all deployments on `chip`.
    pub fn value(&self, name: &str, chip: &str) -> Option<f64> {
        let is_it = |entry: &&Entry| entry.name == name && entry.is_on(chip);
        self.entries.iter().filter(is_it).find(|entry| entry.scope.is_empty()).map(|it| it.value)
    }

    /// Whether an entry has the name and the scope of `entry`.
    pub fn has_like(&self, entry: &Entry) -> bool {
        let is_like =
            |it: &Entry| it.name == entry.name && it.chip == entry.chip && it.scope == entry.scope;
        self.entries.iter().any(is_like)
    }

    /// The draft without the entries of other chips.
    pub fn of_chips(&self, chips: &BTreeSet<String>) -> Draft {
        let is_kept = |entry: &&Entry| entry.chip.as_ref().is_none_or(|chip| chips.contains(chip));
        self.with_entries(self.entries.iter().filter(is_kept).cloned().collect())
    }

    pub fn with_entries(&self, entries: Vec<Entry>) -> Draft {
        Draft { entries, heading: self.heading.clone(), others: self.others.clone() }
    }

    pub fn registry(&self) -> Registry {
        Registry::of_sets(self.sets())
            .expect("a draft keeps the rules of the registry that it began as")
    }

    /// The name and the text of every set.
    pub fn sets(&self) -> Vec<(String, Source)> {
        let fitted = FITTED_SETS.map(|set| {
            (set.to_owned(), Source { origin: format!("the fitted {set}"), text: self.text(set) })
        });
        fitted.into_iter().chain(self.others.iter().cloned()).collect()
    }

    fn read(&mut self, set: &'static str, source: &Source) -> Result<(), InputError> {
        let file: SetFile = yaml::parse(&source.origin, &source.text)?;
        if self.heading.is_empty() {
            let comments = source.text.split_inclusive('\n').take_while(|it| it.starts_with('#'));
            self.heading = comments.collect();
        }
        for (name, EntryFile { value, scope, keys }) in file.coefficients.into_iter().flatten() {
            let entry = Entry { set, name, value, chip: None, scope: scope.rest, keys };
            let on = |chip: &String| Entry { chip: Some(chip.to_lowercase()), ..entry.clone() };
            match scope.hardware.is_empty() {
                true => self.entries.push(entry),
                false => self.entries.extend(scope.hardware.iter().map(on)),
            }
        }
        Ok(())
    }

    fn text(&self, set: &str) -> String {
        let mut entries: Vec<_> = self.entries.iter().filter(|entry| entry.set == set).collect();
        // The last entry in scope wins, so the narrower ones must follow.
        entries.sort_by_key(|entry| (!entry.scope.is_empty(), entry.chip.is_some(), &entry.name));
        let mut lines = String::new();
        for named in
            entries.chunk_by(|a, b| a.name == b.name && a.chip.is_some() == b.chip.is_some())
        {
            for (at, entry) in named.iter().enumerate() {
                if !named[..at].iter().any(|other| other.says_the_same(entry)) {
                    let alike = named[at..].iter().filter(|other| other.says_the_same(entry));
                    lines += &entry.line(alike.flat_map(|it| it.chip.as_deref()).collect());
                }
            }
        }
        let empty = if lines.is_empty() { " []" } else { "" };
        format!("{}kind: CoefficientSet\nname: {set}\ncoefficients:{empty}\n{lines}", self.heading)
    }
}

impl Entry {
    pub fn fitted(set: &'static str, name: String, units: &str, value: f64, chip: &str) -> Entry {
        let keys = [("units".to_owned(), json!(units))].into_iter().collect();
        let chip = Some(chip.to_owned());
        let entry = Entry { set, name, value: tidy(value), chip, scope: Keys::new(), keys };
        entry.by("measured", None)
    }

    pub fn is_on(&self, chip: &str) -> bool {
        self.chip.as_deref() == Some(chip)
    }

    /// The entry with `method` and `rationale` for all its evidence.
    pub fn by(mut self, method: &str, rationale: Option<&str>) -> Entry {
        self.keys.retain(|key, _| key == "units");
        self.keys.insert("method".to_owned(), json!(method));
        self.keys.insert("fitted".to_owned(), json!(method == "measured"));
        self.keys.extend(rationale.map(|reason| ("rationale".to_owned(), json!(reason))));
        self
    }

    /// The entry, once serving runs have borne on it. A copy remains one.
    pub fn adjusted(self) -> Entry {
        if self.keys.contains_key("copied_from") { self } else { self.by("measured", None) }
    }

    /// The entry, as taken from the one called `origin`.
    pub fn copied(self, origin: &str, rationale: &str) -> Entry {
        let mut entry = self.by("copied", Some(rationale));
        entry.keys.insert("copied_from".to_owned(), json!(origin));
        entry
    }

    /// Whether one line can state both, for two chips.
    fn says_the_same(&self, other: &Entry) -> bool {
        self.value == other.value && self.scope == other.scope && self.keys == other.keys
    }

    fn line(&self, chips: Vec<&str>) -> String {
        let hardware = (!chips.is_empty()).then(|| ("hardware".to_owned(), json!(chips)));
        let scope: Keys = hardware.into_iter().chain(self.scope.clone()).collect();
        let keys = self.keys.iter().map(|(key, value)| format!("{}: {}, ", word(key), flow(value)));
        let (name, keys) = (word(&self.name), keys.collect::<String>());
        format!("  - {name}: {{value: {}, {keys}scope: {}}}\n", self.value, flow(&scope.into()))
    }
}

/// Three significant digits, which is more than the measurements' repeatability supports.
pub fn tidy(value: f64) -> f64 {
    format!("{value:.2e}").parse().expect("a number's text is a number")
}

/// YAML's one-line form.
fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => word(text),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", "))
        }
        Value::Object(keys) => {
            let pairs = keys.iter().map(|(key, value)| format!("{}: {}", word(key), flow(value)));
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

/// Text, in quotes unless YAML is sure to read it as text without them.
fn word(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_lowercase())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        && !["true", "false", "null"].contains(&text);
    if is_plain { text.to_owned() } else { json!(text).to_string() }
}
