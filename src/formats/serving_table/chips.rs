//! The names that tables of measurements give to GPUs.

/// The spellings, in letters and digits, that are not the catalog's names.
const CHIPS: [(&str, &str); 7] = [
    ("a100", "a100-sxm"),
    ("a10080gb", "a100-sxm"),
    ("h100sxm", "h100"),
    ("h200sxm", "h200"),
    ("gb200", "gb200-nvl72"),
    ("rtx4090", "rtx-4090"),
    ("rtxpro6000", "rtx-pro-6000"),
];

/// The catalog's name for `gpu`.
pub fn chip_name(gpu: &str) -> String {
    let gpu = gpu.to_lowercase();
    let letters = gpu.replace(|c: char| !c.is_alphanumeric(), "");
    CHIPS.iter().find(|(name, _)| *name == letters).map_or(gpu, |(_, chip)| (*chip).to_owned())
}
