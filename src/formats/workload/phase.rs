//! Phases: each starts when the one before has drained.

use fleetwarp_base::InputError;
use fleetwarp_base::scalar::{Text, Whole};
use fleetwarp_workload::spec::{ClientSpec, Flow, MAX_USERS, PhaseSpec, Timing};
use serde::Deserialize;

use super::entry::Entry;
use super::place::Place;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `name` and `num_requests`")]
pub struct PhaseKeys {
    name: Text,
    num_requests: Whole,
    #[serde(default)]
    concurrency: Whole,
}

pub fn validate(
    phases: &[PhaseKeys],
    entries: &[Entry],
    list: &Place,
) -> Result<Vec<PhaseSpec>, InputError> {
    let mut validated: Vec<PhaseSpec> = Vec::new();
    for (index, phase) in phases.iter().enumerate() {
        let (place, name) = (list.index(index), phase.name.0.clone());
        if name.is_empty() || validated.iter().any(|earlier| earlier.name == name) {
            return Err(place.key("name").error("is empty or taken", "give each phase its own"));
        }
        if !entries.iter().any(|entry| entry.keys.phase.0 == name) {
            return Err(place.error("has no client", format!("give one `phase: {name}`")));
        }
        let requests = phase.num_requests.0;
        place.key("num_requests").within(requests as f64, 1.0..=1e15)?;
        let limit = place.key("concurrency");
        let limit = limit.within(phase.concurrency.0 as f64, 0.0..=MAX_USERS.into())? as u32;
        validated.push(PhaseSpec { name, requests, concurrency: (limit > 0).then_some(limit) });
    }
    Ok(validated)
}

/// Checks that `client`, one of the entry at `place`, has a phase if there are any, and suits it.
pub fn check_client(
    client: &ClientSpec,
    phases: &[PhaseSpec],
    place: &Place,
) -> Result<(), InputError> {
    let name = &client.labels.phase;
    if phases.is_empty() && name.is_empty() {
        return Ok(());
    }
    if !phases.iter().any(|phase| phase.name == *name) {
        let remedy = "give every client the `name` of one of the spec's `phases`";
        return Err(place.key("phase").error(format!("`{name}` is not a phase"), remedy));
    }
    match client.timing {
        Timing::Flow(Flow { windows: None, curve: None, .. }) if client.rounds.is_none() => Ok(()),
        _ => Err(place.error(
            "is in a phase, so it cannot have windows, a rate curve, `multi_turn` or `concurrency`",
            "remove that key, or the phases",
        )),
    }
}
