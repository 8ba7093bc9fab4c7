//! Reads JSON objects as the rows of a table.
//!
//! A nested key becomes a column such as `usage.prompt_tokens`, and a list becomes one cell with
//! spaces between its values.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};

use fleetwarp_base::InputError;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::{BadCell, JsonObjects, TextFile, plain_name, shown};

/// The objects that are read ahead for their keys, since not every object need have them all.
const SAMPLED_OBJECTS: usize = 1000;
/// Keys beyond this many are data, such as a map by request, and no columns.
const MAX_COLUMNS: usize = 1000;
/// In one object. That is room for the token ids of a prompt of millions.
const MAX_VALUES: usize = 1 << 23;

pub struct JsonRows {
    pub objects: JsonObjects,
    cells: Cells,
}

#[derive(Default)]
struct Cells {
    names: Vec<String>,
    texts: Vec<String>,
    /// Each spelling of a key that has been seen, with its column.
    columns: FxHashMap<String, usize>,
    /// The key being read, with those around it.
    path: String,
    values: usize,
}

impl JsonRows {
    pub fn open(file: &TextFile) -> Result<Option<JsonRows>, InputError> {
        let (Some(sample), Some(objects)) = (JsonObjects::open(file)?, JsonObjects::open(file)?)
        else {
            return Ok(None);
        };
        let mut rows = JsonRows { objects: sample, cells: Cells::default() };
        for _ in 0..SAMPLED_OBJECTS {
            if !rows.advance()? {
                break;
            }
        }
        Ok(Some(JsonRows { objects, ..rows }))
    }

    /// Every key seen so far.
    pub fn names(&self) -> Vec<String> {
        self.cells.names.iter().map(|name| shown(name.as_bytes())).collect()
    }

    pub fn width(&self) -> usize {
        self.cells.names.len()
    }

    pub fn advance(&mut self) -> Result<bool, InputError> {
        self.cells.texts.iter_mut().for_each(String::clear);
        self.cells.path.clear();
        self.cells.values = 0;
        let found = self.objects.advance()?;
        if found {
            self.objects.parse(Value { cells: &mut self.cells, in_list: false })?;
        }
        Ok(found)
    }

    pub fn text_at(&self, column: usize) -> &str {
        self.cells.texts[column].trim()
    }

    pub fn parse_at<T>(
        &self,
        column: usize,
        parse: impl FnOnce(&str) -> Result<T, BadCell>,
    ) -> Result<T, InputError> {
        let cell = self.text_at(column);
        parse(cell).map_err(|bad| {
            let name = shown(self.cells.names[column].as_bytes());
            let (problem, remedy) = bad.explain(&name, cell.as_bytes());
            self.objects.error(problem, remedy)
        })
    }
}

impl Cells {
    /// The column of the key being read.
    fn column(&mut self) -> Option<usize> {
        if let Some(&column) = self.columns.get(&self.path) {
            return Some(column);
        }
        if self.columns.len() == MAX_COLUMNS {
            return None;
        }
        let plain = plain_name(&self.path);
        let known = self.names.iter().position(|name| plain_name(name) == plain);
        let column = known.filter(|_| !plain.is_empty()).unwrap_or_else(|| {
            self.names.push(self.path.clone());
            self.texts.push(String::new());
            self.names.len() - 1
        });
        self.columns.insert(self.path.clone(), column);
        Some(column)
    }
}

/// Reads any value into the cells.
struct Value<'a> {
    cells: &'a mut Cells,
    in_list: bool,
}

impl Value<'_> {
    fn put<E: Error>(self, value: impl Display) -> Result<(), E> {
        let Some(column) = self.cells.column() else { return Ok(()) };
        let text = &mut self.cells.texts[column];
        if !text.is_empty() && !self.in_list {
            return Err(E::custom(format!("has `{}` twice", shown(self.cells.path.as_bytes()))));
        }
        write!(text, "{value} ").map_err(E::custom)
    }
}

impl<'de> DeserializeSeed<'de> for Value<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.cells.values += 1;
        if self.cells.values > MAX_VALUES {
            return Err(Error::custom(format!("the object has over {MAX_VALUES} values")));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Value<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("any value")
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        self.cells.column();
        Ok(())
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<(), E> {
        self.put(value)
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<(), E> {
        self.put(value)
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<(), E> {
        self.put(value)
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<(), E> {
        self.put(value)
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<(), E> {
        self.put(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        self.cells.column();
        while list.next_element_seed(Value { cells: self.cells, in_list: true })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        if self.in_list {
            return IgnoredAny.visit_map(map).map(drop);
        }
        let outer = self.cells.path.len();
        while let Some(Key(key)) = map.next_key()? {
            self.cells.path.extend([if outer == 0 { "" } else { "." }, &*key]);
            map.next_value_seed(Value { cells: self.cells, in_list: false })?;
            self.cells.path.truncate(outer);
        }
        Ok(())
    }
}

/// A key, which is copied only if it has escapes.
#[derive(Deserialize)]
#[serde(transparent)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);
