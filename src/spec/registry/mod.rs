//! The registry: sets of coefficients, each entry with its evidence and the scope it holds in.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::bounded::Amount;
use super::source::{Folder, Source};
use super::{InputError, Pool, Scenario, yaml};

const SHELF: &str = "coefficients/";

/// A scenario that lists no sets gets those of these that the registry has.
const USUAL_SETS: [&str; 7] = [
    "cost-model-primitives",
    "cost-model-collectives",
    "cost-model-host-overheads",
    "cost-model-attention",
    "cost-model-recurrent",
    "cost-model-memory",
    "cost-model-fabric",
];

/// A folder in BLIS's registry layout.
#[derive(Clone, Debug)]
pub struct Registry {
    folder: Folder,
}

/// The coefficients in scope for one pool.
#[derive(Debug)]
pub struct Coefficients<'a> {
    scenario: &'a Scenario,
    values: BTreeMap<String, Chosen>,
}

/// What a law takes a coefficient for, which bounds its value.
#[derive(Clone, Copy, Debug)]
pub enum Quantity {
    /// A share of a peak rate, which is divided by.
    Efficiency,
    /// A share from none to all.
    Share,
    /// A rate or a factor, which is divided by.
    Divisor,
    Micros,
    /// Bytes, tokens or buffers.
    Count,
}

#[derive(Debug)]
struct Chosen {
    value: f64,
    origin: String,
    for_model: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SetFile {
    #[serde(rename = "kind")]
    _kind: Kind,
    #[serde(rename = "name")]
    _name: String,
    coefficients: Vec<BTreeMap<String, Entry>>,
}

#[derive(Deserialize)]
enum Kind {
    CoefficientSet,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    value: Amount,
    method: Method,
    fitted: bool,
    scope: Scope,
    rationale: Option<String>,
    sources: Option<IgnoredAny>,
    copied_from: Option<IgnoredAny>,
    #[serde(rename = "units")]
    _units: String,
    #[serde(rename = "ci95")]
    _ci95: Option<IgnoredAny>,
    #[serde(rename = "supersedes")]
    _supersedes: Option<IgnoredAny>,
    #[serde(rename = "validated")]
    _validated: Option<IgnoredAny>,
    #[serde(rename = "unsupported")]
    _unsupported: Option<IgnoredAny>,
    #[serde(rename = "code_ids")]
    _code_ids: Option<IgnoredAny>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Method {
    Measured,
    VendorSpec,
    Literature,
    Copied,
    Assumed,
    NotCharged,
}

/// The deployments that an entry holds for. An empty list sets no condition.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Scope {
    hardware: Vec<String>,
    model: Vec<String>,
    fabric: Vec<String>,
    tp: Vec<u32>,
    ep: Vec<u32>,
    nodes_spanned: Vec<u32>,
}

impl Registry {
    /// The registry at `folder`, or the built-in one.
    pub fn open(folder: Option<&Path>) -> Result<Registry, InputError> {
        Ok(Registry { folder: Folder::open("--registry", folder, "coefficients", "registry/")? })
    }

    /// Reads the sets of `scenario` and keeps what applies to `pool`.
    pub fn coefficients<'a>(
        &self,
        scenario: &'a Scenario,
        pool: &Pool,
    ) -> Result<Coefficients<'a>, InputError> {
        let names: Vec<&str> = match &scenario.coefficients {
            Some(listed) => listed.iter().map(String::as_str).collect(),
            None => {
                let present = |name: &&str| self.folder.contains(&format!("{SHELF}{name}.yaml"));
                USUAL_SETS.into_iter().filter(present).collect()
            }
        };
        let mut coefficients = Coefficients { scenario, values: BTreeMap::new() };
        for name in names {
            let source = self.folder.entry(SHELF, name, ".yaml");
            let at_key = |error| scenario.lookup_error("coefficients", error, "--registry");
            coefficients.apply(&source.map_err(at_key)?, pool)?;
        }
        Ok(coefficients)
    }
}

