//! Coefficients for the built-in chips that have no operator timings.

use super::draft::{Draft, Entry};
use crate::pricing::catalog::Chip;

/// Each chip, and the one that runs the most similar kernels.
const KIN: [(&str, &str); 6] = [
    ("a100-80", "a100-sxm"),
    ("b300", "b200"),
    ("gb200-nvl72", "b200"),
    ("gb300", "b200"),
    ("rtx-4090", "l40s"),
    ("rtx-pro-6000", "l40s"),
];
const FP4_KIN: &str = "b200";

/// Gives each chip the coefficients of its kin that it lacks. Shares of a peak and fixed times
/// carry over as they are, and a rate as the same share of its link's.
pub fn copy_missing(draft: &mut Draft, chips: &[Chip]) {
    let named = |name: &str| chips.iter().find(|chip| chip.name == name);
    for (chip, kin) in KIN.iter().filter_map(|(chip, kin)| named(chip).zip(named(kin))) {
        let entries = draft.entries.iter().filter(|entry| entry.is_on(&kin.name));
        let copies: Vec<Entry> = entries.map(|entry| copy(entry, kin, chip)).collect();
        for copy in copies {
            if draft.value(&copy.name, &chip.name).is_none() {
                draft.put(copy);
            }
        }
    }
}

/// A chip that has FP4 arithmetic, but a kin without, gets the finished terms of one that has runs.
pub fn lend_fp4(draft: &mut Draft, chips: &[Chip]) {
    let is_lent =
        |it: &&Entry| it.is_on(FP4_KIN) && it.name.ends_with("_nvfp4") && it.scope.is_empty();
    let lent: Vec<Entry> = draft.entries.iter().filter(is_lent).cloned().collect();
    for chip in chips.iter().filter(|chip| chip.fp4_rate.is_some()) {
        for entry in &lent {
            if draft.value(&entry.name, &chip.name).is_none() {
                let copy = Entry { chip: Some(chip.name.clone()), ..entry.clone() };
                draft.put(copy.copied(FP4_KIN, "No FP4 timings of its own"));
            }
        }
    }
}

fn copy(entry: &Entry, from: &Chip, to: &Chip) -> Entry {
    // A collective's name need not end in its chip, and without it copies can share a line.
    let suffix = format!("rank_{}", from.name.replace('-', "_"));
    let scale = match entry.name.as_str() {
        name if name.starts_with("attention_decode_rate") => to.memory_rate / from.memory_rate,
        name if name.starts_with("collective_") && name.contains("_rate_") => {
            to.nvlink_rate / from.nvlink_rate
        }
        _ => 1.0,
    };
    let copy = Entry {
        name: entry.name.replace(&suffix, "rank"),
        value: super::draft::tidy(entry.value * scale),
        chip: Some(to.name.clone()),
        ..entry.clone()
    };
    copy.copied(&from.name, "No timings of its own")
}
