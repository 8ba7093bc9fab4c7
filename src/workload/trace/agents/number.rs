//! JSON numbers as other tools rewrite them: `64`, `64.0` or `"64"`.

use std::fmt;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::workload::trace::row::MAX_HASH_IDS;

#[derive(Clone, Copy)]
pub struct Whole(pub u64);

#[derive(Clone, Copy)]
pub struct Real(pub f64);

/// The block hashes of one request.
#[derive(Default)]
pub struct HashIds(pub Vec<u64>);

impl<'de> Deserialize<'de> for Whole {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Whole, D::Error> {
        match deserializer.deserialize_any(AnyNumber)? {
            Number::Whole(value) => Ok(Whole(value)),
            Number::Real(value) if value >= 0.0 && value.fract() == 0.0 => Ok(Whole(value as u64)),
            Number::Real(value) => Err(Error::custom(format!("{value} is not a count"))),
        }
    }
}

impl<'de> Deserialize<'de> for Real {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Real, D::Error> {
        Ok(match deserializer.deserialize_any(AnyNumber)? {
            Number::Whole(value) => Real(value as f64),
            Number::Real(value) => Real(value),
        })
    }
}

impl<'de> Deserialize<'de> for HashIds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<HashIds, D::Error> {
        deserializer.deserialize_seq(HashIds::default())
    }
}

impl<'de> Visitor<'de> for HashIds {
    type Value = HashIds;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a list of numbers")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<HashIds, A::Error> {
        while let Some(Whole(id)) = list.next_element()? {
            if self.0.len() == MAX_HASH_IDS {
                return Err(Error::custom(format!("a request has over {MAX_HASH_IDS} hash_ids")));
            }
            self.0.push(id);
        }
        Ok(self)
    }
}

enum Number {
    Whole(u64),
    Real(f64),
}

struct AnyNumber;

impl Visitor<'_> for AnyNumber {
    type Value = Number;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a number")
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Number, E> {
        Ok(Number::Whole(value))
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Number, E> {
        Ok(Number::Real(value as f64))
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Number, E> {
        Ok(Number::Real(value))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Number, E> {
        let real = || text.parse().ok().filter(|value: &f64| value.is_finite()).map(Number::Real);
        let number = text.parse().ok().map(Number::Whole).or_else(real);
        number.ok_or_else(|| E::invalid_value(serde::de::Unexpected::Str(text), &self))
    }
}
