//! The YAML half of a TraceV2 pair.

use std::io::{self, Write};
use std::path::Path;

use fleetwarp_base::{InputError, yaml};
use fleetwarp_warp::{SimDuration, SimTime};
use fleetwarp_workload::Client;
use fleetwarp_workload::spec::Targets;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::fleet::RouterKeys;
use crate::trace::TimeUnit;

const WRITTEN_VERSION: u32 = 3;
const ACCUMULATE: &str = "accumulate";
/// BLIS refuses a key that it does not know, so what only fleetwarp needs is in a comment.
const ANNEX: &str = "# fleetwarp: ";
const ANNEX_VERSION: u32 = 1;

/// What a header says of its trace.
#[derive(Clone, Debug, Default)]
pub struct Header {
    /// `generated`, `replayed` or `real`.
    pub mode: String,
    /// `None` is microseconds.
    pub time_unit: Option<TimeUnit>,
    pub seed: Option<u64>,
    pub warm_up_requests: u64,
    /// Whether a session's rows hold only each round's new tokens.
    pub accumulates: bool,
    pub targets: Targets,
    pub network_rtt_ms: f64,
    /// The server's own cache hit rate, and where that was read.
    pub observed_hit_rate: Option<(f64, String)>,
    /// Where the recorded run ended.
    pub horizon: Option<SimTime>,
    /// The recorded run's senders, in its order.
    pub clients: Vec<Client>,
    pub warnings: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Keys {
    trace_version: u32,
    time_unit: String,
    mode: String,
    warm_up_requests: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    workload_seed: Option<i64>,
    #[serde(skip_serializing_if = "String::is_empty")]
    session_context_growth: String,
    #[serde(skip_serializing_if = "Targets::is_empty")]
    goodput_slo_targets: Targets,
    #[serde(skip_serializing)]
    network: Option<Network>,
    #[serde(skip_serializing)]
    observed_kv_metrics: Option<Observed>,
    #[serde(skip_serializing)]
    router: Option<RouterKeys>,
    #[serde(skip_serializing)]
    kv_offload: Option<IgnoredAny>,
    // These four tell where the trace came from, and have no bearing on a replay.
    #[serde(skip_serializing, rename = "created_at")]
    _created_at: IgnoredAny,
    #[serde(skip_serializing, rename = "workload_spec")]
    _workload_spec: IgnoredAny,
    #[serde(skip_serializing, rename = "server")]
    _server: IgnoredAny,
    #[serde(skip_serializing, rename = "max_nodes_spanned")]
    _max_nodes_spanned: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Network {
    measured_rtt_ms: f64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Observed {
    source: String,
    hit_rate: f64,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Annex {
    version: u32,
    horizon_us: Option<u64>,
    clients: Vec<AnnexClient>,
}

/// The id, tenant, class, model, adapter, prefix group and phase, then the target and streaming.
type AnnexClient = ([String; 7], Option<u64>, bool);

impl Header {
    pub fn read(path: &Path) -> Result<Header, InputError> {
        let (origin, text) = (path.display(), crate::read_text(path)?);
        let keys: Keys = yaml::parse(&origin, &text)?;
        let error = |key, problem: String, remedy| InputError::new(&origin, key, problem, remedy);
        if !(2..=4).contains(&keys.trace_version) {
            let problem = format!("{} is not a known version", keys.trace_version);
            return Err(error("trace_version", problem, "give a TraceV2 header of version 2 to 4"));
        }
        let time_unit = TimeUnit::named(&keys.time_unit);
        if time_unit.is_none() && !keys.time_unit.is_empty() {
            let problem = format!("`{}` is not a unit", keys.time_unit);
            return Err(error("time_unit", problem, "use s, ms, us or ns"));
        }
        if !["", ACCUMULATE].contains(&keys.session_context_growth.as_str()) {
            let problem = format!("`{}` is not `{ACCUMULATE}`", keys.session_context_growth);
            return Err(error("session_context_growth", problem, "correct it or leave it out"));
        }
        let annex = Annex::read(&text).map_err(|problem| {
            error(ANNEX.trim_end_matches([':', ' ']), problem, "remove that comment")
        })?;
        let is_unapplied = !path.is_file() && (keys.router.is_some() || keys.kv_offload.is_some());
        let warning =
            || format!("{origin}: is a pipe, so `router` and `kv_offload` are not applied");
        Ok(Header {
            mode: keys.mode,
            time_unit,
            seed: keys.workload_seed.or(keys.router.and_then(|it| it.seed)).map(i64::cast_unsigned),
            warm_up_requests: keys.warm_up_requests,
            accumulates: keys.session_context_growth == ACCUMULATE,
            targets: keys.goodput_slo_targets,
            network_rtt_ms: keys.network.map_or(0.0, |network| network.measured_rtt_ms),
            observed_hit_rate: keys.observed_kv_metrics.map(|it| (it.hit_rate, it.source)),
            horizon: annex.horizon_us.map(SimTime::from_micros),
            clients: annex.clients.into_iter().map(client_of).collect(),
            warnings: Vec::from_iter(is_unapplied.then(warning)),
        })
    }

    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        let keys = Keys {
            trace_version: WRITTEN_VERSION,
            time_unit: "microseconds".to_owned(),
            mode: self.mode.clone(),
            workload_seed: self.seed.map(u64::cast_signed),
            session_context_growth: if self.accumulates { ACCUMULATE } else { "" }.to_owned(),
            goodput_slo_targets: self.targets.clone(),
            ..Keys::default()
        };
        serde_yaml::to_writer(&mut out, &keys).map_err(io::Error::other)?;
        let has_order =
            self.clients.len() > 1 || self.clients.iter().any(|it| !it.phase.is_empty());
        if has_order || self.horizon.is_some() {
            let annex = Annex {
                version: ANNEX_VERSION,
                horizon_us: self.horizon.map(SimTime::micros),
                clients: self.clients.iter().map(annex_client).collect(),
            };
            // YAML ends a comment at these characters too.
            let escaped = |text: String, c: char| text.replace(c, &format!("\\u{:04x}", c as u32));
            let breaks = ('\u{7f}'..='\u{9f}').chain(['\u{2028}', '\u{2029}']);
            writeln!(out, "{ANNEX}{}", breaks.fold(serde_json::to_string(&annex)?, escaped))?;
        }
        Ok(())
    }
}

impl Annex {
    fn read(text: &str) -> Result<Annex, String> {
        let Some(json) = text.lines().find_map(|line| line.strip_prefix(ANNEX)) else {
            return Ok(Annex::default());
        };
        match serde_json::from_str::<Annex>(json).map_err(|error| error.to_string())? {
            annex if annex.version == ANNEX_VERSION => Ok(annex),
            annex => Err(format!("version {} is of another release", annex.version)),
        }
    }
}

fn annex_client(client: &Client) -> AnnexClient {
    let Client { id, tenant_id, slo_class, model, adapter, prefix_group, phase, .. } = client;
    let names = [id, tenant_id, slo_class, model, adapter, prefix_group, phase];
    (names.map(String::clone), client.ttft_target.map(SimDuration::micros), client.streaming)
}

fn client_of((names, target_us, streaming): AnnexClient) -> Client {
    let [id, tenant_id, slo_class, model, adapter, prefix_group, phase] = names;
    let ttft_target = target_us.map(SimDuration::from_micros);
    Client {
        id,
        tenant_id,
        slo_class,
        model,
        adapter,
        prefix_group,
        phase,
        ttft_target,
        streaming,
        rank: None,
    }
}
