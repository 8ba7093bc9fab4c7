//! The `--results-path` file: the completed requests by id, for `calibrate` to read.

use std::io::{self, Write};

use fleetwarp_base::json::write_pretty;
use fleetwarp_base::spill::{Record, Sorter, ordered_by};
use fleetwarp_fleet::processes::RequestRecord;
use fleetwarp_fleet::report::Rows;
use fleetwarp_workload::Client;
use serde::{Deserialize, Serialize};

use super::Streamed;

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

pub fn write_replay_results(
    rows: &Rows,
    clients: &[Client],
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut sorter = Sorter::new();
    for request in rows.requests() {
        let completed = Some(request?).filter(|request| request.outcome.is_completed());
        completed.map_or(Ok(()), |request| sorter.push(ById(request)))?;
    }
    let result = |ById(request)| {
        let client = &clients[request.client as usize];
        ReplayResult {
            request_id: request.id,
            ttft_us: request.ttft().unwrap_or_default().micros() as f64,
            e2e_us: request.end_to_end().unwrap_or_default().micros() as f64,
            input_tokens: request.prompt_tokens,
            output_tokens: request.planned_tokens,
            slo_class: client.slo_class.clone(),
            model: client.model.clone(),
            itl_mean_us: request.tpot_us(),
        }
    };
    write_pretty(&Streamed(sorter.finish()?.map(|it| it.map(result)).into()), out)
}
