//! Spellings of earlier router releases. Those that llm-d v0.7 reads are translated with a warning,
//! and those that it does not are refused.

use fleetwarp_base::{InputError, yaml};
use serde::Deserialize;
use serde_yaml::{Mapping, Value};

use super::wiring_blocks::{RefKeys, RequestHandlerKeys};
use super::{PluginSpec, RouterSpec};

const PREFIX_SCORER: &str = "prefix-cache-scorer";
const PREFIX_PRODUCER: &str = "approx-prefix-cache-producer";
const PRECISE_SCORER: &str = "precise-prefix-cache-scorer";
const PD_HANDLER: &str = "pd-profile-handler";
const DETECTOR: &str = "utilization-detector";

const TOKEN_BLOCKS: &str = "give `blockSizeTokens`, a quarter as many";
const OWN_BLOCK: &str = "move it to `parameters.tokenProcessorConfig`";
/// What llm-d dropped before v0.7: a plugin's type, the path of its parameter (empty for the type
/// itself), and the remedy.
const DROPPED: [(&str, &str, &str); 8] = [
    ("kv-cache-scorer", "", "use `kv-cache-utilization-scorer`"),
    (PREFIX_SCORER, "mode", "remove it; `cache_tracking` is `type: precise-prefix-cache-scorer`"),
    (PREFIX_SCORER, "hashBlockSize", TOKEN_BLOCKS),
    (PREFIX_SCORER, "blockSize", TOKEN_BLOCKS),
    (PRECISE_SCORER, "indexerConfig.tokenProcessorConfig", OWN_BLOCK),
    ("precise-prefix-cache-producer", "indexerConfig.tokenProcessorConfig", OWN_BLOCK),
    (
        PD_HANDLER,
        "threshold",
        "declare a `prefix-based-pd-decider` with a quarter as many `nonCachedTokens`, or for 0 \
         name an `always-disagg-pd-decider` in `deciderPluginName`",
    ),
    (PD_HANDLER, "hashBlockSize", "remove it"),
];
/// The problem with any spelling that llm-d dropped before v0.7.
pub const IS_DROPPED: &str = "was dropped before llm-d v0.7";

const INDEX_KEYS: [&str; 5] = [
    "autoTune",
    "blockSizeTokens",
    "maxPrefixBlocksToMatch",
    "maxPrefixTokensToMatch",
    "lruCapacityPerServer",
];
const THRESHOLD_KEYS: [&str; 3] =
    ["queueDepthThreshold", "kvCacheUtilThreshold", "metricsStalenessThreshold"];
/// The producer makes no block smaller than this.
const MIN_BLOCK_TOKENS: f64 = 64.0;

/// Top-level keys that later releases hold inside blocks.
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
        let PluginSpec { kind, parameters, .. } = &mut spec.plugins[position];
        let is_prefix_scorer = kind == PREFIX_SCORER;
        // v0.7 passes over a `blockSize` that stands beside its replacement.
        if let Some(keys) = parameters
            && is_prefix_scorer
            && keys.contains_key("blockSizeTokens")
        {
            keys.shift_remove("blockSize");
        }
        refuse_dropped(spec, position)?;
        if is_prefix_scorer {
            split_off_index(spec, position)?;
        }
    }
    Ok(())
}

fn refuse_dropped(spec: &RouterSpec, position: usize) -> Result<(), InputError> {
    let plugin = &spec.plugins[position];
    let parameters = Value::from(plugin.parameters.clone().unwrap_or_default());
    for (kind, path, remedy) in DROPPED.into_iter().filter(|(kind, ..)| *kind == plugin.kind) {
        let (key, problem) = match path {
            "" => ("type".to_owned(), format!("`{kind}` {IS_DROPPED}")),
            _ if path.split('.').fold(&parameters, |value, key| &value[key]).is_null() => continue,
            _ => (format!("parameters.{path}"), IS_DROPPED.to_owned()),
        };
        return Err(spec.error(&format!("plugins[{position}].{key}"), problem, remedy));
    }
    Ok(())
}

/// The settings of the index that a prefix scorer once owned.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OwnIndex {
    auto_tune: Option<bool>,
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
        let old_block = stated(self.block_size_tokens).unwrap_or(16.0);
        let block = old_block.max(MIN_BLOCK_TOKENS).ceil();
        let matched = stated(self.max_prefix_tokens_to_match)
            .unwrap_or(stated(self.max_prefix_blocks_to_match).unwrap_or(256.0) * old_block);
        let capacity = stated(self.lru_capacity_per_server).unwrap_or(31_250.0) * old_block / block;
        let count = |count: f64| Value::from(count.ceil() as u32);
        let parameters = [
            ("autoTune", self.auto_tune.unwrap_or(true).into()),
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
