//! Pairs each recorded request with its simulated twin.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::path::Path;

use fleetwarp_base::InputError;
use fleetwarp_formats::results::ReplayResult;
use fleetwarp_formats::table::{JsonObjects, Table, TextFile, whole};
use fleetwarp_formats::trace::v2::{Header, LineReader};
use fleetwarp_workload::trace::{Line, Status};
use serde::Serialize;

use super::CalibrateOptions;

/// What BLIS takes a token to weigh on the wire.
const TOKEN_BITS: f64 = 32.0;

/// One request's latencies, in microseconds.
#[derive(Clone, Copy)]
pub struct Latencies {
    pub ttft: f64,
    pub e2e: f64,
    /// The mean gap between tokens, if there was one.
    pub itl: Option<f64>,
}

pub struct Pair {
    pub class: String,
    pub real: Latencies,
    pub simulated: Latencies,
    pub sent_us: u64,
    pub output_tokens: [u32; 2],
}

#[derive(Default, Serialize)]
pub struct TraceInfo {
    num_requests: u64,
    warm_up_excluded: u64,
    matched_pairs: usize,
    token_mismatches: u64,
    #[serde(skip_serializing_if = "is_zero")]
    itl_dropped: u64,
}

#[derive(Default)]
pub struct Pairs {
    pub pairs: Vec<Pair>,
    pub info: TraceInfo,
    pub warnings: Vec<String>,
}

/// The first and the last of a request's chunks, each as its index and its time.
type Chunks = [(u64, u64); 2];

impl Pairs {
    pub fn read(options: &CalibrateOptions, header: &Header) -> Result<Pairs, InputError> {
        let mut results = read_results(&options.results)?;
        let chunks = options.itl_data.as_deref().map(read_chunks).transpose()?;
        let file = TextFile::new(&options.data)?;
        let not_a_trace =
            || InputError::new(file.origin(), "", "is not TraceV2 data", "give its CSV file");
        let mut lines = LineReader::open(&file, header.time_unit, &[])?.ok_or_else(not_a_trace)?;
        let warm_up = options.warm_up_requests.unwrap_or(header.warm_up_requests);
        let rtt_us = options.rtt_us.map_or(header.network_rtt_ms * 1e3, |micros| micros as f64);
        let (mut found, mut unanswered, mut unmatched) = (Pairs::default(), 0, 0);
        while let Some(line) = lines.next_line()? {
            found.info.num_requests += 1;
            let result = results.remove(&line.id);
            if line.id < warm_up {
                found.info.warm_up_excluded += 1;
            } else if let (Some(mut real), Some(result)) = (recorded(&line), result) {
                if let Some(chunks) = &chunks {
                    real.itl = chunks.get(&line.id).and_then(mean_gap);
                    found.info.itl_dropped += u64::from(real.itl.is_none());
                }
                let simulated = simulated(&result, rtt_us, options.bandwidth_mbps);
                let prefix =
                    if lines.client().prefix_group.is_empty() { 0 } else { line.prefix_tokens };
                found.info.token_mismatches += u64::from(differ(&line, prefix, &result));
                found.pairs.push(Pair {
                    class: lines.client().class().to_owned(),
                    real,
                    simulated,
                    sent_us: sent_us(&line),
                    output_tokens: [line.output_tokens, result.output_tokens],
                });
            } else {
                *(if recorded(&line).is_none() { &mut unanswered } else { &mut unmatched }) += 1;
            }
        }
        found.info.matched_pairs = found.pairs.len();
        for (count, path, what) in [
            (unanswered, &options.data, "failed or have no chunk times"),
            (unmatched, &options.data, "have no simulated result"),
            (results.len(), &options.results, "are not in the trace"),
        ] {
            let warning = format!("{}: {count} requests {what}, and are left out", path.display());
            found.warnings.extend((count > 0).then_some(warning));
        }
        Ok(found)
    }
}

fn sent_us(line: &Line) -> u64 {
    if line.send_us > 0 { line.send_us } else { line.arrival_us }
}

fn recorded(line: &Line) -> Option<Latencies> {
    let ttft = line.first_chunk_us.checked_sub(sent_us(line))? as f64;
    let decode = line.last_chunk_us.checked_sub(line.first_chunk_us)? as f64;
    let itl = (line.output_tokens > 1).then(|| decode / f64::from(line.output_tokens - 1));
    let is_answered = line.status == Status::Ok && line.first_chunk_us > 0;
    is_answered.then_some(Latencies { ttft, e2e: ttft + decode, itl })
}

/// With the network that lay between the recording's client and its server.
fn simulated(result: &ReplayResult, rtt_us: f64, mbps: f64) -> Latencies {
    let transfer_us = |tokens| if mbps > 0.0 { f64::from(tokens) * TOKEN_BITS / mbps } else { 0.0 };
    let before = rtt_us + transfer_us(result.input_tokens);
    let gaps = (result.output_tokens > 1).then(|| f64::from(result.output_tokens - 1));
    Latencies {
        ttft: result.ttft_us + before,
        e2e: result.e2e_us + before + transfer_us(result.output_tokens),
        itl: result.itl_mean_us.or(gaps.map(|gaps| (result.e2e_us - result.ttft_us) / gaps)),
    }
}

fn differ(line: &Line, prefix_tokens: u32, result: &ReplayResult) -> bool {
    let counted = Some(line.server_input_tokens).filter(|&tokens| tokens > 0);
    let input_tokens = counted.unwrap_or(prefix_tokens + line.input_tokens);
    (input_tokens, line.output_tokens) != (result.input_tokens, result.output_tokens)
}

fn mean_gap(&[(first, first_us), (last, last_us)]: &Chunks) -> Option<f64> {
    (last > first).then_some(last_us.checked_sub(first_us)? as f64 / (last - first) as f64)
}

fn read_results(path: &Path) -> Result<HashMap<u64, ReplayResult>, InputError> {
    let file = TextFile::new(path)?;
    let remedy = "give the file that `replay ‹results_path›` wrote";
    let empty = || InputError::new(file.origin(), "", "lists no request", remedy);
    let (mut objects, mut results) = (JsonObjects::open(&file)?.ok_or_else(empty)?, HashMap::new());
    while objects.advance()? {
        let result: ReplayResult = objects.parse(PhantomData)?;
        if let Some(twin) = results.insert(result.request_id, result) {
            return Err(objects.error(format!("has request_id {} twice", twin.request_id), remedy));
        }
    }
    Ok(results)
}

fn read_chunks(path: &Path) -> Result<HashMap<u64, Chunks>, InputError> {
    const COLUMNS: [&str; 3] = ["request_id", "chunk_index", "timestamp_us"];
    let file = TextFile::new(path)?;
    let remedy = format!("give a table with the columns {}", COLUMNS.join(", "));
    let unknown = || InputError::new(file.origin(), "", "has no times of chunks", &remedy);
    let mut table = Table::open(&file, COLUMNS)?.ok_or_else(unknown)?;
    let positions = COLUMNS.map(|name| table.position(name).ok().flatten().unwrap_or_default());
    let mut requests = HashMap::<u64, Chunks>::new();
    while table.advance()? {
        let [id, index, time_us] =
            positions.map(|at| table.parse_at(at, |cell| whole(cell, u64::MAX)));
        let chunk = (index?, time_us?);
        let [first, last] = requests.entry(id?).or_insert([chunk; 2]);
        (*first, *last) = (chunk.min(*first), chunk.max(*last));
    }
    if requests.is_empty() { Err(unknown()) } else { Ok(requests) }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
