//! Results for a person to read.

use std::io::{self, Write};

use comfy_table::{CellAlignment, Table, presets};

use super::latency::{Fine, Latencies};
use super::metrics::Metrics;
use super::{Deployment, ModelLabels, Results};

pub(super) const LATENCY_HEADER: [&str; 6] = ["Latency (ms)", "mean", "p50", "p90", "p95", "p99"];

pub(super) fn write(results: &Results, per_instance: bool, out: &mut dyn Write) -> io::Result<()> {
    let Deployment { scenario, model, .. } = &results.deployment;
    let routers = results.deployment.routers_in_words();
    let [scenario, model] = [scenario, model].map(|name| printable(name));
    writeln!(out, "{scenario}: {model} on {}", results.machines())?;
    writeln!(out, "{} behind {routers}\n", results.ready_instances().of("instance"))?;
    writeln!(out, "{}\n", table(&LATENCY_HEADER, latency_rows(results)))?;
    for (label, value) in summary_lines(results) {
        writeln!(out, "{label:<12} {value}")?;
    }
    for table in
        results.class_table().into_iter().chain(results.pool_table()).chain(results.event_table())
    {
        writeln!(out, "\n{table}")?;
    }
    if per_instance {
        writeln!(out, "\n{}", by_instance(results))?;
    }
    Ok(())
}

pub(super) fn summary_lines(results: &Results) -> Vec<(&'static str, String)> {
    let summary = summary(results, &results.cluster_metrics());
    let decisions = results.trace_summary().map(|it| it.line()).into_iter().collect();
    let lines = [
        summary,
        label_line(&results.deployment).into_iter().collect(),
        results.history_line().into_iter().collect(),
        results.engine_lines(),
        results.breakdown_lines(),
        results.saturation_lines(),
        decisions,
    ];
    lines.concat()
}

fn label_line(deployment: &Deployment) -> Option<(&'static str, String)> {
    let ModelLabels { served, unserved } = &deployment.model_labels;
    let parts =
        [(served, format!("served by {}", deployment.model)), (unserved, "not served".into())];
    let parts = parts.iter().filter(|(labels, _)| !labels.is_empty());
    let line: Vec<_> =
        parts.map(|(labels, fate)| format!("{}: {fate}", labels.join(", "))).collect();
    (!line.is_empty()).then(|| ("Models", printable(&line.join("; "))))
}

pub(super) fn latency_rows(results: &Results) -> Vec<Vec<String>> {
    let row = |name: &str, latencies: &Latencies<Fine>| {
        let percentiles = [50.0, 90.0, 95.0, 99.0].map(|percent| latencies.percentile_ms(percent));
        let figures = [latencies.mean_ms()].into_iter().chain(percentiles);
        let show = |ms| if latencies.count() > 0 { format!("{ms:.1}") } else { "-".to_owned() };
        [name.to_owned()].into_iter().chain(figures.map(show)).collect()
    };
    let fleet = &results.totals.fleet;
    vec![
        row("Time to first token", &fleet.ttft),
        row("Between tokens", &fleet.itl),
        row("End to end", &fleet.end_to_end),
    ]
}

fn summary(results: &Results, cluster: &Metrics) -> Vec<(&'static str, String)> {
    let others = [
        (cluster.still_queued, "still queued"),
        (cluster.still_running, "still running"),
        (cluster.timed_out_requests, "timed out"),
        (cluster.dropped_unservable, "too long for max_model_len"),
    ];
    let others =
        others.into_iter().chain(results.stopped().in_words()).filter(|(count, _)| *count > 0);
    let others: String =
        others.map(|(count, what)| format!(", {} {what}", grouped(count))).collect();
    let others = match results.totals.fleet_counts().retries {
        0 => others,
        1 => others + "; 1 retry",
        retries => format!("{others}; {} retries", grouped(retries)),
    };
    let (completed, sent) = (
        grouped(cluster.completed_requests),
        grouped(cluster.injected_requests + results.stopped().total()),
    );
    let seconds = cluster.vllm_estimated_duration_s;
    let throughput = format!(
        "{:.2} requests/s, {} output tokens/s",
        cluster.responses_per_sec,
        grouped(cluster.tokens_per_sec.round() as u64),
    );
    let cache = format!(
        "{} tokens an instance, {:.1}% prefix hits, {}",
        grouped(results.deployment.kv_capacity_tokens()),
        100.0 * cluster.cache_hit_rate.unwrap_or(0.0),
        counted(cluster.preemption_count, "preemption"),
    );
    vec![
        ("Requests", format!("{completed} of {sent} completed in {seconds:.1} s{others}")),
        ("Throughput", throughput),
        ("KV cache", cache),
        ("Cost", results.cost().line()),
    ]
}

fn by_instance(results: &Results) -> Table {
    let row = |(_, metrics): (usize, Metrics)| {
        vec![
            metrics.instance_id,
            grouped(metrics.completed_requests),
            format!("{:.1}", metrics.latencies.ttft_p99_ms),
            format!("{:.1}", metrics.itl_mean_ms),
            grouped(metrics.preemption_count),
        ]
    };
    let header = ["Instance", "completed", "TTFT p99 (ms)", "ITL mean (ms)", "preemptions"];
    table(&header, results.instance_metrics().map(row))
}

pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Table {
    let mut table = Table::new();
    table.load_style(presets::UTF8_FULL_CONDENSED).set_header(header.to_vec()).add_rows(rows);
    table.column_iter_mut().skip(1).for_each(|it| it.set_cell_alignment(CellAlignment::Right));
    table
}

/// A name from a user's file, without anything that a terminal would obey.
pub fn printable(name: &str) -> String {
    name.replace(char::is_control, "\u{fffd}")
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

pub(super) fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}
