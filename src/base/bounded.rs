//! Numbers that are checked as they are read, so that later arithmetic cannot overflow.

use std::fmt;
use std::ops::RangeInclusive;

use serde::de::{Error, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};

use super::InputError;

/// The most tokens in a context or a step. Sums of a few stay far inside a `u32`.
pub const MAX_TOKENS: u32 = 1 << 26;
pub const MIB: u64 = 1 << 20;
/// The most of a file that is read whole, as all are but tables and traces.
pub const MAX_FILE_BYTES: u64 = 128 * MIB;

/// Returns `value` if it lies in `range`, which NaN never does.
pub fn within(
    origin: &str,
    place: &str,
    value: f64,
    range: RangeInclusive<f64>,
) -> Result<f64, InputError> {
    if range.contains(&value) {
        return Ok(value);
    }
    let remedy = format!("give a number from {} to {}", range.start(), range.end());
    Err(InputError::new(origin, place, format!("{value:?} is out of range"), remedy))
}

/// A whole number from `MIN` to `MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Int<const MIN: u32, const MAX: u32>(pub u32);

/// A whole number up to `MAX` for which, as in BLIS, 0 means "not stated".
pub type OrUnset<const MAX: u32> = Int<0, MAX>;

impl<const MAX: u32> OrUnset<MAX> {
    pub fn stated(self) -> Option<u32> {
        (self.0 > 0).then_some(self.0)
    }
}

impl<const MIN: u32, const MAX: u32> Default for Int<MIN, MAX> {
    fn default() -> Self {
        Int(MIN)
    }
}

impl<'de, const MIN: u32, const MAX: u32> Deserialize<'de> for Int<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<const MIN: u32, const MAX: u32> Visitor<'_> for Int<MIN, MAX> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "a whole number from {MIN} to {MAX}")
    }

    /// Where 0 means "not stated", so does a key with no value.
    fn visit_unit<E: Error>(self) -> Result<Self, E> {
        if MIN == 0 { Ok(Int(0)) } else { Err(E::invalid_type(Unexpected::Unit, &self)) }
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Self, E> {
        let within = u32::try_from(number).ok().filter(|number| (MIN..=MAX).contains(number));
        within.map(Int).ok_or_else(|| E::invalid_value(Unexpected::Unsigned(number), &self))
    }
}

/// Declares a float that must lie in a range, which also shuts out NaN and the infinities.
macro_rules! bounded_float {
    ($(#[$doc:meta])* $name:ident, $range:expr, $expected:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct $name(pub f64);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                match f64::deserialize(deserializer)? {
                    number if $range.contains(&number) => Ok($name(number)),
                    number => Err(D::Error::invalid_value(Unexpected::Float(number), &$expected)),
                }
            }
        }
    };
}

bounded_float!(
    /// A share of a whole.
    Fraction, 0.0..=1.0, "a number from 0 to 1"
);
bounded_float!(
    /// A rate or a size that is divided by.
    Positive, 1e-6..=1e15, "a number from 0.000001 to 1e15"
);
bounded_float!(
    /// A greatest value over a mean.
    AtLeastOne, 1.0..=1e6, "a number from 1 to 1e6"
);
bounded_float!(
    /// An amount that may be zero.
    Amount, 0.0..=1e15, "a number from 0 to 1e15"
);
