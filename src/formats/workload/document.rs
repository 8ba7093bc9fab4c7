//! A spec as YAML, with its shorthands written out. The converters print one.

use std::cell::RefCell;
use std::path::Path;

use fleetwarp_base::scalar::Text;
use fleetwarp_base::{InputError, yaml};
use serde_yaml::{Mapping, Value};

use super::place::Place;
use super::{inference_perf, servegen};

/// The keys under which a spec lists its senders.
pub(super) const LISTS: [&str; 2] = ["clients", "cohorts"];

/// A spec of version 2 that has only `clients` and `cohorts`, not yet checked.
#[derive(Clone, Debug)]
pub struct Document {
    pub(super) origin: String,
    pub(super) keys: Mapping,
    pub(super) warnings: Vec<String>,
}

/// A YAML map, written as JSON.
macro_rules! mapping {
    ($($json:tt)+) => {
        $crate::workload::document::to_mapping(serde_json::json!({$($json)+}))
    };
}
pub(super) use mapping;

pub(super) fn to_mapping(object: serde_json::Value) -> Mapping {
    match serde_yaml::to_value(object) {
        Ok(Value::Mapping(mapping)) => mapping,
        other => unreachable!("a JSON object is a YAML map, not {other:?}"),
    }
}

impl Document {
    /// Reads the YAML `text` of a spec. Messages name it as `origin`.
    pub fn parse(origin: &str, text: &str) -> Result<Document, InputError> {
        Document::parse_in(Path::new(""), origin, text)
    }

    pub fn parse_in(base: &Path, origin: &str, text: &str) -> Result<Document, InputError> {
        let warnings = RefCell::default();
        let top = Place::top(origin, &warnings);
        let Value::Mapping(mut keys) = yaml::parse(&origin, text)? else {
            return Err(top.error("is not a workload spec", "write a map with `clients`"));
        };
        if take(&mut keys, "replay").is_some() {
            let remedy = "run it with `fleetwarp replay ‹workload_spec›`";
            return Err(top.key("replay").error("describes recorded traffic", remedy));
        }
        if keys.contains_key("load") && keys.contains_key("data") {
            let remedy = "make a spec of it with `fleetwarp convert inference-perf ‹spec› FILE`";
            return Err(top.error("is a configuration of inference-perf", remedy));
        }
        upgrade(&mut keys, &top)?;
        write_out(&mut keys, base, &top)?;
        Ok(Document { origin: origin.to_owned(), keys, warnings: warnings.take() })
    }

    pub(super) fn new(origin: &str, keys: Mapping) -> Document {
        let mut document = mapping!("version": "2");
        document.extend(keys);
        Document { origin: origin.to_owned(), keys: document, warnings: Vec::new() }
    }

    pub fn to_yaml(&self) -> String {
        serde_yaml::to_string(&self.keys).expect("what was read as YAML can be written as YAML")
    }
}

/// Removes `key`, and gives its value unless that is empty. BLIS writes some keys out empty.
pub(super) fn take(keys: &mut Mapping, key: &str) -> Option<Value> {
    keys.shift_remove(key).filter(|value| match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Sequence(items) => !items.is_empty(),
        Value::Mapping(entries) => !entries.is_empty(),
        _ => true,
    })
}

/// The maps under one of [`LISTS`].
pub(super) fn entries<'a>(
    keys: &'a mut Mapping,
    list: &str,
) -> impl Iterator<Item = &'a mut Mapping> + use<'a> {
    let entries = keys.get_mut(list).and_then(Value::as_sequence_mut);
    entries.into_iter().flatten().filter_map(Value::as_mapping_mut)
}

fn upgrade(keys: &mut Mapping, top: &Place) -> Result<(), InputError> {
    let version = keys.insert("version".into(), "2".into()).unwrap_or_default();
    match top.key("version").decode::<Text>(version)?.0.as_str() {
        "2" | "2.0" => return Ok(()),
        "" | "1" | "1.0" => {}
        other => {
            let problem = format!("`{other}` is not a known version");
            return Err(top.key("version").error(problem, "write `version: \"2\"`"));
        }
    }
    for list in LISTS {
        for (index, entry) in entries(keys, list).enumerate() {
            let Some(Value::String(class)) = entry.get_mut("slo_class") else { continue };
            let renamed = match class.as_str() {
                "realtime" => "critical",
                "interactive" => "standard",
                _ => continue,
            };
            let place = top.key(list).index(index).key("slo_class");
            place.warn(format!("`{class}` is a version 1 name, read as `{renamed}`"));
            *class = renamed.to_owned();
        }
    }
    Ok(())
}

/// Replaces `inference_perf` with its clients, and `servegen_data` with its cohorts.
fn write_out(keys: &mut Mapping, base: &Path, top: &Place) -> Result<(), InputError> {
    let has_clients = entries(keys, "clients").next().is_some();
    let mut written = match (take(keys, "inference_perf"), take(keys, "servegen_data")) {
        (None, None) => return Ok(()),
        (Some(block), None) if !has_clients => {
            inference_perf::write_out(block, &top.key("inference_perf"))?
        }
        (None, Some(block)) if !has_clients => {
            let folder = Path::new(top.origin()).parent().unwrap_or(Path::new(""));
            servegen::write_out(block, base, folder, &top.key("servegen_data"))?
        }
        _ => {
            let problem = "has more than one of `clients`, `inference_perf` and `servegen_data`";
            return Err(top.error(problem, "keep one, or join specs with `fleetwarp compose`"));
        }
    };
    if take(keys, "aggregate_rate").is_some_and(|rate| rate.as_f64() != Some(0.0)) {
        top.key("aggregate_rate").warn("has no effect: the stages or the data set the rate");
    }
    if let (Some(Value::Sequence(own)), Some(Value::Sequence(more))) =
        (keys.get_mut("cohorts"), written.get_mut("cohorts"))
    {
        more.splice(..0, own.drain(..));
    }
    keys.extend(written);
    Ok(())
}
