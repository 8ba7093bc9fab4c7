//! The registry: sets of coefficients, each entry with its evidence and the scope it holds in.

mod set;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

pub use set::Method;

use super::source::{Folder, LookupError, Source};
use super::{Pool, Scenario};
use crate::base::InputError;
use set::{Entry, Set};

const SHELF: &str = "coefficients/";
const PROFILE_SHELF: &str = "acceptance/";

/// Lies under every registry, as memory is vLLM's affair and few registries know its terms.
const MEMORY_SET: &str = "cost-model-memory";
/// The terms of BLIS's memory law, which version 1 registries have and no law here reads.
const BLIS_MEMORY_TERMS: [&str; 6] = [
    "activation_buffer_count",
    "activation_scratch_floor_bytes",
    "cudagraph_capture_bytes",
    "encoder_bytes_per_weight",
    "engine_workspace_bytes",
    "nccl_communicator_bytes",
];

/// A scenario that lists no sets gets those of these that the registry has.
const USUAL_SETS: [&str; 8] = [
    "cost-model-primitives",
    "cost-model-collectives",
    "cost-model-host-overheads",
    "cost-model-attention",
    "cost-model-recurrent",
    MEMORY_SET,
    "cost-model-fabric",
    "cost-model-offload-tiers",
];

static BUILT_IN_MEMORY: LazyLock<Arc<Set>> = LazyLock::new(|| {
    let source = Folder::BuiltIn("registry/").read(&format!("{SHELF}{MEMORY_SET}.yaml"));
    Arc::new(source.and_then(Set::parse).expect("the built-in memory set is valid"))
});

/// A folder in BLIS's registry layout.
#[derive(Clone, Debug)]
pub struct Registry {
    folder: Folder,
    sets: Arc<Mutex<HashMap<SetKey, Arc<Set>>>>,
}

/// A set's name, and the chip for which it was read unless it was read whole.
type SetKey = (String, Option<String>);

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

/// An entry in scope.
#[derive(Debug)]
struct Chosen {
    set: Arc<Set>,
    index: usize,
    used: Cell<bool>,
}

impl Registry {
    /// The registry at `folder`, or the built-in one.
    pub fn open(folder: Option<&Path>) -> Result<Registry, InputError> {
        let folder = Folder::open("--registry", folder, "coefficients", "registry/")?;
        Ok(Registry { folder, sets: Arc::default() })
    }

    /// A registry held in memory. A set that is not among `sets` is the built-in one.
    pub fn of_sets(sets: Vec<(String, Source)>) -> Result<Registry, InputError> {
        let parsed = sets
            .into_iter()
            .map(|(name, source)| Ok(((name, None), Arc::new(Set::parse(source)?))));
        let sets = Arc::new(Mutex::new(parsed.collect::<Result<_, InputError>>()?));
        Ok(Registry { sets, ..Registry::open(None)? })
    }

    /// The name and text of every set in the registry's folder.
    pub fn sets(&self) -> Result<Vec<(String, Source)>, InputError> {
        let read =
            |name: String| Ok((name.clone(), self.folder.read(&format!("{SHELF}{name}.yaml"))?));
        self.folder.names(SHELF, ".yaml").into_iter().map(read).collect()
    }

    /// The file of acceptance profiles called `name`, or without a name all that there are.
    pub(super) fn acceptance_sets(&self, name: Option<&str>) -> Result<Vec<Source>, LookupError> {
        let all = || self.folder.names(PROFILE_SHELF, ".yaml");
        let names = name.map_or_else(all, |name| vec![name.to_owned()]);
        names.iter().map(|name| self.folder.entry(PROFILE_SHELF, name, ".yaml")).collect()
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
        coefficients.apply(&BUILT_IN_MEMORY, pool);
        for name in names {
            let at_key = |error| scenario.lookup_error("coefficients", error, "--registry");
            coefficients.apply(&self.set(name, &pool.hardware).map_err(at_key)?, pool);
        }
        Ok(coefficients)
    }

    /// A user's set is read whole, so that any mistake in it is reported.
    fn set(&self, name: &str, chip: &str) -> Result<Arc<Set>, LookupError> {
        let mut sets = self.sets.lock();
        let chip = matches!(self.folder, Folder::BuiltIn(_)).then_some(chip);
        let key = (name.to_owned(), chip.map(str::to_owned));
        if let Some(set) = sets.get(&(name.to_owned(), None)).or(sets.get(&key)) {
            return Ok(Arc::clone(set));
        }
        let is_built_in = chip.is_some() || !self.folder.contains(&format!("{SHELF}{name}.yaml"));
        if name == MEMORY_SET && is_built_in {
            return Ok(Arc::clone(&BUILT_IN_MEMORY));
        }
        let source = self.folder.entry(SHELF, name, ".yaml")?;
        let set = Arc::new(match chip {
            Some(chip) => Set::parse_for(chip, source)?,
            None => Set::parse(source)?,
        });
        sets.insert(key, Arc::clone(&set));
        Ok(set)
    }
}

impl Coefficients<'_> {
    /// The value of `name`, if an entry is in scope.
    pub fn optional(&self, name: &str, quantity: Quantity) -> Result<Option<f64>, InputError> {
        let Some(chosen) = self.values.get(name) else { return Ok(None) };
        let (value, range) = (chosen.entry().value.0, quantity.range());
        if !range.contains(&value) {
            let problem = format!("{value} is out of range");
            let remedy = format!("give a value from {} to {}", range.start(), range.end());
            return Err(InputError::new(&chosen.set.origin, name, problem, remedy));
        }
        chosen.used.set(true);
        Ok(Some(value))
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

    /// The value of the first of `names` that is in scope.
    pub fn first(
        &self,
        names: impl IntoIterator<Item = String>,
        quantity: Quantity,
    ) -> Result<Option<f64>, InputError> {
        let name = names.into_iter().find(|name| self.has(name));
        name.map_or(Ok(None), |name| self.optional(&name, quantity))
    }

    pub fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    /// The names in scope, in order, each with the file that it comes from. Terms of BLIS's memory
    /// law are left out, unless someone measured them and so expects them to count.
    pub fn names(&self) -> impl Iterator<Item = (&str, &str)> {
        let counts = |(name, chosen): &(&String, &Chosen)| {
            chosen.entry().method == Method::Measured
                || !BLIS_MEMORY_TERMS.iter().any(|term| name.starts_with(term))
        };
        self.values
            .iter()
            .filter(counts)
            .map(|(name, chosen)| (name.as_str(), chosen.set.origin.as_str()))
    }

    /// The coefficients whose values have been asked for.
    pub fn used(&self) -> impl Iterator<Item = (&str, f64, Method)> {
        let used = self.values.iter().filter(|(_, chosen)| chosen.used.get());
        used.map(|(name, chosen)| (name.as_str(), chosen.entry().value.0, chosen.entry().method))
    }

    /// The last entry in scope wins, except that only an entry for the model displaces another.
    fn apply(&mut self, set: &Arc<Set>, pool: &Pool) {
        for (index, (name, entry)) in set.entries.iter().enumerate() {
            let yields =
                |held: &Chosen| entry.scope.names_model() >= held.entry().scope.names_model();
            if entry.scope.covers(self.scenario, pool) && self.values.get(name).is_none_or(yields) {
                let chosen = Chosen { set: Arc::clone(set), index, used: Cell::new(false) };
                self.values.insert(name.clone(), chosen);
            }
        }
    }
}

impl Chosen {
    fn entry(&self) -> &Entry {
        &self.set.entries[self.index].1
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
