//! BLIS's `--lora-config` file.

use std::collections::{BTreeMap, HashSet};

use fleetwarp_base::bounded::{Amount, Int, Positive};
use fleetwarp_base::{InputError, yaml};
use fleetwarp_fleet::lora::{AdapterSpec, LoraSettings, LoraSpec};
use fleetwarp_pricing::deployment::engine_keys::MAX_ADAPTER_CAPACITY;
use serde::Deserialize;

use super::Source;

const MAX_RANK: u32 = 1 << 16;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    lora: Keys,
}

/// BLIS's `defaults.yaml`, whose other blocks are for flags that no longer exist.
#[derive(Deserialize)]
struct Defaults {
    #[serde(default)]
    lora: Keys,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Keys {
    adapters: Vec<AdapterKeys>,
    adapter_capacity: Option<Int<1, MAX_ADAPTER_CAPACITY>>,
    load_base_latency_us: Option<Amount>,
    load_bandwidth_bytes_us: Option<Positive>,
    footprint_bytes_per_rank: Option<Amount>,
    step_overhead_tiers: BTreeMap<u32, Overhead>,
    #[serde(rename = "eviction_policy")]
    _eviction_policy: Option<Eviction>,
}

/// vLLM has no other.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Eviction {
    Lru,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AdapterKeys {
    id: String,
    rank: Int<1, MAX_RANK>,
    /// A fleet serves one model, so this is a label.
    #[serde(rename = "base_model")]
    _base_model: Option<String>,
}

/// A step with `n` adapters takes `k6 * n + k7` where one without takes `k7`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Overhead {
    k6: Option<Amount>,
    k7: Positive,
}

/// `flags` win over the file, and the file over the costs in `defaults`.
pub fn read(
    source: &Source,
    defaults: Option<&Source>,
    flags: LoraSettings,
) -> Result<LoraSpec, InputError> {
    let File { lora: keys } = yaml::parse(&source.origin, &source.text)?;
    let defaults: Option<Defaults> =
        defaults.map(|it| yaml::parse(&it.origin, &it.text)).transpose()?;
    let defaults = defaults.map_or_else(Keys::default, |defaults| defaults.lora);
    keys.check(&source.origin)?;
    let tiers = if keys.step_overhead_tiers.is_empty() { &defaults } else { &keys };
    let tiers = tiers.step_overhead_tiers.iter();
    Ok(LoraSpec {
        origin: source.origin.clone(),
        settings: flags.or(keys.settings()).or(defaults.settings()),
        step_overheads: tiers
            .map(|(rank, tier)| (*rank, tier.k6.map_or(0.0, |k6| k6.0) / tier.k7.0))
            .collect(),
        adapters: keys
            .adapters
            .into_iter()
            .map(|it| AdapterSpec { id: it.id, rank: it.rank.0 })
            .collect(),
    })
}

impl Keys {
    fn settings(&self) -> LoraSettings {
        LoraSettings {
            capacity: self.adapter_capacity.map(|it| it.0),
            load_latency_us: self.load_base_latency_us.map(|it| it.0),
            load_bytes_per_us: self.load_bandwidth_bytes_us.map(|it| it.0),
            bytes_per_rank: self.footprint_bytes_per_rank.map(|it| it.0),
        }
    }

    fn check(&self, origin: &str) -> Result<(), InputError> {
        let error =
            |place: &str, problem, remedy| Err(InputError::new(origin, place, problem, remedy));
        if self.adapters.is_empty() {
            return error("lora.adapters", "is empty", "list one, with its `id` and `rank`");
        }
        let mut ids = HashSet::from([""]);
        match self.adapters.iter().position(|adapter| !ids.insert(&adapter.id)) {
            Some(index) => {
                let place = format!("lora.adapters[{index}].id");
                error(&place, "is empty or taken", "give each adapter its own")
            }
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fleetwarp_base::testing::assert_refused;

    fn source(text: &str) -> Source {
        Source { origin: "l.yaml".to_owned(), text: text.to_owned() }
    }

    #[test]
    fn flags_win_over_the_file_and_the_file_over_the_defaults() {
        let file = source(
            "lora: {adapters: [{id: a, rank: 8}], adapter_capacity: 2, load_base_latency_us: 5}",
        );
        let tiers = "step_overhead_tiers: {8: {k6: 1, k7: 4}, 32: {k6: 1, k7: 2}}";
        let defaults = source(&format!(
            "other: 1\nlora: {{load_base_latency_us: 9, footprint_bytes_per_rank: 7, {tiers}}}"
        ));
        let flags = LoraSettings { capacity: Some(3), ..LoraSettings::default() };
        let spec = read(&file, Some(&defaults), flags).unwrap();
        let expected =
            LoraSettings { load_latency_us: Some(5.0), bytes_per_rank: Some(7.0), ..flags };
        assert_eq!(spec.settings, expected);
        assert_eq!(spec.step_overhead(8), 0.25);
    }

    #[test]
    fn a_rank_takes_the_nearest_tier_and_the_lower_of_two() {
        let tiers = "{8: {k7: 1}, 16: {k6: 1, k7: 4}, 32: {k6: 1, k7: 2}}";
        let keys = format!("adapters: [{{id: a, rank: 20}}], step_overhead_tiers: {tiers}");
        let file = source(&format!("lora: {{{keys}, eviction_policy: lru}}"));
        let spec = read(&file, None, LoraSettings::default()).unwrap();
        let overheads = [4, 12, 13, 16, 20, 24, 25, 64].map(|rank| spec.step_overhead(rank));
        assert_eq!(overheads, [0.0, 0.0, 0.25, 0.25, 0.25, 0.25, 0.5, 0.5]);
    }

    #[test]
    fn a_bad_file_names_its_key() {
        for (keys, place) in [
            ("adapters: []", "lora.adapters: is empty"),
            ("adapters: [{id: a, rank: 0}]", "adapters[0].rank"),
            ("adapters: [{id: a, rank: 8}, {id: a, rank: 8}]", "adapters[1].id"),
            ("eviction_policy: rank-aware", "lora.eviction_policy"),
            ("adapter_capacity: 0", "lora.adapter_capacity"),
            ("step_overhead_tiers: {8: {k6: 1, k7: 0}}", "k7"),
        ] {
            let file = source(&format!("lora: {{{keys}}}"));
            assert_refused(read(&file, None, LoraSettings::default()), &["l.yaml", place]);
        }
    }
}
