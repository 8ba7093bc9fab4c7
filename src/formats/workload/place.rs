//! A position in a spec, for errors and warnings to name.

use std::cell::RefCell;
use std::fmt::Display;
use std::ops::RangeInclusive;

use fleetwarp_base::{InputError, bounded, yaml};
use serde::de::DeserializeOwned;
use serde_yaml::Value;

/// A key path in a file, with the list that collects the file's warnings.
#[derive(Clone)]
pub struct Place<'a> {
    origin: &'a str,
    path: String,
    warnings: &'a RefCell<Vec<String>>,
}

impl<'a> Place<'a> {
    pub fn top(origin: &'a str, warnings: &'a RefCell<Vec<String>>) -> Place<'a> {
        Place { origin, path: String::new(), warnings }
    }

    pub fn origin(&self) -> &'a str {
        self.origin
    }

    pub fn key(&self, key: impl Display) -> Place<'a> {
        let dot = if self.path.is_empty() { "" } else { "." };
        Place { path: format!("{}{dot}{key}", self.path), ..*self }
    }

    pub fn index(&self, index: usize) -> Place<'a> {
        Place { path: format!("{}[{index}]", self.path), ..*self }
    }

    pub fn error(&self, problem: impl Display, remedy: impl Display) -> InputError {
        InputError::new(self.origin, &self.path, problem, remedy)
    }

    pub fn warn(&self, message: impl Display) {
        let warning = format!("{}: {}: {message}", self.origin, self.path);
        let mut warnings = self.warnings.borrow_mut();
        // A key is checked again for each window that it applies to.
        if warnings.last() != Some(&warning) {
            warnings.push(warning);
        }
    }

    pub fn decode<T: DeserializeOwned>(&self, value: Value) -> Result<T, InputError> {
        yaml::decode(&self.origin, &self.path, value)
    }

    pub fn required<'v, T>(&self, value: &'v Option<T>) -> Result<&'v T, InputError> {
        value.as_ref().ok_or_else(|| self.error("is missing", "add the key"))
    }

    /// Fails on the first of `keys` that is marked as given.
    pub fn refuse_any(
        &self,
        keys: &[(&str, bool)],
        problem: &str,
        remedy: &str,
    ) -> Result<(), InputError> {
        let given = keys.iter().find(|(_, is_given)| *is_given);
        given.map_or(Ok(()), |(key, _)| Err(self.key(key).error(problem, remedy)))
    }

    pub fn within(&self, value: f64, range: RangeInclusive<f64>) -> Result<f64, InputError> {
        bounded::within(self.origin, &self.path, value, range)
    }
}
