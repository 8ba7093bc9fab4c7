//! YAML scalars, read as leniently as BLIS reads them: `id: 7`, `1e6` and `1_000_000` are valid.

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_yaml::Value;

use crate::warp::SimDuration;

/// Any scalar, as text. Null is the empty text.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Text(pub String);

/// A finite number.
#[derive(Clone, Copy, Debug, Default)]
pub struct Real(pub f64);

/// A whole number that is not negative. Null is 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Whole(pub u64);

/// A whole number of either sign, as its 64 bits. Null is 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct Seed(pub u64);

/// A length of time with its unit, such as `90s` or `1d 12h`.
#[derive(Clone, Copy, Debug)]
pub struct Duration(pub SimDuration);

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        let Text(text) = Text::deserialize(deserializer)?;
        let micros =
            humantime::parse_duration(&text).ok().and_then(|it| it.as_micros().try_into().ok());
        let bad = || Error::custom(format!("`{text}` is not a duration such as 90s or 1d12h"));
        micros.map(|micros| Duration(SimDuration::from_micros(micros))).ok_or_else(bad)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Text, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Null => Ok(Text::default()),
            Value::Bool(flag) => Ok(Text(flag.to_string())),
            Value::Number(number) => Ok(Text(number.to_string())),
            Value::String(text) => Ok(Text(text)),
            _ => Err(Error::custom("expected a single value, not a list or a map")),
        }
    }
}

impl<'de> Deserialize<'de> for Real {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Real, D::Error> {
        let finite = |digits: &str| digits.parse().ok().filter(|value: &f64| value.is_finite());
        number(deserializer, "a finite number", finite).map(Real)
    }
}

impl<'de> Deserialize<'de> for Whole {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Whole, D::Error> {
        let whole = |digits: &str| u64::try_from(integer(digits)?).ok();
        number(deserializer, "a whole number from 0 to 2^64 - 1", whole).map(Whole)
    }
}

impl<'de> Deserialize<'de> for Seed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Seed, D::Error> {
        let range = i128::from(i64::MIN)..=i128::from(u64::MAX);
        let bits = |digits: &str| integer(digits).filter(|seed| range.contains(seed));
        number(deserializer, "a whole number of 64 bits", bits).map(|seed| Seed(seed as u64))
    }
}

fn number<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<T, D::Error> {
    let Text(text) = Text::deserialize(deserializer)?;
    parse(&text.trim().replace('_', "")).ok_or_else(|| match text.as_str() {
        "" => Error::custom(format!("is empty, but must be {expected}")),
        _ => Error::custom(format!("`{text}` is not {expected}")),
    })
}

fn integer(digits: &str) -> Option<i128> {
    if digits.is_empty() {
        return Some(0);
    }
    let whole_float = || digits.parse::<f64>().ok().filter(|value| value.fract() == 0.0);
    digits.parse().ok().or_else(|| whole_float().map(|value| value as i128))
}
