//! Joins specs into one, in which every client sends as it did in its own.

use fleetwarp_base::InputError;
use fleetwarp_base::scalar::Real;
use fleetwarp_workload::spec::{ClientSpec, Count, Targets, Timing, WorkloadSpec};
use serde_yaml::{Mapping, Value};

use super::Document;
use super::document::{LISTS, entries, mapping, take};

const ORIGIN: &str = "the composed spec";

/// One of the specs to join.
struct Part {
    keys: Mapping,
    spec: WorkloadSpec,
    /// The sum of its weights, and the rate that they share.
    weight: f64,
    rate: f64,
}

impl Document {
    /// Joins `documents`, of which there is at least one.
    pub fn compose(documents: Vec<Document>) -> Result<Document, InputError> {
        let parts: Vec<Part> = documents.into_iter().map(Part::new).collect::<Result<_, _>>()?;
        let mut warnings: Vec<_> =
            parts.iter().flat_map(|part| part.spec.warnings.clone()).collect();
        let shared = shared_keys(&parts, &mut warnings)?;
        // Weights are BLIS's form, but windows change what a weight is a share of.
        for join in [by_weights, by_rates] {
            let mut keys = shared.clone();
            keys.extend(join(&parts));
            let joined = Document::new(ORIGIN, keys);
            match joined.clone().validate() {
                Ok(spec) if keeps_rates(&parts, &spec) => {
                    return Ok(Document { warnings, ..joined });
                }
                Err(error) if !joined.keys.contains_key("aggregate_rate") => return Err(error),
                _ => {}
            }
        }
        let problem = "would change some rates, which depend on the other clients' windows";
        let remedy = "give those windows a `trace_rate`, and their spec no `aggregate_rate`";
        Err(InputError::new(ORIGIN, "", problem, remedy))
    }
}

impl Part {
    fn new(document: Document) -> Result<Part, InputError> {
        let spec = document.clone().validate()?;
        if !spec.phases.is_empty() {
            let problem =
                "wait for the whole fleet to drain, so they cannot run beside other traffic";
            return Err(InputError::new(&spec.origin, "phases", problem, "run this spec alone"));
        }
        let mut keys = document.keys;
        if let Some(curve) = take(&mut keys, "rate_curve") {
            for list in LISTS {
                for entry in entries(&mut keys, list) {
                    let own = take(entry, "rate_curve");
                    entry.insert("rate_curve".into(), own.unwrap_or_else(|| curve.clone()));
                }
            }
        }
        let weights = LISTS.map(|list| {
            entries(&mut keys, list).map(|it| number(it, "rate_fraction")).sum::<f64>()
        });
        let weight = weights[0] + weights[1];
        let rate = if weight > 0.0 { number(&keys, "aggregate_rate") } else { 0.0 };
        Ok(Part { keys, spec, weight, rate })
    }

    fn listed(&self, list: &str) -> Vec<Mapping> {
        let entries = self.keys.get(list).and_then(Value::as_sequence).into_iter().flatten();
        entries.filter_map(Value::as_mapping).cloned().collect()
    }

    /// Its clients, and the members of its cohorts.
    fn split(&self) -> (&[ClientSpec], &[ClientSpec]) {
        self.spec.clients.split_at(self.listed("clients").len())
    }
}

fn number(keys: &Mapping, key: &str) -> f64 {
    let real = keys.get(key).and_then(|value| serde_yaml::from_value::<Real>(value.clone()).ok());
    real.unwrap_or_default().0
}

