//! YAML scalars, read as leniently as BLIS reads them: `id: 7`, `1e6` and `1_000_000` are valid.

use fleetwarp_warp::SimDuration;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_yaml::Value;

use crate::number::Number;
use crate::{duration, yaml};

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
        let bad = || Error::custom(format!("`{text}` is not a duration such as 90s or 1d12h"));
        duration::parse(&text).map(Duration).ok_or_else(bad)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Text, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Null => Ok(Text::default()),
            value => yaml::text_of(&value)
                .map(Text)
                .ok_or_else(|| Error::custom("expected a single value, not a list or a map")),
        }
    }
}

impl<'de> Deserialize<'de> for Real {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Real, D::Error> {
        number(deserializer, "a finite number", None, |it| Some(it.real())).map(Real)
    }
}

impl<'de> Deserialize<'de> for Whole {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Whole, D::Error> {
        number(deserializer, "a whole number from 0 to 2^64 - 1", Some(0), Number::whole).map(Whole)
    }
}

impl<'de> Deserialize<'de> for Seed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Seed, D::Error> {
        let bits = |it: Number| it.whole().or_else(|| it.whole().map(i64::cast_unsigned));
        number(deserializer, "a whole number of 64 bits", Some(0), bits).map(Seed)
    }
}

fn number<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: &str,
    if_empty: Option<T>,
    convert: impl Fn(Number) -> Option<T>,
) -> Result<T, D::Error> {
    let Text(text) = Text::deserialize(deserializer)?;
    match text.trim() {
        "" => if_empty.ok_or_else(|| Error::custom(format!("is empty, but must be {expected}"))),
        digits => Number::parse(&digits.replace('_', ""))
            .and_then(convert)
            .ok_or_else(|| Error::custom(format!("`{text}` is not {expected}"))),
    }
}
