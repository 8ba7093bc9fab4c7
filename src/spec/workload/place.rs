//! A position in a spec, for errors and warnings to name.

use std::cell::RefCell;
use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::spec::InputError;

/// A key path in a file, with the list that collects the file's warnings.
pub struct Place<'a> {
    origin: &'a str,
    path: String,
    warnings: &'a RefCell<Vec<String>>,
}

impl<'a> Place<'a> {
    pub fn top(origin: &'a str, warnings: &'a RefCell<Vec<String>>) -> Place<'a> {
        Place { origin, path: String::new(), warnings }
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
        self.warnings.borrow_mut().push(format!("{}: {}: {message}", self.origin, self.path));
    }

    /// Returns `value` if it lies in `range`, which NaN never does.
    pub fn within(&self, value: f64, range: RangeInclusive<f64>) -> Result<f64, InputError> {
        if range.contains(&value) {
            return Ok(value);
        }
        let remedy = format!("give a number from {} to {}", range.start(), range.end());
        Err(self.error(format!("{value:?} is out of range"), remedy))
    }
}
