//! Where each value of a scenario came from, so that a message is charged to whoever gave it.

use std::fmt::{self, Display};

use super::InputError;

/// A file, and the keys of it that were given their values elsewhere. It displays as the file.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    file: String,
    edits: Vec<EditedKey>,
    /// Each key that a setting stands for, with the setting's name.
    settings: Vec<(String, &'static str)>,
}

/// A key that was edited before the file was read.
#[derive(Clone, Debug)]
struct EditedKey {
    /// What messages call the edit.
    name: String,
    place: String,
    /// The outermost key that the edit created or replaced.
    root: String,
}

impl Origin {
    pub fn new(file: String) -> Origin {
        Origin { file, ..Origin::default() }
    }

    /// Notes that the edit called `name` gave the key at `place`, and created all from `root` on.
    pub fn add_edit(&mut self, name: String, place: String, root: String) {
        self.edits.push(EditedKey { name, place, root });
    }

    /// Notes that `setting` replaces the key at `place`.
    pub fn add_setting(&mut self, place: String, setting: &'static str) {
        self.settings.push((place, setting));
    }

    pub fn forget_settings(&mut self) {
        self.settings.clear();
    }

    /// The edit that gave the key at `place` its value, if one did.
    pub fn edit_of(&self, place: &str) -> Option<&str> {
        let gave = |edit: &&EditedKey| {
            is_within(place, &edit.place)
                || (is_within(place, &edit.root) && is_within(&edit.place, place))
        };
        self.edits.iter().rfind(gave).map(|edit| edit.name.as_str())
    }

    /// The setting that replaces the key at `place`, if one does.
    pub fn setting_of(&self, place: &str) -> Option<&'static str> {
        self.settings.iter().find(|(known, _)| known == place).map(|(_, setting)| *setting)
    }

    /// An error about the key at `place`.
    pub fn error(&self, place: &str, problem: impl Display, remedy: impl Display) -> InputError {
        match self.setting_of(place) {
            Some(setting) => InputError::new(setting, "", problem, remedy),
            None => self.blame(InputError::new(self, place, problem, remedy)),
        }
    }

    /// Charges an error about a key to the edit that gave the key, if one did.
    pub fn blame(&self, error: InputError) -> InputError {
        // Another file, such as a set of coefficients, may have a key of the same name.
        match self.edit_of(error.place()).filter(|_| error.is_from(self)) {
            Some(edit) => error.with_origin(edit),
            None => error,
        }
    }
}

impl Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.file)
    }
}

fn is_within(inner: &str, outer: &str) -> bool {
    inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}
