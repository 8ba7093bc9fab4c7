//! `--set PATH=VALUE`: edits the documents before they are read, so every check applies to it.

use serde_yaml::{Mapping, Value};

use super::Scenario;
use crate::base::{InputError, yaml};

/// Top-level keys of the Deployment. Any other path starts in the Scenario.
const DEPLOYMENT_KEYS: [&str; 4] = ["pools", "router", "offload", "pd_transfer"];

/// Far deeper than any key, and shallow enough for code that recurses through a document.
const MAX_DEPTH: usize = 16;

/// The overrides applied so far, kept so that an error can name the flag at fault.
#[derive(Clone, Debug, Default)]
pub(super) struct Overrides {
    applied: Vec<Override>,
}

#[derive(Clone, Debug)]
struct Override {
    flag: String,
    /// The key that was set, as errors spell it.
    place: String,
    /// The outermost key that the flag created or replaced.
    root: String,
    before: Value,
    after: Value,
}

impl Scenario {
    /// The key that each `--set` changed, with its value before and after.
    pub fn changes(&self) -> impl Iterator<Item = (&str, &Value, &Value)> {
        self.overrides.applied.iter().map(|set| (set.place.as_str(), &set.before, &set.after))
    }
}

impl Overrides {
    pub fn apply(
        &mut self,
        setting: &str,
        scenario: &mut Value,
        deployment: &mut Value,
    ) -> Result<(), InputError> {
        let flag = format!("--set {setting}");
        let (keys, value) = parse(&flag, setting)?;
        let mut slot = if DEPLOYMENT_KEYS.contains(&keys[0]) { deployment } else { scenario };
        let (mut place, mut root) = (String::new(), None);
        for key in keys {
            slot = descend(&flag, slot, key, &mut place)?;
            if slot.is_null() {
                root.get_or_insert_with(|| place.clone());
            }
        }
        let before = std::mem::replace(slot, value.clone());
        let root = root.unwrap_or_else(|| place.clone());
        self.applied.push(Override { flag, place, root, before, after: value });
        Ok(())
    }

    /// The flag that gave the key at `place` its value, if one did.
    pub fn flag(&self, place: &str) -> Option<&str> {
        let gave = |set: &&Override| {
            is_within(place, &set.place)
                || (is_within(place, &set.root) && is_within(&set.place, place))
        };
        self.applied.iter().rfind(gave).map(|set| set.flag.as_str())
    }

    /// Charges an error about a scenario key to the flag that set the key, if one did.
    pub fn blame(&self, error: InputError) -> InputError {
        match self.flag(error.place()) {
            Some(flag) => error.with_origin(flag),
            None => error,
        }
    }
}

fn parse<'a>(flag: &str, setting: &'a str) -> Result<(Vec<&'a str>, Value), InputError> {
    let (path, value) = setting.split_once('=').unwrap_or_default();
    let keys: Vec<&str> = path.split(['.', '[']).map(|key| key.trim_end_matches(']')).collect();
    let remedy = "write it like `pools.0.engine.max_num_seqs=128`";
    if keys.contains(&"") {
        return Err(InputError::new(flag, "", "is not a key path, `=` and a value", remedy));
    }
    if keys.len() > MAX_DEPTH {
        return Err(InputError::new(flag, "", format!("has over {MAX_DEPTH} keys"), remedy));
    }
    Ok((keys, yaml::value(&flag, value)?))
}

/// Steps from `value` to its `key`, creating the key in a map, and extends `place` to match.
fn descend<'v>(
    flag: &str,
    value: &'v mut Value,
    key: &str,
    place: &mut String,
) -> Result<&'v mut Value, InputError> {
    if value.is_null() {
        *value = Value::Mapping(Mapping::new());
    }
    match value {
        Value::Mapping(map) => {
            *place = if place.is_empty() { key.to_owned() } else { format!("{place}.{key}") };
            Ok(map.entry(key.into()).or_insert(Value::Null))
        }
        Value::Sequence(list) => {
            let Some(index) = key.parse::<usize>().ok().filter(|index| *index < list.len()) else {
                let problem = format!("is a list of {}, with no entry `{key}`", list.len());
                return Err(InputError::new(flag, place, problem, "give an index, from 0"));
            };
            *place = format!("{place}[{index}]");
            Ok(&mut list[index])
        }
        _ => Err(InputError::new(flag, place, format!("has no key `{key}`"), "shorten the path")),
    }
}

fn is_within(inner: &str, outer: &str) -> bool {
    inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}
