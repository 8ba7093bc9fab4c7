//! The one error type for bad input.

use std::fmt::Display;

/// What is wrong with a user's input, where, and how to put it right.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{origin}: {}{problem}; {remedy}", if place.is_empty() { String::new() } else { format!("{place}: ") })]
pub struct InputError {
    origin: String,
    place: String,
    problem: String,
    remedy: String,
}

impl InputError {
    /// `origin` is a file or a flag. `place` is a key path or a line, or empty for the whole file.
    pub fn new(
        origin: impl Display,
        place: impl Display,
        problem: impl Display,
        remedy: impl Display,
    ) -> InputError {
        InputError {
            origin: origin.to_string(),
            place: place.to_string(),
            problem: problem.to_string(),
            remedy: remedy.to_string(),
        }
    }

    /// The key path or line at fault.
    pub(super) fn place(&self) -> &str {
        &self.place
    }

    /// The same error, charged to another file or flag.
    pub fn with_origin(self, origin: impl Display) -> InputError {
        InputError { origin: origin.to_string(), ..self }
    }
}
