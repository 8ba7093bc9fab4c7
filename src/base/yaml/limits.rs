//! Bounds the time and memory that a YAML text can take.
//!
//! `serde_yaml` bounds a value's depth, and how often aliases are followed. But it holds all of a
//! document's events before it looks at any, takes quadratic time over nested brackets, and copies
//! all that an alias stands for. [`check_punctuation`] bounds the first two, and [`Budget`] the last.

use std::fmt::{self, Display};

use serde::de::{
    self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor,
};
use serde_yaml::value::{Tag, TaggedValue};
use serde_yaml::{Mapping, Value};

use crate::InputError;
use crate::bounded::{MAX_FILE_BYTES, MIB};

/// Keys, lists and maps count too. Each takes up to 450 bytes while it is read.
const MAX_VALUES: u64 = 2_000_000;
/// Well over `serde_yaml`'s limit of 128, to leave room for stray brackets in free text.
const MAX_OPEN: usize = 500;
const SHORTEN: &str = "shorten the file, or repeat less of it";

/// Refuses a text with too many of the marks that announce a value, or that open a list or a map.
pub fn check_punctuation(origin: &dyn Display, text: &str) -> Result<(), InputError> {
    let is_mark = |pair: &&[u8]| match pair[0] {
        b'-' => !pair[1].is_ascii_graphic(),
        byte => b",:?[{".contains(&byte),
    };
    if text.as_bytes().windows(2).filter(is_mark).nth(MAX_VALUES as usize).is_some() {
        return Err(InputError::new(origin, "", format!("has over {MAX_VALUES} values"), SHORTEN));
    }
    let mut open = 0usize;
    for (number, line) in (1..).zip(text.lines()) {
        let mut openers = line.split_ascii_whitespace().take_while(|it| matches!(*it, "-" | "?"));
        if openers.nth(MAX_OPEN).is_some() {
            return Err(too_deep(origin, number));
        }
        let (mut quote, mut previous) = (None, b' ');
        for byte in line.bytes() {
            match (quote, byte) {
                (Some(mark), _) if byte == mark && previous != b'\\' => quote = None,
                (None, b'"' | b'\'') if b" \t,:[{".contains(&previous) => quote = Some(byte),
                (None, b'#') if previous.is_ascii_whitespace() => break,
                (None, b'[' | b'{') if open == MAX_OPEN => {
                    return Err(too_deep(origin, number));
                }
                (None, b'[' | b'{') => open += 1,
                (None, b']' | b'}') => open = open.saturating_sub(1),
                _ => {}
            }
            // A backslash that is itself escaped escapes nothing.
            previous = if previous == b'\\' { b'_' } else { byte };
        }
    }
    Ok(())
}

fn too_deep(origin: &dyn Display, line: usize) -> InputError {
    let problem = "is nested over 128 deep, with any aliases written out";
    InputError::new(origin, format!("line {line}"), problem, "close the lists and maps")
}

/// Builds values, and counts what they come to with their aliases written out.
#[derive(Default)]
pub struct Budget {
    values: u64,
    bytes: u64,
}

impl Budget {
    /// The message for `error`, if its cause is one of our limits or of `serde_yaml`'s.
    pub fn refusal(&self, origin: &dyn Display, error: &serde_yaml::Error) -> Option<InputError> {
        let cause = error.to_string();
        let amount = if cause.starts_with("recursion limit") {
            return Some(too_deep(origin, error.location()?.line()));
        } else if cause.starts_with("repetition limit") {
            "100 times its own values".to_owned()
        } else if self.values > MAX_VALUES {
            format!("{MAX_VALUES} values")
        } else if self.bytes > MAX_FILE_BYTES {
            format!("{} MiB", MAX_FILE_BYTES / MIB)
        } else {
            return None;
        };
        let problem = format!("comes to over {amount}, with any aliases written out");
        Some(InputError::new(origin, "", problem, SHORTEN))
    }
}

impl<'de> DeserializeSeed<'de> for &mut Budget {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.values += 1;
        if self.values > MAX_VALUES || self.bytes > MAX_FILE_BYTES {
            return Err(de::Error::custom("is too large"));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Budget {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("any YAML value")
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        self.bytes += text.len() as u64;
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| list.next_element_seed(&mut *self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut map = Mapping::new();
        while let Some(key) = entries.next_key_seed(&mut *self)? {
            if map.contains_key(&key) {
                let key = super::text_of(&key).unwrap_or_default();
                return Err(de::Error::custom(format!("duplicate entry with key {key:?}")));
            }
            map.insert(key, entries.next_value_seed(&mut *self)?);
        }
        Ok(map.into())
    }

    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<Value, A::Error> {
        let (tag, contents): (String, _) = tagged.variant()?;
        self.bytes += tag.len() as u64;
        // `Tag::new` takes a name with or without its `!`, but panics at an empty one.
        let tag = Tag::new(if tag.is_empty() { "!".to_owned() } else { tag });
        let value = contents.newtype_variant_seed(self)?;
        Ok(Value::Tagged(Box::new(TaggedValue { tag, value })))
    }
}
