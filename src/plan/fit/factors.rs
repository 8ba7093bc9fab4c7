//! The factors of a serving fit. A lever's factor is a product of parts, each with its own scope.

use std::collections::BTreeMap;

use serde_json::json;

use super::draft::{Draft, Entry, tidy};
use super::levers::{self, ERAS, LEVERS};
use crate::pricing::catalog::Chip;
use crate::pricing::release::{Release, Releases};

/// How far one chip is expected to lie from the others.
const CHIP_SPREAD: f64 = 0.02;
/// An era gets no entry for less, since every run reads the whole registry as it starts.
const LEAST_ERA_DIFFERENCE: f64 = 0.025;

/// One part of a lever's factor.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    lever: usize,
    scope: Scope,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    Common,
    /// A family of chips, and a number format.
    Kernel(Option<u32>, String),
    Chip(String),
    Era(usize),
}

/// The logarithm of each part that is not 1.
#[derive(Clone, Default)]
pub struct Factors(pub BTreeMap<Part, f64>);

impl Part {
    /// The parts of the factor on the coefficient `name`.
    pub fn all(name: &str, chip: &Chip, era: Option<usize>) -> Vec<Part> {
        let Some((lever, format)) = levers::of(name) else { return Vec::new() };
        let kernel = Scope::Kernel(chip.family(), format.to_owned());
        let scopes = [Scope::Common, kernel, Scope::Chip(chip.name.clone())];
        let parts =
            scopes.into_iter().chain(era.map(Scope::Era)).map(|scope| Part { lever, scope });
        parts.filter(|part| part.spread() > 0.0).collect()
    }

    /// The part that moves a lever everywhere.
    pub fn common(lever: usize) -> Part {
        Part { lever, scope: Scope::Common }
    }

    pub fn spread(&self) -> f64 {
        let spreads = LEVERS[self.lever].spreads;
        match self.scope {
            Scope::Common => spreads.common,
            Scope::Kernel(..) => spreads.kernel,
            Scope::Chip(_) => CHIP_SPREAD,
            Scope::Era(_) => spreads.era,
        }
    }
}

impl Factors {
    /// These factors, with `part` moved by `shift`.
    pub fn nudged(&self, part: &Part, shift: f64) -> Factors {
        let mut nudged = self.clone();
        *nudged.0.entry(part.clone()).or_default() += shift;
        nudged
    }

    pub fn shift(&self, part: &Part) -> f64 {
        self.0.get(part).copied().unwrap_or(0.0)
    }

    /// `draft` with the coefficients of `chips` scaled. Those of the `measured` ones say so.
    pub fn apply(&self, draft: &Draft, chips: &[Chip], measured: &[String]) -> Draft {
        let of_entry = |entry: &Entry| {
            let chip = chips.iter().find(|chip| entry.is_on(&chip.name));
            match (chip, levers::of(&entry.name)) {
                (Some(chip), Some((lever, _))) if entry.value > 0.0 => {
                    let is_measured = measured.contains(&chip.name);
                    let entry = if is_measured { entry.clone().adjusted() } else { entry.clone() };
                    self.in_each_era(&entry, lever, chip, draft)
                }
                _ => vec![entry.clone()],
            }
        };
        draft.with_entries(draft.entries.iter().flat_map(of_entry).collect())
    }

    /// The scaled entry, and then one for each era that differs and has none yet.
    fn in_each_era(&self, entry: &Entry, lever: usize, chip: &Chip, draft: &Draft) -> Vec<Entry> {
        let in_era = |era: Option<usize>| {
            let parts = Part::all(&entry.name, chip, era);
            let factor = libm::exp(parts.iter().map(|part| self.shift(part)).sum());
            let value = tidy(LEVERS[lever].apply(entry.value, factor, chip.memory_rate));
            let mut entry = Entry { value, ..entry.clone() };
            entry.scope.extend(era.map(|era| ("engine_version".to_owned(), json!([ERAS[era]]))));
            entry
        };
        if let Some(releases) = entry.scope.get("engine_version") {
            return vec![in_era(ERAS.iter().position(|era| *releases == json!([era])))];
        }
        let latest = in_era(None);
        let differs = |new: &Entry| (new.value / latest.value - 1.0).abs() > LEAST_ERA_DIFFERENCE;
        let is_new = |new: &Entry| differs(new) && !draft.has_like(new);
        let earlier: Vec<Entry> = (0..ERAS.len()).map(Some).map(in_era).filter(is_new).collect();
        [latest].into_iter().chain(earlier).collect()
    }
}

/// The era of a version. An unstated one is the latest.
pub fn era(version: &str) -> Option<usize> {
    let release = Release::parse(version)?;
    let span = |era: &&str| Releases::try_from((*era).to_owned());
    ERAS.iter().position(|era| span(era).is_ok_and(|span| span.contains(&release)))
}
