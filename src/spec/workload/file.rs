//! The top level of a spec file.

use std::cell::RefCell;

use serde::Deserialize;
use serde_yaml::Value;

use super::WorkloadSpec;
use super::arrival::RATES;
use super::client::{self, ClientKeys};
use super::place::Place;
use super::scalar::{Real, Seed, Text, Whole};
use crate::spec::{InputError, yaml};
use crate::warp::SimTime;

/// Keys of BLIS's spec that would change the run, and that nothing here acts on.
const UNSUPPORTED_KEYS: &[&str] =
    &["cohorts", "goodput_slo_targets", "inference_perf", "phases", "replay", "servegen_data"];
const UNSUPPORTED_CLIENT_KEYS: &[&str] =
    &["closed_loop", "lifecycle", "multimodal", "phase", "reasoning"];
const CATEGORIES: &[&str] = &["", "language", "multimodal", "reasoning"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a workload spec: a map with `clients`")]
struct SpecKeys {
    version: Text,
    seed: Seed,
    category: Text,
    aggregate_rate: Option<Real>,
    horizon: Whole,
    num_requests: Whole,
    clients: Vec<ClientKeys>,
}

impl WorkloadSpec {
    /// Reads the YAML `text` of a spec. Messages name it as `origin`.
    pub fn parse(origin: &str, text: &str) -> Result<WorkloadSpec, InputError> {
        let warnings = RefCell::default();
        let top = Place::top(origin, &warnings);
        let mut document: Value = yaml::parse(&origin, text)?;
        refuse_unsupported(&mut document, &top)?;
        let mut keys: SpecKeys = yaml::decode(&origin, "", document)?;
        keys.upgrade(&top)?;
        keys.check_category(&top)?;
        let clients = client::validate(&keys.clients, || keys.rate(&top), &top.key("clients"))?;
        if clients[0].gaps().is_none() && keys.aggregate_rate.is_some_and(|rate| rate.0 != 0.0) {
            top.key("aggregate_rate").warn("has no effect: every client is a closed loop");
        }
        let unless_zero = |Whole(value)| (value > 0).then_some(value);
        Ok(WorkloadSpec {
            origin: origin.to_owned(),
            seed: keys.seed.0,
            num_requests: unless_zero(keys.num_requests),
            horizon: unless_zero(keys.horizon).map(SimTime::from_micros),
            clients,
            warnings: warnings.take(),
        })
    }
}

impl SpecKeys {
    fn upgrade(&mut self, top: &Place) -> Result<(), InputError> {
        match self.version.0.as_str() {
            "2" | "2.0" => {}
            "" | "1" | "1.0" => {
                for (index, client) in self.clients.iter_mut().enumerate() {
                    client.rename_version_1_class(&top.key("clients").index(index));
                }
            }
            other => {
                let problem = format!("`{other}` is not a known version");
                return Err(top.key("version").error(problem, "write `version: \"2\"`"));
            }
        }
        Ok(())
    }

    fn check_category(&self, top: &Place) -> Result<(), InputError> {
        if CATEGORIES.contains(&self.category.0.as_str()) {
            return Ok(());
        }
        let problem = format!("`{}` is not a category", self.category.0);
        Err(top.key("category").error(problem, "use language, multimodal or reasoning"))
    }

    fn rate(&self, top: &Place) -> Result<f64, InputError> {
        let place = top.key("aggregate_rate");
        match self.aggregate_rate {
            Some(Real(rate)) => place.within(rate, RATES),
            None => Err(place.error("is missing", "give the total requests per second")),
        }
    }
}

fn refuse_unsupported(document: &mut Value, top: &Place) -> Result<(), InputError> {
    remove_unset(document, UNSUPPORTED_KEYS, top)?;
    let clients = document.get_mut("clients").and_then(Value::as_sequence_mut);
    for (index, client) in clients.into_iter().flatten().enumerate() {
        remove_unset(client, UNSUPPORTED_CLIENT_KEYS, &top.key("clients").index(index))?;
    }
    Ok(())
}

/// Removes `keys` from `map`, and fails on one that asks for anything. BLIS writes some of them
/// out with an empty value, which it reads as absent.
fn remove_unset(map: &mut Value, keys: &[&str], place: &Place) -> Result<(), InputError> {
    let Some(map) = map.as_mapping_mut() else { return Ok(()) };
    for key in keys {
        if map.shift_remove(key).is_some_and(|value| !is_unset(&value)) {
            let remedy = "remove the key: only single-turn `clients` can be simulated";
            return Err(place.key(key).error("is not supported yet", remedy));
        }
    }
    Ok(())
}

fn is_unset(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Sequence(items) => items.is_empty(),
        Value::Mapping(entries) => entries.is_empty(),
        Value::Bool(true) | Value::Tagged(_) => false,
    }
}
