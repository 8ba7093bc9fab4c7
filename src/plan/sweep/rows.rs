//! A finished sweep as JSON Lines or CSV, with a row for each run in the grid's order.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::Path;

use fleetwarp_base::InputError;
use fleetwarp_fleet::report::SCHEMA_VERSION;
use fleetwarp_formats::table::as_text;
use serde_json::{Value, json};

use super::journal::Entry;
use crate::study::Grid;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowFormat {
    JsonLines,
    Csv,
}

pub struct Rows<'a> {
    pub(super) grid: &'a Grid,
    pub(super) entries: Vec<&'a Entry>,
}

impl RowFormat {
    pub fn of(output: &Path) -> Result<RowFormat, InputError> {
        match output.extension().map(|it| it.to_ascii_lowercase()) {
            Some(extension) if extension == "csv" => Ok(RowFormat::Csv),
            Some(extension) if extension == "jsonl" => Ok(RowFormat::JsonLines),
            _ => {
                let (problem, remedy) = ("names no format", "end it in .csv or .jsonl");
                Err(InputError::new("‹output›", output.display(), problem, remedy))
            }
        }
    }
}

impl Rows<'_> {
    pub fn write(&self, format: RowFormat, out: &mut dyn Write) -> io::Result<()> {
        match format {
            RowFormat::JsonLines => self.objects().try_for_each(|row| writeln!(out, "{row}")),
            RowFormat::Csv => self.write_csv(out),
        }
    }

    fn objects(&self) -> impl Iterator<Item = Value> {
        self.entries.iter().enumerate().map(|(run, entry)| {
            let (results, error) = match entry {
                Entry::Results(stored) => (stored.results(), None),
                Entry::Error(error) => (Value::Null, Some(error)),
            };
            json!({
                "schema_version": SCHEMA_VERSION,
                "run": run,
                "settings": self.grid.labels(run),
                "error": error,
                "results": results,
            })
        })
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let axes = self.grid.axes.iter().map(|axis| axis.name.clone());
        let mut header: Vec<String> = ["run".into()].into_iter().chain(axes).collect();
        header.push("error".into());
        let columns = self.result_columns();
        for column in &columns {
            let taken = header.contains(column);
            header.push(if taken { format!("results.{column}") } else { column.clone() });
        }
        let mut csv = csv::Writer::from_writer(out);
        csv.write_record(header.iter().map(|name| as_text(name).into_owned()))?;
        for row in self.flat_objects() {
            let results: BTreeMap<_, _> = leaves("", &row["results"]).into_iter().collect();
            let results = columns.iter().map(|key| results.get(key).copied().unwrap_or_default());
            let settings = self.grid.axes.iter().map(|axis| &row["settings"][&axis.name]);
            let cells = [&row["run"]].into_iter().chain(settings).chain([&row["error"]]);
            csv.write_record(cells.chain(results).map(cell))?;
        }
        csv.flush()
    }

    /// The rows with their events counted, since each would otherwise take ten columns.
    fn flat_objects(&self) -> impl Iterator<Item = Value> {
        self.objects().map(|mut row| {
            if let Some(events) = row["results"].get_mut("events") {
                *events = events.as_array().map(Vec::len).into();
            }
            row
        })
    }

    /// The keys of all results, in the order in which they first appear.
    fn result_columns(&self) -> Vec<String> {
        let (mut columns, mut seen) = (Vec::new(), BTreeSet::new());
        for row in self.flat_objects() {
            let keys = leaves("", &row["results"]).into_iter().map(|(key, _)| key);
            columns.extend(keys.filter(|key| seen.insert(key.clone())));
        }
        columns
    }
}

/// The values inside `value`, each under its path of keys and indexes.
fn leaves<'v>(path: &str, value: &'v Value) -> Vec<(String, &'v Value)> {
    let within = |key: &str, inner| leaves(format!("{path}.{key}").trim_start_matches('.'), inner);
    match value {
        Value::Object(map) => map.iter().flat_map(|(key, inner)| within(key, inner)).collect(),
        Value::Array(list) => {
            list.iter().enumerate().flat_map(|(index, it)| within(&index.to_string(), it)).collect()
        }
        _ if path.is_empty() => Vec::new(),
        _ => vec![(path.to_owned(), value)],
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => as_text(text).into_owned(),
        other => other.to_string(),
    }
}
