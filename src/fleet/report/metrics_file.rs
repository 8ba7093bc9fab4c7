//! The `--metrics-path` file: the cluster's figures, then a row for each request by arrival.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, Write};

use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};

use super::engines::EngineMetrics;
use super::metrics::{Additions, Metrics};
use super::rows::{Row, Rows};
use super::window::{InFlight, WindowMetrics};
use super::{Provenance, Results, write_pretty};
use crate::base::spill::Tape;
use crate::fleet::processes::Outcome;
use crate::formats::workload::WARMUP_PHASE;
use crate::warp::{SimDuration, SimTime};
use crate::workload::{Client, Turn};

pub fn write_metrics_file(
    results: &Results,
    rows: Rows,
    clients: &[Client],
    out: impl Write,
) -> io::Result<()> {
    #[derive(Serialize)]
    struct File<'a> {
        #[serde(flatten)]
        cluster: Metrics,
        requests: Streamed<'a>,
        #[serde(flatten)]
        additions: Additions,
        #[serde(flatten)]
        window: WindowMetrics,
        /// It is counted as the rows are written, and so must follow them.
        #[serde(flatten, serialize_with = "in_flight_metrics")]
        in_flight: &'a RefCell<InFlight>,
        #[serde(flatten)]
        engines: EngineMetrics,
        #[serde(flatten)]
        provenance: &'a Provenance,
    }
    let (Rows { tape, measured }, measure) = (rows, &results.measure);
    let in_flight = &RefCell::new(InFlight::new(measured.window(results)));
    let file = File {
        cluster: measured.cluster_metrics(results),
        requests: Streamed { rows: tape, clients, start: measure.start, in_flight },
        additions: results.additions(),
        window: measured.metrics(results),
        in_flight,
        engines: results.engine_metrics(),
        provenance: &results.provenance,
    };
    write_pretty(&file, out)
}

fn in_flight_metrics<S: Serializer>(
    counted: &&RefCell<InFlight>,
    out: S,
) -> Result<S::Ok, S::Error> {
    counted.borrow_mut().metrics().serialize(out)
}

/// Serialises rows as they are read, never holding them all.
struct Streamed<'a> {
    rows: Tape<Row>,
    clients: &'a [Client],
    /// The end of the warm-up.
    start: SimTime,
    in_flight: &'a RefCell<InFlight>,
}

impl Serialize for Streamed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        for row in self.rows.read() {
            let row = row.map_err(S::Error::custom)?;
            if !row.request.reached_instance() || row.request.outcome == Outcome::DroppedUnservable
            {
                continue;
            }
            self.in_flight.borrow_mut().add(&row.request);
            let client = &self.clients[row.request.client as usize];
            list.serialize_element(&RowKeys::of(&row, client, self.start))?;
        }
        list.end()
    }
}

/// BLIS's keys in BLIS's order. A request has zeros for what it never reached.
#[derive(Serialize)]
struct RowKeys<'a> {
    arrived_at: f64,
    #[serde(rename = "requestID")]
    request_id: Numbered,
    num_prefill_tokens: u32,
    num_decode_tokens: u32,
    ttft_ms: f64,
    itl_ms: f64,
    e2e_ms: f64,
    scheduling_delay_ms: f64,
    #[serde(skip_serializing_if = "str::is_empty")]
    slo_class: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    tenant_id: &'a str,
    handled_by: Numbered,
    #[serde(skip_serializing_if = "str::is_empty")]
    model: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    adapter: &'a str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    length_capped: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    gateway_queue_delay_ms: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    session_id: Option<Numbered>,
    round_index: u32,
    #[serde(skip_serializing_if = "str::is_empty")]
    phase: &'a str,
    #[serde(skip_serializing_if = "is_zero")]
    output_tokens: u64,
    #[serde(skip_serializing_if = "is_zero")]
    completion_index: u64,
}

impl<'a> RowKeys<'a> {
    fn of(
        &Row { request, completion_index }: &Row,
        client: &'a Client,
        start: SimTime,
    ) -> RowKeys<'a> {
        let ms = |duration: Option<SimDuration>| duration.unwrap_or_default().micros() as f64 / 1e3;
        let gaps = f64::from(request.output_tokens.saturating_sub(1).max(1));
        RowKeys {
            arrived_at: request.arrival.as_secs_f64(),
            request_id: Numbered("request_", request.id),
            num_prefill_tokens: request.prompt_tokens,
            num_decode_tokens: request.planned_tokens,
            ttft_ms: ms(request.ttft()),
            itl_ms: ms(Some(request.decode)) / gaps,
            e2e_ms: ms(request.end_to_end()),
            scheduling_delay_ms: ms(request.scheduling_delay()),
            slo_class: &client.slo_class,
            tenant_id: &client.tenant_id,
            handled_by: Numbered("instance_", request.instance.into()),
            model: &client.model,
            adapter: &client.adapter,
            length_capped: request.outcome == Outcome::LengthCapped,
            gateway_queue_delay_ms: Some(ms(Some(request.gateway_wait))).filter(|&ms| ms > 0.0),
            session_id: request.turn.map(|turn| Numbered("sess_", turn.session())),
            round_index: request.turn.map_or(0, Turn::round),
            phase: if request.arrival < start { WARMUP_PHASE } else { &client.phase },
            output_tokens: request.output_tokens.into(),
            completion_index,
        }
    }
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

/// A name such as `request_7`, written without building a string.
struct Numbered(&'static str, u64);

impl Serialize for Numbered {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{}{}", self.0, self.1) as &dyn Display)
    }
}
