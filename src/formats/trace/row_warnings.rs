//! Counts the rows that are replayed although something about them is odd.

use std::fmt::Display;

/// Each warning with where it was first seen and how often, in the order found.
#[derive(Default)]
pub struct RowWarnings(Vec<(&'static str, String, u64)>);

impl RowWarnings {
    /// `place` names the file and the line.
    pub fn warn(&mut self, what: &'static str, place: impl Display) {
        match self.0.iter_mut().find(|(known, ..)| *known == what) {
            Some((.., count)) => *count += 1,
            None => self.0.push((what, place.to_string(), 1)),
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(what, place, count)| format!("{place}: {what} ({count} in all)"))
    }
}
