//! Coefficients for the built-in chips that have no operator timings.

use fleetwarp_formats::registry::draft::{Draft, Entry, rounded};
use fleetwarp_pricing::catalog::Chip;

/// Each chip, and the one that runs the most similar kernels.
const SIMILAR: [(&str, &str); 6] = [
    ("a100-80", "a100-sxm"),
    ("b300", "b200"),
    ("gb200-nvl72", "b200"),
    ("gb300", "b200"),
    ("rtx-4090", "l40s"),
    ("rtx-pro-6000", "l40s"),
];
const FP4_SOURCE: &str = "b200";

/// Gives each chip the coefficients that it lacks, from a similar one. Shares of a peak and fixed
/// times carry over as they are, and a rate as the same share of its link's.
pub fn copy_missing(draft: &mut Draft, chips: &[Chip]) {
    let named = |name: &str| chips.iter().find(|chip| chip.name == name);
    for (chip, similar) in
        SIMILAR.iter().filter_map(|(chip, similar)| named(chip).zip(named(similar)))
    {
        let entries = draft.entries.iter().filter(|entry| entry.is_on(&similar.name));
        let copies: Vec<Entry> = entries.map(|entry| copy(entry, similar, chip)).collect();
        for copy in copies {
            if draft.value(&copy.name, &chip.name).is_none() {
                draft.put(copy);
            }
        }
    }
}

/// A chip that has FP4 arithmetic, and resembles one without, gets the final terms of [`FP4_SOURCE`].
pub fn copy_fp4(draft: &mut Draft, chips: &[Chip]) {
    let is_fp4 =
        |it: &&Entry| it.is_on(FP4_SOURCE) && it.name.ends_with("_nvfp4") && !it.is_narrow();
    let fp4: Vec<Entry> = draft.entries.iter().filter(is_fp4).cloned().collect();
    for chip in chips.iter().filter(|chip| chip.fp4_rate.is_some()) {
        for entry in &fp4 {
            if draft.value(&entry.name, &chip.name).is_none() {
                draft.put(entry.on(&chip.name).copied(FP4_SOURCE, "No FP4 timings of its own"));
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
    let mut copy = entry.on(&to.name);
    (copy.name, copy.value) = (entry.name.replace(&suffix, "rank"), rounded(entry.value * scale));
    copy.copied(&from.name, "No timings of its own")
}
