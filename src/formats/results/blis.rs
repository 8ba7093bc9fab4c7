//! BLIS's layout of stdout: a JSON block for each instance and the cluster, then text sections.

use std::io::{self, Write};

use fleetwarp_base::json::write_pretty;
use fleetwarp_fleet::processes::Outcome;
use fleetwarp_fleet::report::{
    Additions, BreakdownFigures, Figures, FitnessFigures, MainFigures, Report, SessionFigures,
    Spread, TraceSummary, TransferFigures, ratio,
};
use serde::Serialize;

use crate::page::printable;

/// The anomalies that BLIS leaves out when there are none of them.
const RARE_OUTCOMES: [(Outcome, &str); 5] = [
    (Outcome::GatewayQueued, "Gateway Queue Depth (horizon)"),
    (Outcome::GatewayQueueRejected, "Gateway Queue Rejected"),
    (Outcome::GatewayEvicted, "Gateway Evicted (in-flight)"),
    (Outcome::GatewayExpired, "Gateway Expired (TTL)"),
    (Outcome::Failed, "Failed Requests"),
];

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    if report.instances().nth(1).is_some() {
        report.instances().try_for_each(|(_, mut figures)| write_block(&mut figures, None, out))?;
    }
    let mut figures = figures(report);
    write_block(&mut figures.cluster, Some(&figures.additions), out)?;
    if let Some(FitnessFigures { score, components }) = &figures.fitness {
        writeln!(out, "=== Fitness Evaluation ===\nScore: {score:.6}")?;
        components.iter().try_for_each(|(key, value)| writeln!(out, "  {key}: {value:.6}"))?;
    }
    write_anomalies(&figures, blocked_instances(report), out)?;
    write_kv_cache(&figures, out)?;
    if figures.has_classes() {
        write_classes(&figures.breakdown, out)?;
    }
    write_models(&figures.breakdown, out)?;
    write_tenants(&figures.breakdown, out)?;
    figures.breakdown.sessions.iter().try_for_each(|sessions| write_sessions(sessions, out))?;
    if let Some(pd) = figures.engines.pd.as_ref().filter(|it| it.disaggregated_requests > 0) {
        write_pd(pd, figures.cluster.vllm_estimated_duration_s, out)?;
    }
    figures.trace_summary.iter().try_for_each(|summary| write_trace_summary(summary, out))
}

/// The report's figures, without the totals of goodput that are 0, as BLIS leaves those out.
pub(super) fn figures(report: &Report) -> Figures<'_> {
    let mut figures = report.figures();
    if let Some(goodput) = &mut figures.additions.goodput {
        goodput.goodput_rps.take_if(|total| *total == 0.0);
        goodput.slo_attainment.take_if(|total| *total == 0.0);
    }
    figures
}

fn write_block(
    figures: &mut MainFigures,
    additions: Option<&Additions>,
    out: &mut dyn Write,
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Block<'a> {
        #[serde(flatten)]
        figures: &'a MainFigures,
        #[serde(flatten)]
        additions: Option<&'a Additions>,
    }
    figures.cache_hit_rate = None;
    writeln!(out, "=== Simulation Metrics ===")?;
    write_pretty(&Block { figures, additions }, out)
}

/// BLIS's sign of head-of-line blocking: instances whose mean queue is over twice the fleet's.
fn blocked_instances(report: &Report) -> u64 {
    let queues = Vec::from_iter(report.loads().iter().map(|load| load.mean_queue_length));
    let mean = queues.iter().sum::<f64>() / queues.len() as f64;
    queues.iter().filter(|&&queue| queue > 2.0 * mean).count() as u64
}

fn write_anomalies(figures: &Figures, blocked: u64, out: &mut dyn Write) -> io::Result<()> {
    let Figures { counts, breakdown, .. } = figures;
    let admission = ("Rejected Requests (Admission)", counts.of(Outcome::Rejected));
    let mut counters = vec![
        ("Priority Inversions", breakdown.priority_inversions),
        ("HOL Blocking Events", blocked),
        admission,
        ("Rejected Requests (Routing)", counts.of(Outcome::RoutingRejected)),
        ("Dropped Unservable", counts.of(Outcome::DroppedUnservable)),
        ("Timed Out Requests", counts.of(Outcome::TimedOut)),
        ("Length-Capped Requests", counts.of(Outcome::LengthCapped)),
    ];
    let rare = RARE_OUTCOMES.map(|(outcome, label)| (label, counts.of(outcome)));
    counters.extend(rare.into_iter().filter(|(_, count)| *count > 0));
    if counters.iter().all(|&(_, count)| count == 0) {
        return Ok(());
    }
    writeln!(out, "=== Anomaly Counters ===")?;
    for counter @ (label, count) in counters {
        writeln!(out, "{label}: {count}")?;
        for (class, count) in breakdown.shed.iter().filter(|_| counter == admission) {
            writeln!(out, "  Shed ({}): {count}", printable(class))?;
        }
    }
    Ok(())
}

fn write_kv_cache(
    Figures { counts, engines, .. }: &Figures,
    out: &mut dyn Write,
) -> io::Result<()> {
    let rates = [
        ("Preemption Rate", ratio(counts.preemptions as f64, counts.completed() as f64)),
        ("Cache Hit Rate", counts.cache_hit_rate()),
        ("KV Thrashing Rate", engines.thrashing_rate),
    ];
    if rates.iter().all(|&(_, rate)| rate == 0.0) {
        return Ok(());
    }
    writeln!(out, "=== KV Cache Metrics ===")?;
    rates.iter().try_for_each(|(label, rate)| writeln!(out, "{label}: {rate:.4}"))
}

