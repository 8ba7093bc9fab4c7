//! The factors of a serving fit: for each lever, one for all chips, one for each and one for each era.

use serde_json::json;

use super::draft::{Draft, Entry, tidy};
use super::kin;
use super::levers::{ERAS, LEVERS};
use crate::spec::catalog::Chip;
use crate::spec::release::{Release, Releases};

/// Where each factor's logarithm stands in a list of shifts.
pub struct Factors {
    /// The chips whose coefficients are adjusted.
    pub adjusted: Vec<Chip>,
    /// Those of them that have serving runs.
    pub measured: Vec<String>,
}

impl Factors {
    /// The prior of each shift.
    pub fn spreads(&self) -> Vec<f64> {
        let of_lever = |lever: &super::levers::Lever| {
            let chips = std::iter::repeat_n(lever.chip_spread, self.measured.len());
            [lever.spread].into_iter().chain(chips).chain([lever.era_spread; ERAS.len()])
        };
        LEVERS.iter().flat_map(of_lever).collect()
    }

    /// The shifts that add up to a lever's factor. A chip without runs takes its kin's.
    pub fn places(&self, lever: usize, chip: &str, era: Option<usize>) -> Vec<usize> {
        let first = self.common(lever);
        let position = |chip: &str| self.measured.iter().position(|other| other == chip);
        let chip = position(chip).or_else(|| kin::of(chip).find_map(position));
        let chip = chip.filter(|_| LEVERS[lever].chip_spread > 0.0).map(|chip| first + 1 + chip);
        let era = era.filter(|_| LEVERS[lever].era_spread > 0.0);
        let era = era.map(|era| first + 1 + self.measured.len() + era);
        [Some(first), chip, era].into_iter().flatten().collect()
    }

    /// The shift that moves a lever on every chip.
    pub fn common(&self, lever: usize) -> usize {
        lever * (1 + self.measured.len() + ERAS.len())
    }

    /// `draft` with each coefficient that a lever moves scaled by its factor.
    pub fn apply(&self, draft: &Draft, shifts: &[f64]) -> Draft {
        let mut adjusted = draft.clone();
        let of_entry = |entry| self.adjust(entry, draft, shifts);
        adjusted.entries = draft.entries.iter().flat_map(of_entry).collect();
        adjusted
    }

    /// The entry, and then one for each era that differs and has none yet.
    fn adjust(&self, entry: &Entry, draft: &Draft, shifts: &[f64]) -> Vec<Entry> {
        let lever = LEVERS.iter().position(|lever| lever.moves(&entry.name));
        let chip = self.adjusted.iter().find(|chip| entry.is_on(&chip.name));
        let (Some(lever), Some(chip)) = (lever, chip) else { return vec![entry.clone()] };
        let in_era = |era: Option<usize>| {
            let places = self.places(lever, &chip.name, era);
            let factor = libm::exp(places.into_iter().map(|place| shifts[place]).sum());
            let value = tidy(LEVERS[lever].apply(entry.value, factor, chip.memory_rate));
            let mut entry = Entry { value, ..entry.clone() };
            entry.scope.extend(era.map(|era| ("engine_version".to_owned(), json!([ERAS[era]]))));
            match self.measured.contains(&chip.name) && value > 0.0 {
                true => entry.by("measured", None),
                false => entry,
            }
        };
        if let Some(releases) = entry.scope.get("engine_version") {
            return vec![in_era(ERAS.iter().position(|era| *releases == json!([era])))];
        }
        let latest = in_era(None);
        let is_new = |new: &Entry| {
            let is_same = |old: &Entry| {
                (&old.name, &old.chip, &old.scope) == (&new.name, &new.chip, &new.scope)
            };
            new.value != latest.value && !draft.entries.iter().any(is_same)
        };
        let earlier: Vec<Entry> = (0..ERAS.len()).map(Some).map(in_era).filter(is_new).collect();
        [latest].into_iter().chain(earlier).collect()
    }
}

/// The era of a version. An unstated one is the latest.
pub fn era(version: &str) -> Option<usize> {
    let release = Release::parse(version)?;
    let holds =
        |era: &&str| Releases::try_from((*era).to_owned()).is_ok_and(|it| it.contains(&release));
    ERAS.iter().position(holds)
}
