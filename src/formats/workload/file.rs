//! The top level of a spec file.

use std::cell::RefCell;
use std::path::Path;

use fleetwarp_base::scalar::{Real, Seed, Text, Whole};
use fleetwarp_base::{InputError, yaml};
use fleetwarp_warp::SimTime;
use fleetwarp_workload::spec::{ClientSpec, PhaseSpec, Targets, WorkloadSpec};
use serde::Deserialize;
use serde_yaml::Value;

use super::Document;
use super::curve::CurveKeys;
use super::entry::{Entry, EntryKeys, Groups};
use super::phase::{self, PhaseKeys};
use super::place::Place;
use super::timing::RateShares;
use crate::Source;

const CATEGORIES: &[&str] = &["", "language", "multimodal", "reasoning"];
/// Each client holds two kilobytes for the whole run.
const MAX_CLIENTS: u32 = 1_000_000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a workload spec: a map with `clients`")]
struct SpecKeys {
    #[serde(rename = "version")]
    _version: Text,
    seed: Seed,
    category: Text,
    aggregate_rate: Option<Real>,
    rate_curve: Option<CurveKeys>,
    horizon: Whole,
    num_requests: Whole,
    clients: Option<Vec<EntryKeys>>,
    cohorts: Option<Vec<EntryKeys>>,
    phases: Option<Vec<PhaseKeys>>,
    goodput_slo_targets: Option<Targets>,
}

/// Reads the YAML `text` of a spec. Messages name it as `origin`.
pub fn parse(origin: &str, text: &str) -> Result<WorkloadSpec, InputError> {
    Document::parse(origin, text)?.validate()
}

/// The same, where relative paths start from `base` and not from the working directory.
pub fn parse_in(base: &Path, source: &Source) -> Result<WorkloadSpec, InputError> {
    Document::parse_in(base, &source.origin, &source.text)?.validate()
}

impl Document {
    pub fn validate(self) -> Result<WorkloadSpec, InputError> {
        let warnings = RefCell::new(self.warnings);
        let top = Place::top(&self.origin, &warnings);
        let keys: SpecKeys = yaml::decode(&self.origin, "", Value::Mapping(self.keys))?;
        keys.check_category(&top)?;
        let entries = keys.entries(&top)?;
        let phases = keys.phases.as_deref().unwrap_or_default();
        let phases = phase::validate(phases, &entries, &top.key("phases"))?;
        let clients = keys.clients(&entries, &phases, &top)?;
        let unless_zero = |Whole(value)| (value > 0).then_some(value);
        let all_share = entries.iter().all(|it| it.takes_a_share() && !it.counts_requests())
            && phases.iter().all(|phase| phase.concurrency.is_none());
        Ok(WorkloadSpec {
            origin: self.origin.clone(),
            seed: keys.seed.0,
            num_requests: unless_zero(keys.num_requests),
            horizon: unless_zero(keys.horizon).map(SimTime::from_micros),
            aggregate_rate: keys.aggregate_rate.map(|it| it.0).filter(|it| all_share && *it > 0.0),
            clients,
            phases,
            targets: keys.goodput_slo_targets.clone().unwrap_or_default(),
            warnings: warnings.take(),
        })
    }
}

impl SpecKeys {
    fn check_category(&self, top: &Place) -> Result<(), InputError> {
        if CATEGORIES.contains(&self.category.0.as_str()) {
            return Ok(());
        }
        let problem = format!("`{}` is not a category", self.category.0);
        Err(top.key("category").error(problem, "use language, multimodal or reasoning"))
    }

    fn entries<'a>(&'a self, top: &Place<'a>) -> Result<Vec<Entry<'a>>, InputError> {
        let listed = |list: &'a Option<Vec<EntryKeys>>, key: &str| {
            let place = top.key(key);
            list.iter().flatten().enumerate().map(move |(index, keys)| (keys, place.index(index)))
        };
        let clients = listed(&self.clients, "clients").map(|(keys, at)| Entry::client(keys, at));
        let cohorts = listed(&self.cohorts, "cohorts").map(|(keys, at)| Entry::cohort(keys, at));
        let entries: Vec<Entry> = clients.chain(cohorts).collect::<Result<_, _>>()?;
        let members: u64 = entries.iter().map(|entry| u64::from(entry.members)).sum();
        if members == 0 {
            let remedy = "list at least one client or cohort";
            return Err(top.key("clients").error("is missing or empty", remedy));
        }
        if members > MAX_CLIENTS.into() {
            let remedy = format!("keep to {MAX_CLIENTS}");
            return Err(top.key("cohorts").error(format!("make {members} clients in all"), remedy));
        }
        if entries.iter().any(Entry::names_class) {
            entries.iter().try_for_each(Entry::check_class)?;
        }
        let multi_turn = entries.iter().find(|entry| entry.rounds.is_some());
        if let Some(entry) = multi_turn.filter(|_| entries.iter().any(Entry::is_closed_loop)) {
            let problem = "cannot share a spec with a `concurrency` client";
            let remedy = "make the users a cohort with `single_session: true`";
            return Err(entry.place.key("reasoning.multi_turn").error(problem, remedy));
        }
        Ok(entries)
    }

    fn clients<'a>(
        &self,
        entries: &'a [Entry<'a>],
        phases: &[PhaseSpec],
        top: &'a Place<'a>,
    ) -> Result<Vec<ClientSpec>, InputError> {
        let curve = self.rate_curve.as_ref().map(|curve| curve.validate(&top.key("rate_curve")));
        // Phases that fix their concurrency use only the ratios of the rates.
        let only_ratios = !phases.is_empty() && phases.iter().all(|it| it.concurrency.is_some());
        let rate = if only_ratios { Some(Real(1.0)) } else { self.aggregate_rate };
        let mut shares = RateShares::new(entries, rate, curve.transpose()?, top)?;
        let (mut clients, mut groups) = (Vec::new(), Groups::new());
        for entry in entries {
            let members = entry.expand(&shares.timing(entry)?, &mut groups)?;
            phase::check_client(&members[0], phases, &entry.place)?;
            clients.extend(members);
        }
        Ok(clients)
    }
}
