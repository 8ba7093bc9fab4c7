//! Reads YAML files into typed values, with errors that name the file and the key.

mod limits;

use std::fmt::Display;

use serde::de::{DeserializeOwned, DeserializeSeed};
use serde_yaml::Value;

use super::InputError;
use limits::{Budget, check_punctuation};

/// Parses every document of `text`, leaving out empty ones and resolving merge keys.
pub fn documents(origin: &dyn Display, text: &str) -> Result<Vec<Value>, InputError> {
    check_punctuation(origin, text)?;
    let syntax = |error| InputError::new(origin, "", error, "correct the YAML syntax there");
    let (mut budget, mut documents) = (Budget::default(), Vec::new());
    for document in serde_yaml::Deserializer::from_str(text) {
        let built = budget.deserialize(document);
        let mut value =
            built.map_err(|it| budget.refusal(origin, &it).unwrap_or_else(|| syntax(it)))?;
        value.apply_merge().map_err(syntax)?;
        if !value.is_null() {
            documents.push(value);
        }
    }
    Ok(documents)
}

/// Parses a value that was typed into the flag `origin`.
pub fn value(origin: &dyn Display, text: &str) -> Result<Value, InputError> {
    check_punctuation(origin, text)?;
    let syntax = |error| InputError::new(origin, "", error, "write the value in YAML");
    let mut budget = Budget::default();
    let built = budget.deserialize(serde_yaml::Deserializer::from_str(text));
    built.map_err(|it| budget.refusal(origin, &it).unwrap_or_else(|| syntax(it)))
}

/// A string, a number or a truth value as it was written.
pub fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        Value::Bool(truth) => Some(truth.to_string()),
        _ => None,
    }
}

/// Parses a text that holds exactly one document.
pub fn parse<T: DeserializeOwned>(origin: &dyn Display, text: &str) -> Result<T, InputError> {
    match <[Value; 1]>::try_from(documents(origin, text)?) {
        Ok([document]) => decode(origin, "", document),
        Err(found) => {
            let problem = format!("holds {} YAML documents", found.len());
            Err(InputError::new(origin, "", problem, "give a file with exactly one"))
        }
    }
}

/// Converts `value`, which stands at the key path `place` (empty at the top), to its type.
pub fn decode<T: DeserializeOwned>(
    origin: &dyn Display,
    place: &str,
    value: Value,
) -> Result<T, InputError> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let path = error.path().to_string();
        let place = match (place, path.as_str()) {
            (place, ".") | ("", place) => place.to_owned(),
            (outer, inner) => format!("{outer}.{inner}"),
        };
        let problem = error.into_inner().to_string();
        let remedy = if problem.starts_with("unknown field") {
            "remove the key or correct its spelling"
        } else if problem.starts_with("missing field") {
            "add the key"
        } else {
            "correct the value"
        };
        InputError::new(origin, place, problem, remedy)
    })
}
