//! Counts as other tools rewrite them: `64`, `64.0` or `"64"`.

use std::fmt;

use fleetwarp_base::number::Number;
use fleetwarp_workload::trace::MAX_HASH_IDS;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

#[derive(Clone, Copy)]
pub struct Whole(pub u64);

/// The block hashes of one request.
#[derive(Default)]
pub struct HashIds(pub Vec<u64>);

impl<'de> Deserialize<'de> for Whole {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Whole, D::Error> {
        let number = Number::deserialize(deserializer)?;
        let not_a_count = || Error::custom(format!("{} is not a count", number.real()));
        number.whole().map(Whole).ok_or_else(not_a_count)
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
