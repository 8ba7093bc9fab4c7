//! The numbers of a metrics file, or of a reference to compare one with.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::path::Path;

use fleetwarp_base::InputError;
use fleetwarp_formats::table::{JsonObjects, TextFile};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

const REMEDY: &str = "give a JSON object as ‹metrics_path› writes it";

pub struct Figures {
    pub origin: String,
    keys: HashMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object of figures")]
struct Keys {
    /// As values, its rows would take many times the file's size.
    #[serde(default, rename = "requests")]
    _requests: IgnoredAny,
    #[serde(flatten)]
    others: HashMap<String, Value>,
}

impl Figures {
    pub fn read(path: &Path) -> Result<Figures, InputError> {
        let file = TextFile::new(path)?;
        let not_json = || InputError::new(file.origin(), "", "is not JSON", REMEDY);
        let mut objects = JsonObjects::open(&file)?.ok_or_else(not_json)?;
        objects.advance()?;
        let Keys { others, .. } = objects.parse(PhantomData)?;
        Ok(Figures { origin: file.origin().to_owned(), keys: others })
    }

    pub fn has(&self, key: &str) -> bool {
        self.keys.contains_key(key)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.keys.get(key)?.as_str()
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
            Some((outer, inner)) => self.keys.get(outer).and_then(|object| object.get(inner)),
            None => self.keys.get(key),
        };
        value.and_then(Value::as_f64).ok_or_else(missing)
    }
}
