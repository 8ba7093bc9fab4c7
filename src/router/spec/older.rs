//! Spellings of earlier router releases, translated with a warning.

use serde::Deserialize;
use serde_yaml::{Mapping, Value};

use super::wiring_blocks::{RefKeys, RequestHandlerKeys};
use super::{PluginSpec, RouterSpec};
use crate::base::{InputError, yaml};

const PREFIX_SCORER: &str = "prefix-cache-scorer";
const PREFIX_PRODUCER: &str = "approx-prefix-cache-producer";
const PRECISE_SCORER: &str = "precise-prefix-cache-scorer";
const DETECTOR: &str = "utilization-detector";

const INDEX_KEYS: [&str; 7] = [
    "autoTune",
    "hashBlockSize",
    "blockSize",
    "blockSizeTokens",
    "maxPrefixBlocksToMatch",
    "maxPrefixTokensToMatch",
    "lruCapacityPerServer",
];
const THRESHOLD_KEYS: [&str; 3] =
    ["queueDepthThreshold", "kvCacheUtilThreshold", "metricsStalenessThreshold"];
const CHARACTERS_PER_TOKEN: f64 = 4.0;
/// Today's index makes no block smaller than this.
const MIN_BLOCK_TOKENS: f64 = 64.0;

/// Top-level keys that now stand inside blocks.
pub struct MovedKeys {
    detector: Option<String>,
    thresholds: Mapping,
    parser: Option<RefKeys>,
}

pub fn take_moved_keys(
    spec: &mut RouterSpec,
    document: &mut Value,
) -> Result<MovedKeys, InputError> {
    let mut take = |key: &str, home: &str| {
        let value = document.as_mapping_mut().and_then(|keys| keys.shift_remove(key));
        let Some(value) = value else { return Ok(Value::Null) };
        if spec.later {
            let remedy = format!("move it to `{home}`");
            return Err(spec.error(key, "is not a key of `llm-d.ai/v1`", remedy));
        }
        spec.warn(key, format!("is an older spelling, read as `{home}`"));
        Ok(value)
    };
    let mut detector = take("saturationDetector", "flowControl.saturationDetector")?;
    let parser = take("parser", "requestHandler.parsers")?;
    let data = take("data", "dataLayer")?;
    if !data.is_null() {
        if !document["dataLayer"].is_null() {
            return Err(spec.error("data", "is an older spelling of `dataLayer`", "keep one"));
        }
        document["dataLayer"] = data;
    }
    let thresholds = detector.as_mapping_mut().map(|keys| split_off(keys, &THRESHOLD_KEYS));
    let detector: Option<RefKeys> = yaml::decode(&spec.origin, "saturationDetector", detector)?;
    Ok(MovedKeys {
        detector: detector.and_then(RefKeys::name),
        thresholds: thresholds.unwrap_or_default(),
        parser: yaml::decode(&spec.origin, "parser", parser)?,
    })
}

impl MovedKeys {
    /// Where a file has both forms, the nested one wins.
    pub fn apply(self, spec: &mut RouterSpec, handler: &mut RequestHandlerKeys) {
        handler.parsers = handler.parsers.take().or(self.parser.map(|parser| vec![parser]));
        spec.saturation_detector = spec.saturation_detector.take().or(self.detector);
        if spec.saturation_detector.is_none() && !self.thresholds.is_empty() {
            spec.saturation_detector = Some(declare(spec, DETECTOR, DETECTOR, self.thresholds));
        }
    }
}

pub fn translate_plugins(spec: &mut RouterSpec) -> Result<(), InputError> {
    for position in 0..spec.plugins.len() {
        if spec.plugins[position].kind == PREFIX_SCORER {
            read_mode(spec, position)?;
        }
        match spec.plugins[position].kind.as_str() {
            PREFIX_SCORER => split_off_index(spec, position)?,
            PRECISE_SCORER | "precise-prefix-cache-producer" => lift_block_size(spec, position),
            _ => {}
        }
    }
    Ok(())
}

/// In v0.2 one type stood for both prefix scorers, and `mode` chose.
fn read_mode(spec: &mut RouterSpec, position: usize) -> Result<(), InputError> {
    let place = format!("plugins[{position}].parameters.mode");
    let plugin = &mut spec.plugins[position];
    let Some(mode) = plugin.parameters.as_mut().and_then(|keys| keys.shift_remove("mode")) else {
        return Ok(());
    };
    let kind = match mode.as_str() {
        Some("cache_tracking") => PRECISE_SCORER,
        Some("estimate") => PREFIX_SCORER,
        _ => return Err(spec.error(&place, "is not known", "use `estimate` or `cache_tracking`")),
    };
    (plugin.name, plugin.kind) = (Some(plugin.name().to_owned()), kind.to_owned());
    spec.warn(&place, format!("is an older spelling, read as `type: {kind}`"));
    Ok(())
}

