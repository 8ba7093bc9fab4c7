//! The `dataLayer` and `requestHandler` blocks, which say what feeds the plugins.

use fleetwarp_base::{InputError, yaml};
use fleetwarp_warp::SimDuration;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::scalars::GoDuration;
use super::{PluginSpec, RouterSpec};

const METRICS_SOURCES: [&str; 2] = ["metrics-data-source", "multicluster-metrics-data-source"];
const PASSTHROUGH_PARSER: &str = "passthrough-parser";
/// llm-d declares these itself, so a file may refer to them without doing so.
const INJECTED: [&str; 6] = [
    "metrics-data-source",
    "core-metrics-extractor",
    "openai-parser",
    "anthropic-parser",
    "vllmhttp-parser",
    PASSTHROUGH_PARSER,
];
const MAX_SCRAPE_MICROS: u64 = 3_600_000_000;

#[derive(PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RefKeys {
    plugin_ref: Option<String>,
}

impl RefKeys {
    pub fn name(self) -> Option<String> {
        self.plugin_ref.filter(|name| !name.is_empty())
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct DataLayerKeys {
    inject_defaults: Option<bool>,
    sources: Option<Vec<SourceKeys>>,
    discovery: Option<DiscoveryKeys>,
    peer_discovery: Option<RefKeys>,
    cross_replica_syncer_plugin_ref: Option<String>,
    #[serde(rename = "crossReplicaSyncInterval")]
    _sync_interval: Option<GoDuration>,
    cross_replica: Option<CrossReplicaKeys>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct SourceKeys {
    plugin_ref: String,
    extractors: Option<Vec<RefKeys>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct DiscoveryKeys {
    plugin_ref: Option<String>,
    endpoints: Option<RefKeys>,
    peers: Option<RefKeys>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct CrossReplicaKeys {
    syncer_plugin_ref: Option<String>,
    #[serde(rename = "syncInterval")]
    _sync_interval: Option<GoDuration>,
    #[serde(rename = "publishTimeout")]
    _publish_timeout: Option<GoDuration>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RequestHandlerKeys {
    pub parsers: Option<Vec<RefKeys>>,
    data_producers: Option<Vec<RefKeys>>,
    propagate_priority: Option<bool>,
    #[serde(rename = "composeFairnessIDs")]
    compose_fairness_ids: Option<bool>,
    #[serde(rename = "requestStreamUsage")]
    _request_stream_usage: Option<IgnoredAny>,
    #[serde(rename = "forwardInputControlHeaders")]
    _forward_input_control_headers: Option<IgnoredAny>,
    #[serde(rename = "rejectClientPromptIDs")]
    _reject_client_prompt_ids: Option<IgnoredAny>,
    #[serde(rename = "trustCallerFields")]
    _trust_caller_fields: Option<IgnoredAny>,
}

impl DataLayerKeys {
    pub fn apply(self, spec: &mut RouterSpec) -> Result<(), InputError> {
        let discovery = self.discovery.unwrap_or_default();
        let references = [
            ("discovery", discovery.plugin_ref),
            ("discovery.endpoints", discovery.endpoints.and_then(RefKeys::name)),
            ("discovery.peers", discovery.peers.and_then(RefKeys::name)),
            ("peerDiscovery", self.peer_discovery.and_then(RefKeys::name)),
            ("crossReplicaSyncerPluginRef", self.cross_replica_syncer_plugin_ref),
            ("crossReplica", self.cross_replica.and_then(|keys| keys.syncer_plugin_ref)),
        ];
        for (key, name) in references {
            if let Some(name) = name.filter(|name| !name.is_empty()) {
                spec.declared(&format!("dataLayer.{key}"), &name)?;
            }
        }
        let mut scraped = self.inject_defaults.unwrap_or(true);
        for (index, source) in self.sources.into_iter().flatten().enumerate() {
            let place = format!("dataLayer.sources[{index}]");
            scraped |= METRICS_SOURCES.contains(&kind_of(spec, &place, &source.plugin_ref)?);
            kinds_of(spec, &format!("{place}.extractors"), source.extractors)?;
        }
        if !scraped {
            let warning = "llm-d would scrape no metrics; they are scraped here all the same";
            spec.warn("dataLayer.injectDefaults", warning);
        }
        stretch_scrape_period(spec)
    }
}

/// A metrics source's `interval` is rounded to a whole number of the router's own periods.
fn stretch_scrape_period(spec: &mut RouterSpec) -> Result<(), InputError> {
    let is_source = |plugin: &PluginSpec| METRICS_SOURCES.contains(&plugin.kind.as_str());
    let Some(position) = spec.plugins.iter().position(is_source) else { return Ok(()) };
    let parameters = spec.plugins[position].parameters.as_ref();
    let stated = parameters.and_then(|it| it.get("interval")).cloned().unwrap_or_default();
    let place = format!("plugins[{position}].parameters.interval");
    let Some(GoDuration(interval)) = yaml::decode(&spec.origin, &place, stated)? else {
        return Ok(());
    };
    if interval.micros() > MAX_SCRAPE_MICROS {
        return Err(spec.error(&place, "is over an hour", "shorten it"));
    }
    let period = spec.scrape_period.micros();
    let periods = ((interval.micros() + period / 2) / period).max(1);
    spec.scrape_period = SimDuration::from_micros(periods * period);
    Ok(())
}

impl RequestHandlerKeys {
    pub fn apply(self, spec: &mut RouterSpec) -> Result<(), InputError> {
        kinds_of(spec, "requestHandler.dataProducers", self.data_producers)?;
        let parsers = kinds_of(spec, "requestHandler.parsers", self.parsers)?;
        spec.prompt_unseen =
            !parsers.is_empty() && parsers.iter().all(|kind| kind == PASSTHROUGH_PARSER);
        if self.propagate_priority.is_some() {
            let warning = "has no effect: an engine that schedules by priority is always told it";
            spec.warn("requestHandler.propagatePriority", warning);
        }
        if self.compose_fairness_ids == Some(true) {
            spec.warn("requestHandler.composeFairnessIDs", "is not modelled: a flow is a tenant");
        }
        Ok(())
    }
}

fn kinds_of(
    spec: &RouterSpec,
    place: &str,
    list: Option<Vec<RefKeys>>,
) -> Result<Vec<String>, InputError> {
    let kind = |(index, keys): (usize, RefKeys)| {
        let name = keys.name().unwrap_or_default();
        kind_of(spec, &format!("{place}[{index}]"), &name).map(str::to_owned)
    };
    list.into_iter().flatten().enumerate().map(kind).collect()
}

fn kind_of<'a>(spec: &'a RouterSpec, place: &str, name: &'a str) -> Result<&'a str, InputError> {
    match spec.declared(place, name) {
        Err(_) if INJECTED.contains(&name) => Ok(name),
        found => found.map(|plugin| plugin.kind.as_str()),
    }
}