/// BLIS prints classes' and models' latencies in microseconds.
fn write_classes(breakdown: &BreakdownFigures, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "=== Per-SLO Metrics ===")?;
    for (name, class) in &breakdown.classes {
        writeln!(out, "  {}:", printable(name))?;
        for (label, it) in
            [("TTFT:", class.ttft), ("ITL: ", class.request_itl), ("E2E: ", class.e2e)]
        {
            let (mean, p99) = (it.mean_ms * 1e3, it.p99_ms * 1e3);
            writeln!(out, "    {label} mean={mean:.2} p99={p99:.2} (n={})", it.count)?;
        }
    }
    Ok(())
}

fn write_models(breakdown: &BreakdownFigures, out: &mut dyn Write) -> io::Result<()> {
    if !breakdown.models.is_empty() {
        writeln!(out, "=== Per-Model Metrics ===")?;
    }
    for (name, model) in &breakdown.models {
        writeln!(out, "  {}:", printable(name))?;
        for (label, it) in [("TTFT:", model.ttft), ("E2E: ", model.e2e)] {
            let (p50, p99) = (it.p50_ms * 1e3, it.p99_ms * 1e3);
            writeln!(out, "    {label} p50={p50:.2} p99={p99:.2} (n={})", it.count)?;
        }
        let (requests, tokens) = (model.responses_per_sec, model.tokens_per_sec);
        writeln!(out, "    Throughput: {requests:.2} req/s, {tokens:.2} tok/s")?;
    }
    Ok(())
}

fn write_tenants(breakdown: &BreakdownFigures, out: &mut dyn Write) -> io::Result<()> {
    let Some(index) = breakdown.jain_fairness_index else { return Ok(()) };
    writeln!(out, "=== Per-Tenant Metrics ===")?;
    for (name, tenant) in &breakdown.tenants {
        let (requests, tokens) = (tenant.completed_requests, tenant.output_tokens);
        writeln!(out, "  {}: requests={requests}, tokens={tokens}", printable(name))?;
    }
    writeln!(out, "  Jain Fairness Index: {index:.4}")
}

fn write_sessions(sessions: &SessionFigures, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "=== Session Metrics ===\n  Sessions: {}", sessions.count)?;
    let lines = [
        ("TTFT cold (round 0):", sessions.cold_ttft),
        ("TTFT warm (round≥1):", sessions.warm_ttft),
        ("Session duration:   ", sessions.duration),
    ];
    for (label, spread) in lines.into_iter().filter(|(_, spread)| spread.count > 0) {
        let Spread { count, mean_ms, p50_ms, p95_ms, p99_ms } = spread;
        let percentiles = format!("p50={p50_ms:.2} p95={p95_ms:.2} p99={p99_ms:.2}");
        writeln!(out, "  {label} mean={mean_ms:.2} {percentiles} ms (n={count})")?;
    }
    Ok(())
}

fn write_pd(pd: &TransferFigures, seconds: f64, out: &mut dyn Write) -> io::Result<()> {
    let [prefill, decode] =
        [pd.disaggregated_requests, pd.decodes].map(|it| ratio(it as f64, seconds));
    writeln!(out, "=== PD Metrics ===")?;
    writeln!(out, "Disaggregated Requests: {}", pd.disaggregated_requests)?;
    writeln!(out, "Dropped at Decode KV: {}", pd.dropped_at_decode)?;
    writeln!(out, "Prefill Throughput: {prefill:.4} sub-req/s")?;
    writeln!(out, "Decode Throughput: {decode:.4} sub-req/s")?;
    match prefill.min(decode) {
        0.0 => writeln!(out, "Load Imbalance Ratio: inf (one pool idle)")?,
        smaller => writeln!(out, "Load Imbalance Ratio: {:.4}", prefill.max(decode) / smaller)?,
    }
    for (label, it) in [("Parent TTFT", pd.ttft), ("KV Transfer Duration", pd.transfer_time)] {
        let [mean, p50, p95, p99] =
            [it.mean_ms, it.p50_ms, it.p95_ms, it.p99_ms].map(|ms| 1e3 * ms);
        writeln!(out, "{label} (us): mean={mean:.1} p50={p50:.1} p95={p95:.1} p99={p99:.1}")?;
    }
    if let Some(depth) = pd.link_queue_depth {
        writeln!(out, "Peak Concurrent Transfers: {}", pd.link_peak_concurrent_transfers)?;
        writeln!(out, "Mean Transfer Queue Depth: {depth:.4}")?;
    }
    Ok(())
}

fn write_trace_summary(trace: &TraceSummary, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "=== Trace Summary ===")?;
    writeln!(out, "Total Decisions: {}", trace.total_decisions)?;
    writeln!(out, "  Admitted: {}\n  Rejected: {}", trace.admitted, trace.rejected)?;
    writeln!(out, "Unique Targets: {}", trace.unique_targets)?;
    if !trace.target_distribution.is_empty() {
        writeln!(out, "Target Distribution:")?;
    }
    for (instance, count) in &trace.target_distribution {
        writeln!(out, "  {instance}: {count}")?;
    }
    writeln!(out, "Mean Regret: {:.6}\nMax Regret: {:.6}", trace.mean_regret, trace.max_regret)
}