/// The seed, the category, the limits and the goodput targets.
fn shared_keys(parts: &[Part], warnings: &mut Vec<String>) -> Result<Mapping, InputError> {
    let specs = || parts.iter().map(|part| &part.spec);
    let first = &parts[0];
    if specs().any(|spec| spec.seed != first.spec.seed) {
        warnings.push(format!("the seeds differ, so that of {} is used", first.spec.origin));
    }
    let category = first.keys.get("category").and_then(Value::as_str).unwrap_or_default();
    let mut keys = mapping!("seed": first.spec.seed.cast_signed(), "category": category);
    let mut limit =
        |key: &str, of: fn(&WorkloadSpec) -> Option<u64>, join: fn(u64, u64) -> u64| match specs()
            .find(|spec| of(spec).is_none())
        {
            None => keys.extend(mapping!(key: specs().filter_map(of).reduce(join))),
            Some(spec) if specs().any(|spec| of(spec).is_some()) => {
                warnings.push(format!("`{key}` is left out, because {} has none", spec.origin));
            }
            Some(_) => {}
        };
    limit("horizon", |spec| spec.horizon.map(|end| end.micros()), u64::max);
    limit("num_requests", |spec| spec.num_requests, u64::saturating_add);
    let mut targets = Targets::default();
    specs().for_each(|spec| targets.overlay(&spec.targets));
    for spec in specs() {
        let mut with_own = targets.clone();
        with_own.overlay(&spec.targets);
        if with_own != targets {
            let problem = "differ from a later spec's for the same class";
            return Err(InputError::new(
                &spec.origin,
                "goodput_slo_targets",
                problem,
                "make them agree",
            ));
        }
    }
    if !targets.is_empty() {
        keys.extend(mapping!("goodput_slo_targets": targets));
    }
    Ok(keys)
}

/// The lists of all parts, each entry edited with its part and its first member.
fn joined_lists(parts: &[Part], edit: impl Fn(&mut Mapping, &Part, &ClientSpec)) -> Mapping {
    let mut lists = [Vec::new(), Vec::new()];
    for part in parts {
        let mut first_member = 0;
        for (name, list) in LISTS.iter().zip(&mut lists) {
            for mut entry in part.listed(name) {
                edit(&mut entry, part, &part.spec.clients[first_member]);
                first_member += members(&entry) as usize;
                list.push(Value::Mapping(entry));
            }
        }
    }
    let named = LISTS.into_iter().zip(lists).filter(|(_, list)| !list.is_empty());
    named.map(|(name, list)| (name.into(), Value::Sequence(list))).collect()
}

fn members(entry: &Mapping) -> f64 {
    number(entry, "population").max(1.0)
}

fn by_weights(parts: &[Part]) -> Mapping {
    let total_rate: f64 = parts.iter().map(|part| part.rate).sum();
    let mut keys = joined_lists(parts, |entry, part, _| {
        let weight = number(entry, "rate_fraction");
        if weight > 0.0 && part.rate > 0.0 {
            entry.extend(mapping!("rate_fraction": weight / part.weight * part.rate / total_rate));
        }
    });
    keys.extend(mapping!("aggregate_rate": total_rate));
    keys
}

fn by_rates(parts: &[Part]) -> Mapping {
    joined_lists(parts, |entry, _, member| {
        if let [rate] = rates(&member.timing)[..]
            && !matches!(member.timing, Timing::Quotas(_))
        {
            entry.shift_remove("rate_fraction");
            entry.extend(mapping!("rate": rate * members(entry)));
        }
    })
}

/// The requests a second in each part of a timing.
fn rates(timing: &Timing) -> Vec<f64> {
    let of_count = |count| match count {
        Count::PerSecond(rate) => rate,
        Count::Exactly(count) => count as f64,
    };
    match timing {
        Timing::Flow(flow) => vec![1e6 / flow.gaps.mean_us()],
        Timing::Once(_, gaps) => vec![1e6 / gaps.mean_us()],
        Timing::Quotas(lanes) => {
            lanes.iter().flat_map(|lane| lane.iter()).map(|it| of_count(it.count)).collect()
        }
        Timing::Closed(_) => Vec::new(),
    }
}

fn keeps_rates(parts: &[Part], joined: &WorkloadSpec) -> bool {
    let clients = parts.iter().flat_map(|part| part.split().0);
    let members = parts.iter().flat_map(|part| part.split().1);
    clients.chain(members).zip(&joined.clients).all(|(before, after)| {
        let (old, new) = (rates(&before.timing), rates(&after.timing));
        std::mem::discriminant(&before.timing) == std::mem::discriminant(&after.timing)
            && old.len() == new.len()
            && old.iter().zip(new).all(|(old, new)| (old - new).abs() <= 1e-9 * old)
    })
}
