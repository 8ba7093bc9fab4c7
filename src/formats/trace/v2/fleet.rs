//! The router and the offload tiers that a TraceV2 header says its run had.

use std::path::Path;

use fleetwarp_base::{InputError, yaml};
use fleetwarp_fleet::offload::OffloadSpec;
use fleetwarp_warp::SimDuration;
use serde::Deserialize;
use serde_yaml::{Mapping, Value};

use super::LineReader;
use super::replay::header_beside;
use crate::Source;
use crate::router::EppFlags;
use crate::table::TextFile;
use crate::trace::ReplayOptions;

/// An hour, as for the flags of the same meaning.
const MAX_DELAY_US: u64 = 3_600_000_000;
/// What the recorded run worked out from its engine or its catalog, as a replay does again.
const DERIVED_KEYS: [&str; 8] = [
    "per_block_bytes",
    "tokens_per_hash",
    "read_bandwidth",
    "write_bandwidth",
    "base_latency",
    "saturation_queue_depth",
    "single_transfer_fraction",
    "latency_jitter_stddev",
];
const UNMODELLED_KEYS: [&str; 3] = ["simple_cpu_offload", "lazy_offload", "capacity_bytes"];

pub struct RecordedFleet {
    /// The header's name, for messages.
    pub origin: String,
    pub router: Option<RecordedRouter>,
    pub offload: Option<OffloadSpec>,
    pub warnings: Vec<String>,
}

pub struct RecordedRouter {
    pub flags: EppFlags,
    pub manifests: Vec<Source>,
    pub delays: RouterDelays,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RouterDelays {
    pub gateway_latency: Option<SimDuration>,
    pub scrape_jitter: Option<SimDuration>,
    pub kv_event_delay: Option<SimDuration>,
}

/// [`Header`](super::Header) reads the others.
#[derive(Deserialize)]
struct Keys {
    router: Option<RouterKeys>,
    kv_offload: Option<Mapping>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RouterKeys {
    epp_flags: Vec<String>,
    manifests: Value,
    pod_labels: Value,
    gateway_latency_us: Option<u64>,
    scrape_jitter_us: Option<u64>,
    kv_event_delay_us: Option<u64>,
    pub seed: Option<i64>,
}

impl RecordedFleet {
    /// `None` unless the trace has a header that is a file. A pipe can be read only once, and that
    /// is left to the replay, as is saying what is wrong with a file that is no header.
    pub fn of(trace: &ReplayOptions) -> Result<Option<RecordedFleet>, InputError> {
        let path = trace
            .header
            .clone()
            .or_else(|| header_beside(trace).filter(|it| may_head(it, &trace.path)));
        let Some(path) = path.filter(|path| path.is_file()) else { return Ok(None) };
        let origin = path.display().to_string();
        let header = crate::read_text(&path).and_then(|text| yaml::parse::<Value>(&origin, &text));
        let Some(header) = header.ok().filter(|it| it.get("trace_version").is_some()) else {
            return Ok(None);
        };
        let (Keys { router, kv_offload }, mut warnings) =
            (yaml::decode(&origin, "", header)?, Vec::new());
        let router = router.map(|keys| keys.read(&path, &mut warnings)).transpose()?;
        let offload = kv_offload.map(|keys| offload(keys, &origin, &mut warnings)).transpose()?;
        Ok(Some(RecordedFleet { origin, router, offload, warnings }))
    }
}

/// A file beside a trace of another format is not its header, even if it was exported from it.
fn may_head(header: &Path, trace: &Path) -> bool {
    let is_v2 = |file| LineReader::open(&file, None, &[]).is_ok_and(|reader| reader.is_some());
    header == trace || trace.is_file() && TextFile::new(trace).is_ok_and(is_v2)
}

impl RouterKeys {
    fn read(self, header: &Path, warnings: &mut Vec<String>) -> Result<RecordedRouter, InputError> {
        let origin = header.display().to_string();
        let mut flags = EppFlags::typed(&origin, "router.epp_flags", &self.epp_flags)?;
        flags.complete = !self.epp_flags.is_empty();
        if is_set(&self.pod_labels) {
            warnings
                .push(format!("{origin}: router.pod_labels: is not applied; the scenario's are"));
        }
        let delay = |key: &str, micros: Option<u64>| match micros {
            Some(micros) if micros > MAX_DELAY_US => Err(InputError::new(
                &origin,
                format!("router.{key}"),
                "is over an hour",
                "lower it",
            )),
            _ => Ok(micros.map(SimDuration::from_micros)),
        };
        let listed = self.manifests.as_sequence().map(Vec::as_slice);
        let listed = listed.unwrap_or(std::slice::from_ref(&self.manifests));
        let manifests = listed.iter().filter(|it| is_set(it)).map(|it| manifest(it, header));
        Ok(RecordedRouter {
            flags,
            manifests: manifests.collect::<Result<_, _>>()?,
            delays: RouterDelays {
                gateway_latency: delay("gateway_latency_us", self.gateway_latency_us)?,
                scrape_jitter: delay("scrape_jitter_us", self.scrape_jitter_us)?,
                kv_event_delay: delay("kv_event_delay_us", self.kv_event_delay_us)?,
            },
        })
    }
}

/// One that is written out, as YAML or as its text, or a path from the header's folder.
fn manifest(entry: &Value, header: &Path) -> Result<Source, InputError> {
    let text = match entry.as_str() {
        Some(path) if !path.contains("kind") || !path.contains(':') => {
            return Source::read(&header.with_file_name(path));
        }
        Some(text) => text.to_owned(),
        None => to_text(entry),
    };
    Ok(Source { origin: format!("{}: router.manifests", header.display()), text })
}

/// The block is that of `--kv-offload-config`, with what the run made of it.
fn offload(
    mut keys: Mapping,
    origin: &str,
    warnings: &mut Vec<String>,
) -> Result<OffloadSpec, InputError> {
    let mut strip = |keys: &mut Mapping, place: &str| {
        keys.retain(|key, _| !key.as_str().is_some_and(|key| DERIVED_KEYS.contains(&key)));
        for key in UNMODELLED_KEYS {
            if keys.shift_remove(key).is_some_and(|value| is_set(&value)) {
                warnings.push(format!("{origin}: {place}.{key}: is not modelled"));
            }
        }
    };
    strip(&mut keys, "kv_offload");
    let tiers = keys.get_mut("secondary_tiers").and_then(Value::as_sequence_mut);
    for (index, tier) in tiers.into_iter().flatten().filter_map(Value::as_mapping_mut).enumerate() {
        strip(tier, &format!("kv_offload.secondary_tiers[{index}]"));
    }
    if keys.contains_key("blocks_per_chunk") {
        keys.shift_remove("block_size");
    }
    let file = Mapping::from_iter([("kv_offload".into(), keys.into())]);
    crate::offload::read(
        &Source { origin: origin.to_owned(), text: to_text(&file.into()) },
        warnings,
    )
}

fn to_text(value: &Value) -> String {
    serde_yaml::to_string(value).expect("what was read as YAML can be written as YAML")
}

/// BLIS writes an unset key as its type's zero.
fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Sequence(items) => !items.is_empty(),
        Value::Mapping(entries) => !entries.is_empty(),
        _ => true,
    }
}
