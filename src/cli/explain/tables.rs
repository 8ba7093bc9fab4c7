//! An explanation, for a person to read.

use std::io::{self, Write};

use comfy_table::CellAlignment;
use indicatif::HumanCount;

use super::facts::{Batch, CacheFacts, Explanation, Keeps, PoolFacts, StepFacts, Times};
use crate::fleet::report::{printable, table};
use crate::formats::catalog::GIB;
use crate::formats::{Basis, Method, Origin, Parallel, Setting};

pub fn write(explanation: &Explanation, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}: {}", printable(&explanation.scenario), printable(&explanation.model))?;
    for pool in &explanation.pools {
        let (chip, layout) = (printable(&pool.hardware), layout(pool.parallel));
        writeln!(
            out,
            "\n{}: a {} instance is {} x {chip} ({layout})",
            pool.pool, pool.role, pool.gpus_per_instance
        )?;
        write_memory(pool, out)?;
        write_cache(&pool.kv_cache, out)?;
        pool.steps.iter().try_for_each(|step| write_step(step, out))?;
        write_settings(&pool.settings, out)?;
        write_coefficients(pool, out)?;
    }
    Ok(())
}

fn layout(parallel: Parallel) -> String {
    let Parallel { tp, pp, dp, pcp, dcp, .. } = parallel;
    let others = [("pp", pp), ("dp", dp), ("ep", parallel.ep()), ("pcp", pcp), ("dcp", dcp)];
    let others = others.into_iter().filter(|(_, width)| *width > 1);
    others.fold(format!("tp {tp}"), |text, (name, width)| format!("{text}, {name} {width}"))
}

fn write_memory(pool: &PoolFacts, out: &mut dyn Write) -> io::Result<()> {
    let total = pool.memory.total_bytes;
    let parts = pool.memory_parts.iter().filter(|it| it.bytes > 0).map(|it| (it.label, it.bytes));
    let row = |(part, bytes): (&str, u64)| {
        let share = percent(bytes as f64, total as f64);
        vec![part.to_owned(), format!("{:.2}", bytes as f64 / GIB), share]
    };
    let rows = parts.chain([("total", total)]).map(row);
    writeln!(out, "\n{}", table(&["Memory of one GPU", "GiB", "share"], rows))
}

fn write_cache(cache: &CacheFacts, out: &mut dyn Write) -> io::Result<()> {
    let (tokens, blocks) = (HumanCount(cache.capacity_tokens), HumanCount(cache.blocks.into()));
    writeln!(
        out,
        "\nThe KV cache holds {tokens} tokens, in {blocks} blocks of {}.",
        cache.block_size
    )?;
    writeln!(
        out,
        "That is room for {:.2} requests of max_model_len. On each GPU:",
        cache.longest_requests
    )?;
    for layers in &cache.layers {
        let (what, bytes, unit) = match layers.keeps {
            Keeps::Full { bytes_per_token } => ("every token".to_owned(), bytes_per_token, "token"),
            Keeps::Window { window_tokens, bytes_per_token } => {
                (format!("the last {window_tokens} tokens"), bytes_per_token, "token")
            }
            Keeps::Chunk { chunk_tokens, bytes_per_token } => {
                (format!("their latest chunk of {chunk_tokens} tokens"), bytes_per_token, "token")
            }
            Keeps::Recurrent { bytes_per_request } => {
                ("a state".to_owned(), bytes_per_request, "request")
            }
        };
        let bytes = HumanCount(bytes.round() as u64);
        writeln!(out, "  {} layers keep {what}: {bytes} bytes a {unit}", layers.layers)?;
    }
    Ok(())
}

fn write_step(step: &StepFacts, out: &mut dyn Write) -> io::Result<()> {
    let (batch, total) = (describe(step.batch), step.time.total_ms);
    writeln!(
        out,
        "\nA step of {batch} takes {total:.2} ms; the busiest resource is {}.",
        step.bottleneck
    )?;
    let row = |name: &str, time: Times| {
        let millis = |ms: f64| if ms > 0.0 { format!("{ms:.3}") } else { String::new() };
        let first = [name.to_owned(), millis(time.total_ms), percent(time.total_ms, total)];
        first.into_iter().chain(time.by_resource().map(|(_, ms)| millis(ms))).collect()
    };
    let header =
        [&["Operation", "ms", "share"][..], &step.time.by_resource().map(|it| it.0)].concat();
    let rows = step.operations.iter().map(|it| row(it.operation, it.time));
    writeln!(out, "{}", table(&header, rows.chain([row("total", step.time)])))
}

fn describe(Batch { decodes, context_tokens, prefill_tokens, cached_tokens }: Batch) -> String {
    let plural = if decodes == 1 { "" } else { "s" };
    let decoding = format!("{decodes} decode{plural} at a context of {context_tokens}");
    let cached =
        if cached_tokens > 0 { format!(" after {cached_tokens} cached") } else { String::new() };
    let prefilling = format!("{prefill_tokens} prompt tokens{cached}");
    match (decodes, prefill_tokens) {
        (0, _) => prefilling,
        (_, 0) => decoding,
        _ => format!("{decoding} and {prefilling}"),
    }
}

fn write_settings(settings: &[Setting], out: &mut dyn Write) -> io::Result<()> {
    let row = |Setting { key, value, origin }: &Setting| {
        let (origin, source) = match origin {
            Origin::Stated => ("stated".to_owned(), String::new()),
            Origin::Assumed(Basis { reason, source }) => {
                (format!("assumed: {reason}"), source.to_string())
            }
            Origin::Overridden { requested, basis: Basis { reason, source } } => {
                (format!("in place of {requested}: {reason}"), source.to_string())
            }
        };
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        vec![(*key).to_owned(), value, origin, source]
    };
    let header = ["Engine setting", "value", "origin", "vLLM's source"];
    let mut table = table(&header, settings.iter().map(row));
    table.column_iter_mut().skip(2).for_each(|it| it.set_cell_alignment(CellAlignment::Left));
    writeln!(out, "\n{table}")
}

fn write_coefficients(pool: &PoolFacts, out: &mut dyn Write) -> io::Result<()> {
    let rows = pool.coefficients.iter().filter_map(|it| {
        let method = match it.method {
            Method::Measured | Method::VendorSpec | Method::Literature => return None,
            Method::Copied => "copied",
            Method::Assumed => "assumed",
            Method::NotCharged => "not charged",
        };
        Some(vec![printable(&it.name), it.value.to_string(), method.to_owned()])
    });
    let (rows, used) = (rows.collect::<Vec<_>>(), pool.coefficients.len());
    let evidence = used - rows.len();
    writeln!(out, "\nOf the {used} coefficients in use, {evidence} are measured or quoted.")?;
    if !rows.is_empty() {
        writeln!(out, "{}", table(&["Other coefficients", "value", "method"], rows))?;
    }
    Ok(())
}

fn percent(part: f64, whole: f64) -> String {
    format!("{:.0}%", 100.0 * part / whole)
}
