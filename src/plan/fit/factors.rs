//! The factors of a serving fit. Each group of coefficients has one, which is a product of parts
//! that each have their own scope.

use std::collections::BTreeMap;

use fleetwarp_formats::registry::draft::{Draft, Entry, rounded};
use fleetwarp_pricing::catalog::Chip;
use fleetwarp_pricing::release::{Release, Releases};
use serde_json::json;

use super::groups::{self, GROUPS, RELEASE_RANGES};

/// How far one chip is expected to lie from the others.
const CHIP_SPREAD: f64 = 0.02;
/// A range of releases gets no entry for less, since every run reads the registry as it starts.
const LEAST_RELEASE_DIFFERENCE: f64 = 0.025;

/// One part of a group's factor.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    group: usize,
    scope: Scope,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    Common,
    /// A family of chips, and a number format.
    Kernel(Option<u32>, String),
    Chip(String),
    Releases(usize),
}

/// The logarithm of each part that is not 1.
#[derive(Clone, Default)]
pub struct Factors(pub BTreeMap<Part, f64>);

impl Part {
    /// The parts of the factor on the coefficient `name`.
    pub fn all(name: &str, chip: &Chip, range: Option<usize>) -> Vec<Part> {
        let Some((group, format)) = groups::of(name) else { return Vec::new() };
        let kernel = Scope::Kernel(chip.family(), format.to_owned());
        let scopes = [Scope::Common, kernel, Scope::Chip(chip.name.clone())];
        let parts =
            scopes.into_iter().chain(range.map(Scope::Releases)).map(|scope| Part { group, scope });
        parts.filter(|part| part.spread() > 0.0).collect()
    }

    /// The part that moves a group everywhere.
    pub fn common(group: usize) -> Part {
        Part { group, scope: Scope::Common }
    }

    pub fn spread(&self) -> f64 {
        let spreads = GROUPS[self.group].spreads;
        match self.scope {
            Scope::Common => spreads.common,
            Scope::Kernel(..) => spreads.kernel,
            Scope::Chip(_) => CHIP_SPREAD,
            Scope::Releases(_) => spreads.range,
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
            match (chip, groups::of(&entry.name)) {
                (Some(chip), Some((group, _))) if entry.value > 0.0 => {
                    let is_measured = measured.contains(&chip.name);
                    let entry = if is_measured { entry.clone().adjusted() } else { entry.clone() };
                    self.in_each_range(&entry, group, chip, draft)
                }
                _ => vec![entry.clone()],
            }
        };
        draft.with_entries(draft.entries.iter().flat_map(of_entry).collect())
    }

    /// The scaled entry, and then one for each range of releases that differs and has none yet.
    fn in_each_range(&self, entry: &Entry, group: usize, chip: &Chip, draft: &Draft) -> Vec<Entry> {
        let in_range = |range: Option<usize>| {
            let parts = Part::all(&entry.name, chip, range);
            let factor = libm::exp(parts.iter().map(|part| self.shift(part)).sum());
            let mut entry = entry.clone();
            entry.value = rounded(GROUPS[group].apply(entry.value, factor, chip.memory_rate));
            if let Some(range) = range {
                entry.limit_to(RELEASE_RANGES[range]);
            }
            entry
        };
        if let Some(releases) = entry.releases() {
            return vec![in_range(
                RELEASE_RANGES.iter().position(|range| *releases == json!([range])),
            )];
        }
        let latest = in_range(None);
        let differs =
            |new: &Entry| (new.value / latest.value - 1.0).abs() > LEAST_RELEASE_DIFFERENCE;
        let is_new = |new: &Entry| differs(new) && !draft.has_like(new);
        let earlier: Vec<Entry> =
            (0..RELEASE_RANGES.len()).map(Some).map(in_range).filter(is_new).collect();
        [latest].into_iter().chain(earlier).collect()
    }
}

/// The range of releases that has `version`. An unstated one is the latest.
pub fn release_range(version: &str) -> Option<usize> {
    let release = Release::parse(version)?;
    let span = |range: &&str| Releases::try_from((*range).to_owned());
    RELEASE_RANGES.iter().position(|range| span(range).is_ok_and(|span| span.contains(&release)))
}
