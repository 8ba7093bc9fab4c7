//! Durations as Go writes them, and quantities as Kubernetes does.

use std::str::FromStr;

use fleetwarp_base::yaml::text_of;
use fleetwarp_base::{duration, number};
use fleetwarp_warp::SimDuration;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_yaml::Value;

/// llm-d does not start with any other unit, nor with a space.
const GO_UNITS: [&str; 8] = ["ns", "us", "\u{b5}s", "\u{3bc}s", "ms", "s", "m", "h"];
/// Go's own limit, 2^63 nanoseconds.
const LONGEST: SimDuration = SimDuration::from_micros(i64::MAX as u64 / 1_000);

/// Such as `200ms` or `1m30s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GoDuration(pub SimDuration);

impl FromStr for GoDuration {
    type Err = String;

    fn from_str(text: &str) -> Result<GoDuration, String> {
        let unsigned = text.strip_prefix('+').unwrap_or(text);
        let mut units = unsigned.split(|c: char| c.is_ascii_digit() || c == '.');
        let is_go = units.all(|unit| unit.is_empty() || GO_UNITS.contains(&unit));
        let length = duration::parse(unsigned).filter(|length| is_go && *length <= LONGEST);
        length
            .map(GoDuration)
            .ok_or_else(|| format!("`{text}` is not a duration such as `100ms` or `1m30s`"))
    }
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
        number::quantity(text.trim()).map(|amount| Quantity(amount.ceil() as u64)).ok_or_else(
            || {
                D::Error::custom(format!(
                    "`{text}` is not a quantity such as `500`, `1k` or `10Gi`"
                ))
            },
        )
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
    use fleetwarp_base::yaml;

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
