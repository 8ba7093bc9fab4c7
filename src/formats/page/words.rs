//! Figures and names as a person reads them.

use indicatif::HumanCount;

/// A name from a user's file, without anything that a terminal would obey.
pub fn printable(name: &str) -> String {
    name.replace(char::is_control, "\u{fffd}")
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// With commas between its thousands.
pub fn grouped(number: u64) -> String {
    HumanCount(number).to_string()
}

/// A figure with at least three significant digits, and commas between its thousands.
pub fn rounded(value: f64) -> String {
    let size = value.abs();
    if !size.is_finite() {
        return "-".to_owned();
    } else if size >= 99.95 {
        let sign = if value < 0.0 { "-" } else { "" };
        return format!("{sign}{}", HumanCount(size.round() as u64));
    }
    let decimals = if size == 0.0 { 0.0 } else { 2.0 - size.log10().floor() };
    format!("{value:.*}", decimals.min(6.0) as usize)
}

pub fn dollars(amount: f64) -> String {
    if amount >= 1_000.0 { format!("${}", rounded(amount)) } else { format!("${amount:.2}") }
}
