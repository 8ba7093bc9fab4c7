//! The one error type for bad input.

use std::fmt::Display;

/// The longest that a part of a message is shown, since it may quote any amount of the input.
const MAX_PART_BYTES: usize = 3_000;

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
            origin: shortened(origin),
            place: shortened(place),
            problem: shortened(problem),
            remedy: remedy.to_string(),
        }
    }

    /// Whether it is charged to this file or flag.
    pub fn is_from(&self, origin: impl Display) -> bool {
        self.origin == shortened(origin)
    }

    /// The key path or line at fault.
    pub fn place(&self) -> &str {
        &self.place
    }

    /// The same error, charged to another file or flag.
    pub fn with_origin(self, origin: impl Display) -> InputError {
        InputError { origin: shortened(origin), ..self }
    }
}

fn shortened(part: impl Display) -> String {
    const KEPT_BYTES: usize = 200;
    let mut text = part.to_string();
    if text.len() > MAX_PART_BYTES {
        let [start, end] =
            [KEPT_BYTES, text.len() - KEPT_BYTES].map(|at| text.floor_char_boundary(at));
        text.replace_range(start..end, " [...] ");
    }
    text
}
