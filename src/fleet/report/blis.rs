//! BLIS's layout of stdout: a JSON block for each instance and the cluster, then text sections.

use std::io::{self, Write};

use serde::Serialize;

use super::metrics::{Additions, Metrics};
use super::{Results, write_pretty};

pub(super) fn write(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let are_several = results.started_instances().len() > 1;
    for (_, metrics) in results.instance_metrics().filter(|_| are_several) {
        write_block(metrics, None, out)?;
    }
    write_block(results.cluster_metrics(), Some(results.additions()), out)?;
    results.write_fitness_section(out)?;
    let cluster = results.cluster_metrics();
    write_anomalies(results, &cluster, out)?;
    write_kv_cache(&cluster, results.thrashing_rate(), out)?;
    results.write_breakdown_sections(out)?;
    results.write_pd_section(out)?;
    results.trace_summary().map_or(Ok(()), |summary| summary.write_blis(out))
}

fn write_block(
    metrics: Metrics,
    additions: Option<Additions>,
    out: &mut dyn Write,
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Block {
        #[serde(flatten)]
        metrics: Metrics,
        #[serde(flatten)]
        additions: Option<Additions>,
    }
    writeln!(out, "=== Simulation Metrics ===")?;
    write_pretty(&Block { metrics: Metrics { cache_hit_rate: None, ..metrics }, additions }, out)
}

fn write_anomalies(results: &Results, cluster: &Metrics, out: &mut dyn Write) -> io::Result<()> {
    let [admission, routing, queues @ ..] = results.stopped().blis_lines();
    let counters = [
        ("Priority Inversions", results.totals.breakdown.inversions.count),
        ("HOL Blocking Events", results.blocked_instances()),
        admission,
        routing,
        ("Dropped Unservable", cluster.dropped_unservable),
        ("Timed Out Requests", cluster.timed_out_requests),
        ("Length-Capped Requests", cluster.length_capped_requests),
    ];
    let counters: Vec<_> =
        counters.into_iter().chain(queues.into_iter().filter(|it| it.1 > 0)).collect();
    if counters.iter().all(|&(_, count)| count == 0) {
        return Ok(());
    }
    writeln!(out, "=== Anomaly Counters ===")?;
    for counter @ (label, count) in counters {
        writeln!(out, "{label}: {count}")?;
        if counter == admission {
            results.write_shed_lines(out)?;
        }
    }
    Ok(())
}

fn write_kv_cache(cluster: &Metrics, thrashing_rate: f64, out: &mut dyn Write) -> io::Result<()> {
    let preemption_rate = match cluster.completed_requests {
        0 => 0.0,
        completed => cluster.preemption_count as f64 / completed as f64,
    };
    let rates = [
        ("Preemption Rate", preemption_rate),
        ("Cache Hit Rate", cluster.cache_hit_rate.unwrap_or(0.0)),
        ("KV Thrashing Rate", thrashing_rate),
    ];
    if rates.iter().all(|&(_, rate)| rate == 0.0) {
        return Ok(());
    }
    writeln!(out, "=== KV Cache Metrics ===")?;
    rates.iter().try_for_each(|(label, rate)| writeln!(out, "{label}: {rate:.4}"))
}