impl Coefficients<'_> {
    /// The value of `name`, if an entry is in scope.
    pub fn optional(&self, name: &str, quantity: Quantity) -> Result<Option<f64>, InputError> {
        let Some(chosen) = self.values.get(name) else { return Ok(None) };
        let range = quantity.range();
        if !range.contains(&chosen.value) {
            let problem = format!("{} is out of range", chosen.value);
            let remedy = format!("give a value from {} to {}", range.start(), range.end());
            return Err(InputError::new(&chosen.origin, name, problem, remedy));
        }
        Ok(Some(chosen.value))
    }

    /// The value of a term that is left out of its law when no entry is in scope.
    pub fn or_zero(&self, name: &str, quantity: Quantity) -> Result<f64, InputError> {
        Ok(self.optional(name, quantity)?.unwrap_or(0.0))
    }

    /// The value of a coefficient that its law cannot do without.
    pub fn required(&self, name: &str, quantity: Quantity) -> Result<f64, InputError> {
        self.optional(name, quantity)?.ok_or_else(|| {
            self.scenario.error(
                "coefficients",
                format!("no set in use has `{name}` for `{}`", self.scenario.cluster.hardware),
                "list a set that has it, or give --registry a folder that covers this deployment",
            )
        })
    }

    /// The last entry in scope wins, except that only an entry for the model displaces another.
    fn apply(&mut self, source: &Source, pool: &Pool) -> Result<(), InputError> {
        let file: SetFile = yaml::parse(&source.origin, &source.text)?;
        let entries: Vec<_> = file.coefficients.iter().flatten().collect();
        for (index, &(name, entry)) in entries.iter().enumerate() {
            let repeats = entries[..index].iter().any(|e| e.0 == name && e.1.scope == entry.scope);
            let fault = repeats.then_some(("is stated twice for one scope", "remove one entry"));
            if let Some((problem, remedy)) = fault.or(entry.fault()) {
                return Err(InputError::new(&source.origin, name, problem, remedy));
            }
            let for_model = !entry.scope.model.is_empty();
            let displaces = for_model || self.values.get(name).is_none_or(|held| !held.for_model);
            if displaces && entry.scope.covers(self.scenario, pool) {
                let origin = source.origin.clone();
                self.values
                    .insert(name.clone(), Chosen { value: entry.value.0, origin, for_model });
            }
        }
        Ok(())
    }
}

impl Quantity {
    fn range(self) -> RangeInclusive<f64> {
        match self {
            Quantity::Efficiency => 1e-6..=1.0,
            Quantity::Share => 0.0..=1.0,
            Quantity::Divisor => 1e-6..=1e15,
            Quantity::Micros => 0.0..=1e9,
            Quantity::Count => 0.0..=1e15,
        }
    }
}

impl Entry {
    /// The first of the registry's rules of evidence that the entry breaks, and the remedy.
    fn fault(&self) -> Option<(&'static str, &'static str)> {
        let measured = self.method == Method::Measured;
        let cites = matches!(self.method, Method::VendorSpec | Method::Literature);
        if self.scope == Scope::default() {
            Some(("has an empty scope", "list the hardware, model or fabric that it holds for"))
        } else if (self.value.0 == 0.0) != (self.method == Method::NotCharged) {
            Some(("a value of 0 and `method: not_charged` go together", "change one of them"))
        } else if self.fitted && !measured {
            Some(("is fitted but not measured", "set `fitted: false` or `method: measured`"))
        } else if !measured && self.rationale.is_none() {
            Some(("is not measured and gives no reason", "add `rationale`"))
        } else if cites && self.sources.is_none() {
            Some(("is quoted but names no source", "add `sources`"))
        } else if self.method == Method::Copied && self.copied_from.is_none() {
            Some(("is copied but does not say from where", "add `copied_from`"))
        } else {
            None
        }
    }
}

impl Scope {
    fn covers(&self, scenario: &Scenario, pool: &Pool) -> bool {
        let names = |list: &[String], name: Option<&String>| {
            list.is_empty() || name.is_some_and(|n| list.iter().any(|l| l.eq_ignore_ascii_case(n)))
        };
        let counts = |list: &[u32], count| list.is_empty() || list.contains(&count);
        let cluster = &scenario.cluster;
        names(&self.hardware, Some(&cluster.hardware))
            && names(&self.model, Some(&scenario.model))
            && names(&self.fabric, cluster.fabric.as_ref())
            && counts(&self.tp, pool.tp)
            && counts(&self.ep, 1)
            && counts(&self.nodes_spanned, pool.gpus_per_instance().div_ceil(cluster.gpus_per_node))
    }
}
