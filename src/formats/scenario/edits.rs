//! Edits to a scenario's documents, made before they are read so that every check applies to them.

use fleetwarp_base::{InputError, Origin, yaml};
use serde_yaml::{Mapping, Value};

/// Top-level keys of the Deployment. Any other path starts in the Scenario.
const DEPLOYMENT_KEYS: [&str; 4] = ["pools", "router", "offload", "pd_transfer"];

/// Far deeper than any key, and shallow enough for code that recurses through a document.
const MAX_DEPTH: usize = 16;

/// A new value for one key.
#[derive(Clone, Debug)]
pub struct Edit {
    /// What messages call it.
    name: String,
    /// Never empty.
    keys: Vec<String>,
    value: Value,
}

/// What an edit did.
#[derive(Clone, Debug)]
pub struct Edited {
    pub name: String,
    /// The key, as errors spell it, and the outermost one that was created or replaced.
    pub place: String,
    pub root: String,
    pub before: Value,
    pub after: Value,
}

impl Edit {
    /// `path` is such as `pools.0.engine.max_num_seqs`.
    pub fn new(name: String, path: &str, value: Value) -> Result<Edit, InputError> {
        let keys = path.split(['.', '[']).map(|key| key.trim_end_matches(']').to_owned());
        let keys = Vec::from_iter(keys);
        let problem = if keys.iter().any(String::is_empty) {
            "is not a key path, `=` and a value".to_owned()
        } else if keys.len() > MAX_DEPTH {
            format!("has over {MAX_DEPTH} keys")
        } else {
            return Ok(Edit { name, keys, value });
        };
        Err(InputError::new(name, "", problem, "write it like `pools.0.engine.max_num_seqs=128`"))
    }

    /// Reads `PATH=VALUE`, with the value in YAML.
    pub fn parse(name: String, text: &str) -> Result<Edit, InputError> {
        let (path, value) = text.split_once('=').unwrap_or_default();
        let edit = Edit::new(name, path, Value::Null)?;
        Ok(Edit { value: yaml::value(&edit.name, value)?, ..edit })
    }

    pub(super) fn apply(
        &self,
        [scenario, deployment]: &mut [Value; 2],
        origin: &mut Origin,
    ) -> Result<Edited, InputError> {
        let mut slot =
            if DEPLOYMENT_KEYS.contains(&&*self.keys[0]) { deployment } else { scenario };
        let (mut place, mut root) = (String::new(), None);
        for key in &self.keys {
            slot = descend(&self.name, slot, key, &mut place)?;
            if slot.is_null() {
                root.get_or_insert_with(|| place.clone());
            }
        }
        let (name, root) = (self.name.clone(), root.unwrap_or_else(|| place.clone()));
        origin.add_edit(name.clone(), place.clone(), root.clone());
        let before = std::mem::replace(slot, self.value.clone());
        Ok(Edited { name, place, root, before, after: self.value.clone() })
    }
}

/// Steps from `value` to its `key`, creating the key in a map, and extends `place` to match.
fn descend<'v>(
    edit: &str,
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
                return Err(InputError::new(edit, place, problem, "give an index, from 0"));
            };
            *place = format!("{place}[{index}]");
            Ok(&mut list[index])
        }
        _ => Err(InputError::new(edit, place, format!("has no key `{key}`"), "shorten the path")),
    }
}
