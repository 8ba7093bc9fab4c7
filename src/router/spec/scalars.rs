//! Durations as Go writes them, and quantities as Kubernetes does.

use std::str::FromStr;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_yaml::Value;

use crate::warp::SimDuration;

const MICROS_PER_UNIT: [(&str, f64); 8] = [
    ("ns", 1e-3),
    ("us", 1.0),
    ("\u{b5}s", 1.0),
    ("\u{3bc}s", 1.0),
    ("ms", 1e3),
    ("s", 1e6),
    ("m", 6e7),
    ("h", 3.6e9),
];
/// Go's own limit, 2^63 nanoseconds.
const MAX_MICROS: f64 = 9.22e15;

const DECIMAL_SUFFIXES: [&str; 6] = ["k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// Such as `200ms` or `1m30s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GoDuration(pub SimDuration);

impl FromStr for GoDuration {
    type Err = String;

    fn from_str(text: &str) -> Result<GoDuration, String> {
        let micros = micros(text.strip_prefix('+').unwrap_or(text)).filter(|&it| it <= MAX_MICROS);
        micros
            .map(|micros| GoDuration(SimDuration::from_micros(micros.round() as u64)))
            .ok_or_else(|| format!("`{text}` is not a duration such as `100ms` or `1m30s`"))
    }
}

fn micros(mut text: &str) -> Option<f64> {
    if text == "0" {
        return Some(0.0);
    }
    let mut total = None;
    while !text.is_empty() {
        let (number, rest) = text.split_at(text.find(|c| !is_numeric(c))?);
        let (unit, rest) = rest.split_at(rest.find(is_numeric).unwrap_or(rest.len()));
        let (_, scale) = MICROS_PER_UNIT.iter().find(|(name, _)| *name == unit)?;
        *total.get_or_insert(0.0) += number.parse::<f64>().ok()? * scale;
        text = rest;
    }
    total
}

fn is_numeric(character: char) -> bool {
    character.is_ascii_digit() || character == '.'
}

impl<'de> Deserialize<'de> for GoDuration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = text_of(&Value::deserialize(deserializer)?);
        text.ok_or_else(|| D::Error::custom("is not a duration"))?.parse().map_err(D::Error::custom)
    }
}

/// A count such as `500`, `"1k"` or `"10Gi"`, rounded up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quantity(pub u64);

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = text_of(&Value::deserialize(deserializer)?).unwrap_or_default();
        let amount = amount(text.trim()).filter(|amount| amount.is_finite() && *amount >= 0.0);
        amount.map(|amount| Quantity(amount.ceil() as u64)).ok_or_else(|| {
            D::Error::custom(format!("`{text}` is not a quantity such as `500`, `1k` or `10Gi`"))
        })
    }
}

fn amount(text: &str) -> Option<f64> {
    let decimal = (1..).zip(DECIMAL_SUFFIXES).map(|(power, name)| (name, 1000f64.powi(power)));
    let binary = (1..).zip(BINARY_SUFFIXES).map(|(power, name)| (name, 1024f64.powi(power)));
    let mut suffixes = decimal.chain(binary).chain([("m", 1e-3), ("", 1.0)]);
    suffixes.find_map(|(name, scale)| Some(text.strip_suffix(name)?.parse::<f64>().ok()? * scale))
}

/// A string, a number or a truth value as it was written.
pub fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        Value::Bool(truth) => Some(truth.to_string()),
        _ => None,
    }
}

/// Go's spellings of a truth value.
pub fn truth(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::yaml;

    #[test]
    fn durations_and_quantities_are_read_as_go_and_kubernetes_read_them() {
        for (text, micros) in
            [("0", 0), ("1m30s", 90_000_000), ("1.5ms", 1_500), (".5h", 1_800_000_000)]
        {
            assert_eq!(text.parse::<GoDuration>().unwrap().0.micros(), micros);
        }
        for text in ["", "5", "1d", "1 s", "-1s", "s", "1.2.3s", "9999999h"] {
            assert!(text.parse::<GoDuration>().is_err(), "{text}");
        }
        let quantity = |text| yaml::parse::<Quantity>(&"", text).ok().map(|it| it.0);
        let read = ["500", "'1k'", "10Gi", "1.5M", "2e3", "100m", "1E"].map(quantity);
        assert_eq!(read, [500, 1_000, 10 << 30, 1_500_000, 2_000, 1, 10u64.pow(18)].map(Some));
        assert_eq!(["-1", "1K", "1GB", "nan", "[1]"].map(quantity), [None; 5]);
    }
}