/// `tokenProcessorConfig` once stood inside `indexerConfig`, beside a cache of tokenised prompts.
fn lift_block_size(spec: &mut RouterSpec, position: usize) {
    let key = "tokenProcessorConfig";
    let Some(parameters) = &mut spec.plugins[position].parameters else { return };
    let Some(Value::Mapping(indexer)) = parameters.get_mut("indexerConfig") else { return };
    indexer.shift_remove("prefixStoreConfig");
    if let Some(settings) = indexer.shift_remove(key) {
        parameters.entry(key.into()).or_insert(settings);
        let place = format!("plugins[{position}].parameters.indexerConfig.{key}");
        spec.warn(&place, format!("is an older spelling, read as `parameters.{key}`"));
    }
}

/// The settings of the index that a prefix scorer once owned.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OwnIndex {
    auto_tune: Option<bool>,
    /// In characters, as is `block_size`.
    hash_block_size: Option<u32>,
    block_size: Option<u32>,
    block_size_tokens: Option<u32>,
    max_prefix_blocks_to_match: Option<u32>,
    max_prefix_tokens_to_match: Option<u32>,
    lru_capacity_per_server: Option<u32>,
}

fn split_off_index(spec: &mut RouterSpec, position: usize) -> Result<(), InputError> {
    let parameters = spec.plugins[position].parameters.as_mut();
    let settings = parameters.map(|keys| split_off(keys, &INDEX_KEYS)).unwrap_or_default();
    if settings.is_empty() {
        return Ok(());
    }
    let place = format!("plugins[{position}].parameters");
    let index: OwnIndex = yaml::decode(&spec.origin, &place, settings.into())?;
    // A lone scorer's index is also what the P/D decider read, so it takes the default name.
    let name = match spec.plugins.iter().filter(|plugin| plugin.kind == PREFIX_SCORER).count() {
        1 => PREFIX_PRODUCER.to_owned(),
        _ => format!("{}-index", spec.plugins[position].name()),
    };
    let name = declare(spec, PREFIX_PRODUCER, &name, index.producer_parameters());
    let parameters = spec.plugins[position].parameters.get_or_insert_default();
    parameters.insert("prefixMatchInfoProducerName".into(), name.into());
    spec.warn(&place, format!("the index's settings are read as an `{PREFIX_PRODUCER}`'s"));
    Ok(())
}

impl OwnIndex {
    /// Blocks may grow, so the limits are restated to cover as many tokens as they did.
    fn producer_parameters(&self) -> Mapping {
        let stated = |count: Option<u32>| count.filter(|&count| count > 0).map(f64::from);
        let characters = stated(self.hash_block_size.or(self.block_size));
        let old_block = stated(self.block_size_tokens)
            .or(characters.map(|characters| characters / CHARACTERS_PER_TOKEN))
            .unwrap_or(16.0);
        let block = old_block.max(MIN_BLOCK_TOKENS).ceil();
        let matched = stated(self.max_prefix_tokens_to_match)
            .unwrap_or(stated(self.max_prefix_blocks_to_match).unwrap_or(256.0) * old_block);
        let capacity = stated(self.lru_capacity_per_server).unwrap_or(31_250.0) * old_block / block;
        // The releases that wrote `hashBlockSize` had no tuning.
        let auto_tune = self.auto_tune.unwrap_or(self.hash_block_size.is_none());
        let count = |count: f64| Value::from(count.ceil() as u32);
        let parameters = [
            ("autoTune", auto_tune.into()),
            ("blockSizeTokens", count(block)),
            ("maxPrefixTokensToMatch", count(matched.max(block))),
            ("lruCapacityPerServer", count(capacity)),
        ];
        parameters.into_iter().map(|(key, value)| (key.into(), value)).collect()
    }
}

fn split_off(from: &mut Mapping, keys: &[&str]) -> Mapping {
    keys.iter().filter_map(|key| from.shift_remove_entry(key)).collect()
}

/// Appends a plugin, and returns its name: `name`, lengthened if that is taken.
fn declare(spec: &mut RouterSpec, kind: &str, name: &str, parameters: Mapping) -> String {
    let mut name = name.to_owned();
    while spec.plugins.iter().any(|plugin| plugin.name() == name) {
        name += "-older";
    }
    let (kind, parameters) = (kind.to_owned(), Some(parameters));
    spec.plugins.push(PluginSpec { kind, name: Some(name.clone()), parameters });
    name
}
