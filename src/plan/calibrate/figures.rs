//! The numbers of a metrics file, or of a reference to compare one with.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::path::Path;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;

use crate::base::InputError;
use crate::formats::table::{JsonObjects, TextFile};

const REMEDY: &str = "give a JSON object as --metrics-path writes it";

pub struct Figures {
    origin: String,
    keys: Keys,
}

/// Every key but `requests`, whose rows would take many times the file's size as values.
#[derive(Default)]
struct Keys(HashMap<String, Value>);

impl Figures {
    pub fn read(path: &Path) -> Result<Figures, InputError> {
        let file = TextFile::new(path)?;
        let not_json = || InputError::new(file.origin(), "", "is not JSON", REMEDY);
        let mut objects = JsonObjects::open(&file)?.ok_or_else(not_json)?;
        objects.advance()?;
        Ok(Figures { origin: file.origin().to_owned(), keys: objects.parse(PhantomData)? })
    }

    pub fn has(&self, key: &str) -> bool {
        self.keys.0.contains_key(key)
    }

    pub fn origin(&self) -> &str {
        &self.origin
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.keys.0.get(key)?.as_str()
    }

    pub fn positive(&self, key: &str) -> Result<f64, InputError> {
        let refusal =
            || InputError::new(&self.origin, key, "is not above 0", "give what was measured");
        Some(self.number(key)?).filter(|number| *number > 0.0).ok_or_else(refusal)
    }

    /// `key` may be `outer.inner`.
    pub fn number(&self, key: &str) -> Result<f64, InputError> {
        let missing = || InputError::new(&self.origin, key, "is missing, or not a number", REMEDY);
        let value = match key.split_once('.') {
            Some((outer, inner)) => self.keys.0.get(outer).and_then(|object| object.get(inner)),
            None => self.keys.0.get(key),
        };
        value.and_then(Value::as_f64).ok_or_else(missing)
    }
}

impl<'de> Deserialize<'de> for Keys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Keys, D::Error> {
        deserializer.deserialize_map(Keys::default())
    }
}

impl<'de> Visitor<'de> for Keys {
    type Value = Keys;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("an object of figures")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Keys, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if key == "requests" {
                map.next_value::<IgnoredAny>()?;
            } else {
                self.0.insert(key, map.next_value()?);
            }
        }
        Ok(self)
    }
}
