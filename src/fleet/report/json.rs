//! `--format json`, and the way that all JSON is written.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter};

use super::breakdown::BreakdownMetrics;
use super::cost::Cost;
use super::engines::EngineMetrics;
use super::fitness::FitnessMetrics;
use super::gateway::Stopped;
use super::history::{EventKeys, Extent};
use super::metrics::{Additions, Metrics};
use super::{ModelLabels, PoolFacts, Results, SCHEMA_VERSION};

#[derive(Serialize)]
struct Document<'a> {
    schema_version: u32,
    #[serde(flatten)]
    cluster: Metrics,
    #[serde(flatten)]
    additions: Additions,
    generated_requests: u64,
    outcomes: Outcomes,
    retries: u64,
    ttft_p50_ms: f64,
    e2e_p50_ms: f64,
    measured_input_tokens: u64,
    measured_output_tokens: u64,
    #[serde(flatten)]
    cost: Cost,
    #[serde(skip_serializing_if = "Option::is_none")]
    default_router_config: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model_labels: Option<&'a ModelLabels>,
    ready_instances: Extent,
    #[serde(skip_serializing_if = "Option::is_none")]
    replica_startup_s: Option<f64>,
    #[serde(flatten)]
    engines: EngineMetrics,
    #[serde(flatten)]
    breakdown: BreakdownMetrics<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fitness: Option<FitnessMetrics>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trace_summary: Option<super::decisions::TraceSummary>,
    events: Vec<EventKeys<'a>>,
    event_digest: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    instances: Option<Vec<Instance>>,
}

#[derive(Serialize)]
struct Outcomes {
    completed: u64,
    still_queued: u64,
    still_running: u64,
    dropped_unservable: u64,
    timed_out: u64,
    #[serde(flatten)]
    stopped: Stopped,
    #[serde(skip_serializing_if = "Option::is_none")]
    warmup: Option<u64>,
}

#[derive(Serialize)]
struct Instance {
    #[serde(flatten)]
    metrics: Metrics,
    role: &'static str,
    kv_capacity_tokens: u64,
}

pub(super) fn write(results: &Results, per_instance: bool, out: &mut dyn Write) -> io::Result<()> {
    let (cluster, fleet) = (results.cluster_metrics(), &results.totals.fleet);
    let instance = |(instance, metrics)| {
        let &PoolFacts { role, kv_capacity_tokens, .. } = results.deployment.pool_of(instance);
        Instance { metrics, role, kv_capacity_tokens }
    };
    let (deployment, work) = (&results.deployment, results.totals.fleet_counts().work);
    let document = Document {
        schema_version: SCHEMA_VERSION,
        additions: Additions { goodput: results.goodput(), ..results.additions() },
        generated_requests: cluster.injected_requests
            + results.stopped().total()
            + results.totals.warmup_requests,
        outcomes: Outcomes {
            completed: cluster.completed_requests,
            still_queued: cluster.still_queued,
            still_running: cluster.still_running,
            dropped_unservable: cluster.dropped_unservable,
            timed_out: cluster.timed_out_requests,
            stopped: results.stopped(),
            warmup: results.warmup_requests(),
        },
        cluster,
        retries: results.totals.fleet_counts().retries,
        ttft_p50_ms: fleet.ttft.percentile_ms(50.0),
        e2e_p50_ms: fleet.end_to_end.percentile_ms(50.0),
        measured_input_tokens: work.input_tokens,
        measured_output_tokens: work.output_tokens,
        cost: results.cost(),
        default_router_config: deployment.is_default_router.then_some(&deployment.router_config),
        model_labels: Some(&deployment.model_labels)
            .filter(|it| !it.served.is_empty() || !it.unserved.is_empty()),
        ready_instances: results.ready_instances(),
        replica_startup_s: results.replica_startup_s(),
        engines: results.engine_metrics(),
        breakdown: results.breakdown(),
        fitness: results.fitness(),
        trace_summary: results.trace_summary(),
        events: results.event_keys(),
        event_digest: format!("{:016x}", results.event_digest),
        instances: per_instance.then(|| results.instance_metrics().map(instance).collect()),
    };
    write_pretty(&document, out)
}

/// Writes `value` and a line end as BLIS does: indented by two, and whole floats without `.0`.
pub fn write_pretty(value: &impl Serialize, mut out: impl Write) -> io::Result<()> {
    let formatter = WholeFloats(PrettyFormatter::new());
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut out, formatter))?;
    out.write_all(b"\n")
}

struct WholeFloats(PrettyFormatter<'static>);

macro_rules! delegate {
    ($($method:ident($($argument:ident: $type:ty)?)),*) => {$(
        #[inline]
        fn $method<W: ?Sized + Write>(&mut self, out: &mut W $(, $argument: $type)?) -> io::Result<()> {
            self.0.$method(out $(, $argument)?)
        }
    )*};
}

impl Formatter for WholeFloats {
    fn write_f64<W: ?Sized + Write>(&mut self, out: &mut W, value: f64) -> io::Result<()> {
        let whole = value as i64;
        if whole as f64 == value {
            self.0.write_i64(out, whole)
        } else {
            self.0.write_f64(out, value)
        }
    }

    delegate! {
        begin_array(), end_array(), begin_array_value(first: bool), end_array_value(),
        begin_object(), end_object(), begin_object_key(first: bool),
        begin_object_value(), end_object_value()
    }
}
