//! Reads YAML files into typed values, with errors that name the file and the key.

mod extent;

use std::fmt::Display;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_yaml::Value;

use super::InputError;

/// Parses every document of `text`, leaving out empty ones and resolving merge keys.
pub fn documents(origin: &dyn Display, text: &str) -> Result<Vec<Value>, InputError> {
    extent::check(origin, text)?;
    let syntax = |error: serde_yaml::Error| {
        let remedy = match error.to_string().starts_with("recursion limit") {
            true => "nest it at most 128 deep, with its aliases written out",
            false => "correct the YAML syntax there",
        };
        InputError::new(origin, "", error, remedy)
    };
    let mut documents = Vec::new();
    for document in serde_yaml::Deserializer::from_str(text) {
        let mut value = Value::deserialize(document).map_err(syntax)?;
        value.apply_merge().map_err(syntax)?;
        if !value.is_null() {
            documents.push(value);
        }
    }
    Ok(documents)
}

/// Parses a value that was typed into the flag `origin`.
pub fn value(origin: &dyn Display, text: &str) -> Result<Value, InputError> {
    extent::check(origin, text)?;
    serde_yaml::from_str(text)
        .map_err(|error| InputError::new(origin, "", error, "write the value in YAML"))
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
