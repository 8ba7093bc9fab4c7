//! Reads YAML files into typed values, with errors that name the file and the key.

mod extent;

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_yaml::Value;

use super::bounded::{MAX_FILE_BYTES, MIB};
use super::{InputError, inputs};

/// Reads a text file in UTF-8, or in UTF-16 with a byte-order mark.
pub fn read_text(path: &Path) -> Result<String, InputError> {
    inputs::before_reading(path)?;
    inputs::text_of(path, || decoded(path))
}

fn decoded(path: &Path) -> Result<String, InputError> {
    let mut bytes = Vec::new();
    let read = |file: File| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes);
    File::open(path).and_then(read).map_err(|error| {
        InputError::new(path.display(), "", format!("cannot be read: {error}"), "check the path")
    })?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let problem = format!("is larger than {} MiB", MAX_FILE_BYTES / MIB);
        return Err(InputError::new(
            path.display(),
            "",
            problem,
            "check that it is the right file",
        ));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        return Err(InputError::new(path.display(), "", "is not UTF-8 text", "save it as UTF-8"));
    }
    Ok(text.into_owned())
}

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
