//! Builds the scheduling profiles, and finds their handler.

use std::sync::Arc;

use fleetwarp_base::InputError;

use super::plugins::{Wiring, role};
use crate::plugins::{Role, registry};
use crate::policy::{Picker, ProfileHandler};
use crate::profile::{FilterEntry, Profile, Weighted};
use crate::ranking::{FULL_POINTS, Weight};
use crate::spec::RouterSpec;

const MAX_WEIGHT: f64 = 1e9;

/// A plugin's position, and its weight in a profile.
type Member = (usize, f64);

pub fn names(spec: &RouterSpec) -> Vec<&str> {
    match spec.scheduling_profiles.as_slice() {
        [] => vec!["default"],
        profiles => profiles.iter().map(|profile| profile.name.as_str()).collect(),
    }
}

pub fn handler(wiring: &mut Wiring) -> Result<Arc<dyn ProfileHandler>, InputError> {
    let declared: Vec<_> = wiring.all(role!(Handler)).collect();
    match declared.as_slice() {
        [] => {
            let position = wiring.named_or_default("plugins", None, registry::HANDLER)?;
            wiring.role("plugins", position, "a profile handler", role!(Handler))
        }
        [(_, only)] => Ok(only.clone()),
        [_, (second, _), ..] => Err(wiring.spec.error(
            &format!("plugins[{second}]"),
            "is a second profile handler",
            "keep one",
        )),
    }
}

/// `detector` is the position of the saturation detector, which the later router makes every
/// profile's last filter.
pub fn build(wiring: &mut Wiring, detector: usize) -> Result<Vec<Profile>, InputError> {
    let mut profiles = Vec::new();
    for (index, name) in names(wiring.spec).into_iter().enumerate() {
        let mut members = members(wiring, index)?;
        if wiring.spec.later && members.iter().all(|&(position, _)| position != detector) {
            members.push((detector, 1.0));
        }
        let picker = picker(wiring, (index, name), &members)?;
        profiles.push(assemble(wiring, name, &members, picker));
    }
    Ok(profiles)
}

/// Without a stated profile, every declared plugin is a member.
fn members(wiring: &mut Wiring, profile: usize) -> Result<Vec<Member>, InputError> {
    let Some(stated) = wiring.spec.scheduling_profiles.get(profile) else {
        return Ok((0..wiring.spec.plugins.len()).map(|position| (position, 1.0)).collect());
    };
    let mut members = Vec::new();
    for (index, entry) in stated.plugins.iter().enumerate() {
        let place = format!("schedulingProfiles[{profile}].plugins[{index}]");
        let weight = entry.weight.unwrap_or(1.0);
        if !(0.0..=MAX_WEIGHT).contains(&weight) {
            return Err(wiring.spec.error(
                &place,
                format!("the weight is {weight}"),
                "give one from 0 to 1e9",
            ));
        }
        members.push((wiring.named(&place, &entry.plugin_ref)?, weight));
    }
    Ok(members)
}

/// The profile's own, or else the first that is declared, or else the default.
fn picker(
    wiring: &mut Wiring,
    (index, name): (usize, &str),
    members: &[Member],
) -> Result<Arc<dyn Picker>, InputError> {
    let roles = members.iter().flat_map(|&(position, _)| wiring.roles(position));
    let own: Vec<_> = roles.filter_map(role!(Picker)).collect();
    if own.len() > 1 {
        let problem = format!("profile `{name}` has a second picker");
        return Err(wiring.spec.error(
            &format!("schedulingProfiles[{index}]"),
            problem,
            "keep one",
        ));
    }
    if let Some(picker) = own.into_iter().chain(wiring.all(role!(Picker)).map(|it| it.1)).next() {
        return Ok(picker);
    }
    let position = wiring.named_or_default("plugins", None, registry::PICKER)?;
    wiring.role("plugins", position, "a picker", role!(Picker))
}

fn assemble(wiring: &Wiring, name: &str, members: &[Member], picker: Arc<dyn Picker>) -> Profile {
    let roles = members.iter().flat_map(|&(plugin, weight)| {
        wiring.roles(plugin).iter().map(move |role| (role, plugin, weight))
    });
    let scorers =
        roles.clone().filter(|(role, ..)| matches!(role, Role::Scorer(_) | Role::LoadScorer(_)));
    let mut profile = Profile {
        name: name.to_owned(),
        filters: Vec::new(),
        load_scorers: Vec::new(),
        scorers: Vec::new(),
        total_weight: scorers.fold(0.0, |sum, (.., weight)| sum + weight),
        picker,
    };
    for (role, plugin, stated) in roles {
        let weight = Weight(FULL_POINTS * (stated / profile.total_weight));
        match role.clone() {
            Role::Filter(filter) => profile.filters.push(FilterEntry::ByRequest { filter, plugin }),
            Role::EndpointFilter(filter) => profile.filters.push(FilterEntry::ByEndpoint(filter)),
            Role::Scorer(scorer) if stated > 0.0 => {
                profile.scorers.push(Weighted { scorer, weight, plugin })
            }
            Role::LoadScorer(scorer) if stated > 0.0 => {
                profile.load_scorers.push(Weighted { scorer, weight, plugin });
            }
            _ => {}
        }
    }
    profile
}
