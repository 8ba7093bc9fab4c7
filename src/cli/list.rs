//! `fleetwarp list`: what a scenario or a flag can name.

use clap::ValueEnum;
use fleetwarp_fleet::report::SCHEMA_VERSION;
use fleetwarp_formats::listing::{self, Entry};
use fleetwarp_formats::page::{Block, Page, printable};
use fleetwarp_formats::scenario::Library;
use serde_json::{Value, json};

use super::flags::LibraryFlags;
use super::study::Format;
use super::{Failure, answer, warn};

#[derive(clap::Args)]
pub struct Args {
    /// What to list [default: everything]
    #[arg(value_enum)]
    kind: Option<Kind>,
    #[command(flatten)]
    library: LibraryFlags,
    /// How to print the list
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    Scenarios,
    Models,
    #[value(alias = "hardware")]
    Chips,
    #[value(alias = "networks")]
    Fabrics,
    Devices,
    #[value(alias = "workloads")]
    Presets,
    Coefficients,
}

/// The entries of one kind, under its name.
type Section = (&'static str, Vec<Entry>);

pub fn main(args: Args) -> Result<(), Failure> {
    let library = args.library.open()?;
    let kinds = args.kind.as_ref().map_or(Kind::value_variants(), std::slice::from_ref);
    let sections: Vec<Section> = kinds.iter().map(|kind| kind.section(&library)).collect();
    for entry in sections.iter().flat_map(|(_, entries)| entries) {
        if let Err(error) = &entry.facts {
            warn(printable(&error.to_string()));
        }
    }
    let page = Page::of(vec![Block::Group(sections.iter().map(table).collect())]);
    answer::print(args.format, &page, &document(&sections))
}

impl Kind {
    fn section(self, library: &Library) -> Section {
        match self {
            Kind::Scenarios => ("scenarios", listing::scenarios()),
            Kind::Models => ("models", listing::models(library)),
            Kind::Chips => ("chips", listing::chips(library)),
            Kind::Fabrics => ("fabrics", listing::fabrics(library)),
            Kind::Devices => ("devices", listing::devices(library)),
            Kind::Presets => ("presets", listing::presets(library)),
            Kind::Coefficients => ("coefficients", listing::coefficient_sets(library)),
        }
    }
}

fn document(sections: &[Section]) -> Value {
    let object = |entry: &Entry| {
        let mut object = json!({"name": entry.name});
        entry.figures().for_each(|(key, value)| object[key] = value.clone());
        if let Err(error) = &entry.facts {
            object["error"] = json!(error.to_string());
        }
        object
    };
    let mut document = json!({"schema_version": SCHEMA_VERSION});
    for (kind, entries) in sections {
        document[kind] = entries.iter().map(object).collect();
    }
    document
}

fn table((kind, entries): &Section) -> Block {
    let readable = entries.iter().find(|entry| entry.facts.is_ok());
    let columns = readable.into_iter().flat_map(Entry::figures).map(|(key, _)| key.as_str());
    let row = |entry: &Entry| {
        let cells = entry.figures().map(|(_, value)| cell(value));
        [entry.name.clone()].into_iter().chain(cells).collect()
    };
    Block::table([*kind].into_iter().chain(columns), entries.iter().map(row))
}

fn cell(value: &Value) -> String {
    match (value.as_str(), value.as_f64()) {
        (Some(text), _) => text.to_owned(),
        (_, Some(number)) => number.to_string(),
        _ => "-".to_owned(),
    }
}
