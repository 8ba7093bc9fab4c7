//! The one parser of numbers: as programs write them, with the marks that people and spreadsheets
//! add, and with Kubernetes' suffixes. A reader adds only its range, and what it finds ambiguous.

use std::fmt;

use serde::de::{Error, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};

/// What may stand between thousands.
pub const GROUP_MARKS: [char; 7] = [',', '.', ' ', '\'', '\u{2019}', '\u{a0}', '\u{202f}'];

const POWERS_OF_TEN: [(char, i32); 7] =
    [('m', -3), ('k', 3), ('M', 6), ('G', 9), ('T', 12), ('P', 15), ('E', 18)];
const POWERS_OF_1024: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// A finite number. An integer keeps all its digits, which a float would not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    Real(f64),
}

impl Number {
    /// Reads `64`, `-64.0` or `6.4e1`.
    pub fn parse(text: &str) -> Option<Number> {
        text.parse().ok().map(Number::Integer).or_else(|| real(text).map(Number::Real))
    }

    pub fn real(self) -> f64 {
        match self {
            Number::Integer(value) => value as f64,
            Number::Real(value) => value,
        }
    }

    /// Its value, if that is whole and fits a `T`.
    pub fn whole<T: TryFrom<i128>>(self) -> Option<T> {
        match self {
            Number::Integer(value) => value.try_into().ok(),
            Number::Real(value) => (value as i128).try_into().ok().filter(|_| value.fract() == 0.0),
        }
    }
}

/// A finite number with no marks but a decimal point.
pub fn real(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|value: &f64| value.is_finite())
}

/// The same, but not negative.
pub fn amount(text: &str) -> Option<f64> {
    real(text).filter(|value| *value >= 0.0)
}

/// Digits in groups of three with one kind of mark between them, such as `12,345`.
pub fn grouped(text: &str) -> Option<u64> {
    let mut groups = text.split(text.matches(GROUP_MARKS).next()?);
    let first = groups.next().filter(|first| first.len() <= 3 && !first.starts_with('0'))?;
    groups.try_fold(first.parse().ok()?, |count: u64, group| {
        let three_digits = group.len() == 3 && !group.starts_with('+');
        count.checked_mul(1000)?.checked_add(group.parse().ok().filter(|_| three_digits)?)
    })
}

/// A number such as `-1.234,5` with its decimal mark, which is the last point or comma unless that
/// comes twice. The caller must settle `1,234`, which is read here as having decimals.
pub fn marked(text: &str) -> Option<(f64, Option<char>)> {
    let Some((whole, fraction)) = text.rsplit_once(['.', ',']) else {
        return Some((real(text)?, None));
    };
    let mark = text[whole.len()..].chars().next()?;
    let (sign, digits) = whole.split_at(usize::from(whole.starts_with('-')));
    if digits.contains(mark) {
        return Some((real(&format!("{sign}{}", grouped(&text[sign.len()..])?))?, None));
    }
    let digits = grouped(digits).map_or_else(|| digits.to_owned(), |count| count.to_string());
    Some((real(&format!("{sign}{digits}.{fraction}"))?, Some(mark)))
}

/// An amount as Kubernetes writes it: `500`, `50m`, `1.5k` or `10Gi`.
pub fn quantity(text: &str) -> Option<f64> {
    // An exponent is exact where a product is not: 1.1 × 1000 is just over 1100.
    let decimal = |(suffix, power)| amount(&format!("{}e{power}", text.strip_suffix(suffix)?));
    let binary = |(power, suffix)| Some(amount(text.strip_suffix(suffix)?)? * 1024f64.powi(power));
    amount(text)
        .or_else(|| POWERS_OF_TEN.into_iter().find_map(decimal))
        .or_else(|| (1..).zip(POWERS_OF_1024).find_map(binary).filter(|it| it.is_finite()))
}

/// Takes a number in quotes too, as tools that rewrite JSON leave them.
impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Number, D::Error> {
        deserializer.deserialize_any(AnyNumber)
    }
}

struct AnyNumber;

impl Visitor<'_> for AnyNumber {
    type Value = Number;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a number")
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Number, E> {
        Ok(Number::Integer(value.into()))
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Number, E> {
        Ok(Number::Integer(value.into()))
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Number, E> {
        let number = value.is_finite().then_some(Number::Real(value));
        number.ok_or_else(|| E::invalid_value(Unexpected::Float(value), &self))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Number, E> {
        Number::parse(text).ok_or_else(|| E::invalid_value(Unexpected::Str(text), &self))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_number_keeps_its_digits_and_its_range() {
        let whole = |text| Number::parse(text)?.whole::<u64>();
        assert_eq!(["18446744073709551615", "64.0", "1e3"].map(whole), [!0, 64, 1_000].map(Some));
        assert_eq!(["18446744073709551616", "1e300", "-1", "0.5", "nan"].map(whole), [None; 5]);
    }

    #[test]
    fn the_last_mark_is_the_decimal_one_unless_it_comes_twice() {
        for (text, value, mark) in [
            ("12", 12.0, None),
            ("-1.234,5", -1_234.5, Some(',')),
            ("1 234.5", 1_234.5, Some('.')),
            ("-1,234,567", -1_234_567.0, None),
            ("1,5E+03", 1_500.0, Some(',')),
        ] {
            assert_eq!(marked(text), Some((value, mark)), "{text}");
        }
        assert_eq!(["15.03.2024", "1,23.4", "2024 03 15", "--1", "."].map(marked), [None; 5]);
    }

    #[test]
    fn a_decimal_suffix_scales_exactly() {
        assert_eq!(["1.1k", "50m", "1.5Ki"].map(quantity), [1_100.0, 0.05, 1_536.0].map(Some));
    }
}
