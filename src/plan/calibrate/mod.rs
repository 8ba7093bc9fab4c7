//! Compares a replay's results with the latencies that its trace recorded, request by request.

mod adapters;
mod errors;
mod figures;
mod goodput;
mod pairs;
#[cfg(test)]
mod tests;
mod twin;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Map, Value, json};

pub use adapters::AdapterCalibration;

use fleetwarp_base::InputError;
use fleetwarp_formats::trace::v2::Header;
use fleetwarp_workload::spec::Targets;

use errors::Comparison;
use figures::Figures;
use goodput::Goodput;
use pairs::{Latencies, Pair, Pairs, TraceInfo};

const LIMITATIONS: [&str; 2] = [
    "A trace names its shared prefixes but holds no tokens, so the real server's cache may have \
     hit where the simulated one did not.",
    "Real times end at the last chunk, while simulated ones include the work that follows it.",
];

#[derive(Default)]
pub struct CalibrateOptions {
    pub header: PathBuf,
    pub data: PathBuf,
    pub results: PathBuf,
    pub itl_data: Option<PathBuf>,
    pub metrics: Option<PathBuf>,
    /// These two are the header's if `None`.
    pub warm_up_requests: Option<u64>,
    pub rtt_us: Option<u64>,
    /// 0 adds no time for transfers.
    pub bandwidth_mbps: f64,
    /// They win over the header's.
    pub targets: Targets,
    pub hit_rate_tolerance_pp: f64,
    pub ttft_mape_threshold: f64,
}

/// BLIS's keys in BLIS's order, and then `throughput`.
#[derive(Serialize)]
pub struct Calibration {
    trace_info: TraceInfo,
    metrics: BTreeMap<&'static str, Comparison>,
    config_match: Map<String, Value>,
    known_limitations: [&'static str; 2],
    #[serde(skip_serializing_if = "Option::is_none")]
    goodput: Option<Goodput>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hit_rate: Option<Value>,
    ttft_tolerance: Value,
    throughput: Value,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl Calibration {
    pub fn of(options: &CalibrateOptions) -> Result<Calibration, InputError> {
        let mut header = Header::read(&options.header)?;
        let Pairs { pairs, info, mut warnings } = Pairs::read(options, &header)?;
        let compare = |of: fn(&Latencies) -> Option<f64>| {
            Comparison::of(pairs.iter().filter_map(|pair| of(&pair.real).zip(of(&pair.simulated))))
        };
        let Some(ttft) = compare(|it| Some(it.ttft)) else {
            let problem = "has no answered request with a simulated result, after the warm-up";
            let remedy = "give a trace with chunk times, and the results of its replay";
            return Err(InputError::new(options.data.display(), "", problem, remedy));
        };
        let (mape, threshold) = (ttft.request_level.mape, options.ttft_mape_threshold);
        let has_chunks = options.itl_data.is_some();
        let itl = compare(|it| it.itl).filter(|_| has_chunks);
        let metrics = [("ttft", Some(ttft)), ("e2e", compare(|it| Some(it.e2e))), ("itl", itl)];
        header.targets.overlay(&options.targets);
        let seconds = seconds(&pairs, |pair| pair.real);
        let goodput = Goodput::of(&pairs, &header.targets, seconds, has_chunks);
        Ok(Calibration {
            trace_info: info,
            metrics: metrics.into_iter().filter_map(|(name, it)| Some((name, it?))).collect(),
            config_match: Map::new(),
            known_limitations: LIMITATIONS,
            goodput: Some(goodput).filter(|_| !header.targets.is_empty()),
            hit_rate: hit_rate(options, &header, &mut warnings)?,
            ttft_tolerance: json!({"mape": mape, "threshold": threshold, "within": mape <= threshold}),
            throughput: throughput(&pairs),
            warnings,
        })
    }
}

impl fmt::Display for Calibration {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |(name, comparison): (&&str, &Comparison)| {
            let (level, count) = (&comparison.request_level, comparison.count);
            format!(
                "{name:>4}: {:.1}% mean error over {count} requests, r = {:.3} ({}, {})",
                100.0 * level.mape,
                level.pearson_r,
                level.quality,
                level.bias_direction
            )
        };
        out.write_str(&Vec::from_iter(self.metrics.iter().map(line)).join("\n"))
    }
}

/// From the first request's sending to the last one's end.
fn seconds(pairs: &[Pair], side: fn(&Pair) -> Latencies) -> f64 {
    let first_us = pairs.iter().map(|pair| pair.sent_us).min().unwrap_or(0);
    let ends_us = pairs.iter().map(|pair| (pair.sent_us - first_us) as f64 + side(pair).e2e);
    ends_us.fold(1.0, f64::max) / 1e6
}

fn throughput(pairs: &[Pair]) -> Value {
    let seconds = [seconds(pairs, |pair| pair.real), seconds(pairs, |pair| pair.simulated)];
    let tokens =
        |side: usize| pairs.iter().map(|it| f64::from(it.output_tokens[side])).sum::<f64>();
    json!({
        "real_requests_per_sec": pairs.len() as f64 / seconds[0],
        "sim_requests_per_sec": pairs.len() as f64 / seconds[1],
        "real_output_tokens_per_sec": tokens(0) / seconds[0],
        "sim_output_tokens_per_sec": tokens(1) / seconds[1],
    })
}

fn hit_rate(
    options: &CalibrateOptions,
    header: &Header,
    warnings: &mut Vec<String>,
) -> Result<Option<Value>, InputError> {
    let (Some(path), Some((real, source))) = (&options.metrics, &header.observed_hit_rate) else {
        if options.metrics.is_some() || header.observed_hit_rate.is_some() {
            let needs = "‹sim_metrics›, and observed_kv_metrics in the header";
            warnings.push(format!("the cache hit rates are not compared, which needs {needs}"));
        }
        return Ok(None);
    };
    let simulated = Figures::read(path)?.number("cache_hit_rate")?;
    let (error_pp, tolerance_pp) =
        (100.0 * (simulated - real).abs(), options.hit_rate_tolerance_pp);
    Ok(Some(json!({
        "real_hit_rate": real,
        "sim_hit_rate": simulated,
        "abs_error_pp": error_pp,
        "tolerance_pp": tolerance_pp,
        "within": error_pp <= tolerance_pp,
        "source": source,
    })))
}
