//! The `--results-path` file: the completed requests by id, for `calibrate` to read.

use std::cell::RefCell;
use std::io::{self, Write};

use serde::ser::{Error, SerializeSeq};
use serde::{Deserialize, Serialize, Serializer};

use super::{Rows, write_pretty};
use crate::base::spill::{Record, Sorted, Sorter, ordered_by};
use crate::fleet::processes::RequestRecord;
use crate::workload::Client;

/// BLIS's keys in BLIS's order.
#[derive(Serialize, Deserialize)]
pub struct ReplayResult {
    pub request_id: u64,
    pub ttft_us: f64,
    pub e2e_us: f64,
    pub input_tokens: u32,
    pub output_tokens: u32,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub slo_class: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub model: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub itl_mean_us: Option<f64>,
}

#[derive(Serialize, Deserialize)]
struct ById(RequestRecord);

impl Record for ById {}

ordered_by!(ById, |it| it.0.id);

pub fn write_replay_results(rows: &Rows, clients: &[Client], out: impl Write) -> io::Result<()> {
    let mut sorter = Sorter::new();
    for request in rows.requests() {
        let completed = Some(request?).filter(|request| request.outcome.is_completed());
        completed.map_or(Ok(()), |request| sorter.push(ById(request)))?;
    }
    write_pretty(&Streamed { requests: RefCell::new(sorter.finish()?), clients }, out)
}

struct Streamed<'a> {
    requests: RefCell<Sorted<ById>>,
    clients: &'a [Client],
}

impl Serialize for Streamed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        for request in &mut *self.requests.borrow_mut() {
            let ById(request) = request.map_err(S::Error::custom)?;
            let client = &self.clients[request.client as usize];
            list.serialize_element(&ReplayResult {
                request_id: request.id,
                ttft_us: request.ttft().unwrap_or_default().micros() as f64,
                e2e_us: request.end_to_end().unwrap_or_default().micros() as f64,
                input_tokens: request.prompt_tokens,
                output_tokens: request.planned_tokens,
                slo_class: client.slo_class.clone(),
                model: client.model.clone(),
                itl_mean_us: super::rows::mean_gap_us(&request),
            })?;
        }
        list.end()
    }
}
