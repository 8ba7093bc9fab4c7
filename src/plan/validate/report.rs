//! A validation's results, as JSON or for a person to read.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde_json::{Map, Value, json};

use super::Verdict;
use super::score::{self, Breakdown, Group, Spread};
use crate::fleet::report::{SCHEMA_VERSION, printable, table, write_pretty};
use crate::formats::serving_table::{Latencies, METRICS, Row};

const NO_FIGURE: &str = "-";

/// Rows, and the verdict on each.
pub struct Report<'a> {
    pub rows: &'a [Row],
    pub verdicts: &'a [Verdict],
}

impl Report<'_> {
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        write_pretty(&self.json(), out)
    }

    pub fn json(&self) -> Value {
        let breakdowns = score::breakdowns(self.rows, self.verdicts);
        let errors: Map<_, _> = (breakdowns.iter())
            .map(|Breakdown { by, groups }| {
                ((*by).to_owned(), groups.iter().map(group_json).collect())
            })
            .collect();
        let rows: Vec<_> = self.pairs().map(|(row, verdict)| row_json(row, verdict)).collect();
        json!({
            "schema_version": SCHEMA_VERSION,
            "rows": rows,
            "errors": errors,
            "kv_capacity_error": score::kv_capacity(self.rows, self.verdicts),
        })
    }

    /// Lists the rows if `per_row` asks for it, or if there is nothing to compare them with.
    pub fn write_table(&self, per_row: bool, out: &mut dyn Write) -> io::Result<()> {
        let mut breakdowns = score::breakdowns(self.rows, self.verdicts);
        breakdowns.retain(|breakdown| !breakdown.groups.is_empty());
        if per_row || breakdowns.is_empty() {
            let header = ["Row", "TTFT (ms)", "TPOT (ms)", "end to end (ms)", "KV tokens"];
            let rows = self.pairs().map(|(row, verdict)| row_cells(row, verdict));
            writeln!(out, "{}\n", table(&header, rows))?;
        }
        if !breakdowns.is_empty() {
            writeln!(out, "Absolute error of the mean, in percent. A skipped row counts as 100.")?;
            writeln!(out, "Only the last part has the rows whose quality is not `ok`.")?;
            writeln!(out, "{}\n", errors_table(&breakdowns))?;
        }
        if let Some(Spread { rows, median_pct, p90_pct }) =
            score::kv_capacity(self.rows, self.verdicts)
        {
            let error = format!("median error {median_pct:.1}%, p90 {p90_pct:.1}%");
            writeln!(out, "KV capacity: {error} (rows: {rows})")?;
        }
        let simulated = self.verdicts.iter().flatten().count();
        writeln!(out, "Simulated {simulated} of {} rows.", self.rows.len())?;
        let reasons = self.verdicts.iter().filter_map(|verdict| verdict.as_ref().err());
        for (reason, rows) in tallied(reasons) {
            writeln!(out, "{rows:>6} skipped: {reason}")?;
        }
        Ok(())
    }

    /// The median and the 90th percentile of each metric's error, over all sound rows.
    pub fn headline(&self) -> String {
        let breakdowns = score::breakdowns(self.rows, self.verdicts);
        let errors = breakdowns[0].groups.iter().flat_map(|all| all.errors);
        let parts = ["TTFT", "TPOT", "E2E"].iter().zip(errors).filter_map(|(metric, spread)| {
            spread.map(|it| format!("{metric} median {:.1}, p90 {:.1}", it.median_pct, it.p90_pct))
        });
        parts.collect::<Vec<_>>().join("; ")
    }

    /// Each note, and the number of rows that have it.
    pub fn notes(&self) -> BTreeMap<String, usize> {
        tallied(self.verdicts.iter().flatten().flat_map(|prediction| &prediction.notes))
    }

    fn pairs(&self) -> impl Iterator<Item = (&Row, &Verdict)> {
        self.rows.iter().zip(self.verdicts)
    }
}

fn tallied<'a>(messages: impl Iterator<Item = &'a String>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    messages.for_each(|message| *counts.entry(printable(message)).or_default() += 1);
    counts
}

fn row_json(row: &Row, verdict: &Verdict) -> Value {
    let mut keys = json!({"id": row.labels.id});
    let prediction = match verdict {
        Ok(prediction) => prediction,
        Err(reason) => return json!({"id": row.labels.id, "skipped": reason}),
    };
    for (metric, mean) in METRICS.iter().zip(prediction.latencies) {
        keys[format!("{metric}_mean_ms")] = json!(mean);
    }
    keys["kv_capacity_tokens"] = json!(prediction.kv_capacity_tokens);
    if let Some(reported) = row.kv_tokens {
        keys["measured_kv_tokens"] = json!(reported);
    }
    for (metric, error) in METRICS.iter().zip(score::errors(row, verdict)) {
        if let Some(error) = error {
            keys[format!("{metric}_err_pct")] = json!(error);
        }
    }
    keys["notes"] = json!(prediction.notes);
    keys
}

fn group_json(Group { name, errors }: &Group) -> Value {
    let mut keys = json!({"name": name});
    METRICS.iter().zip(errors).for_each(|(metric, spread)| keys[metric] = json!(spread));
    keys
}

fn row_cells(row: &Row, verdict: &Verdict) -> Vec<String> {
    let id = printable(&row.labels.id);
    let Ok(prediction) = verdict else { return vec![id, "skipped".to_owned()] };
    let errors: Latencies = score::errors(row, verdict);
    let latencies = prediction.latencies.iter().zip(errors).map(|figures| match figures {
        (Some(ms), Some(error)) => format!("{ms:.2} ({error:+.1}%)"),
        (Some(ms), None) => format!("{ms:.2}"),
        (None, _) => NO_FIGURE.to_owned(),
    });
    let reported = row.kv_tokens.map_or(String::new(), |tokens| format!(" (reported {tokens})"));
    let capacity = format!("{}{reported}", prediction.kv_capacity_tokens);
    [id].into_iter().chain(latencies).chain([capacity]).collect()
}

fn errors_table(breakdowns: &[Breakdown]) -> comfy_table::Table {
    let mut lines = Vec::new();
    for Breakdown { by, groups } in breakdowns {
        let (heading, indent) = match *by {
            "all" => (None, ""),
            "against_blis" => (Some("Where BLIS published its error".to_owned()), "  "),
            _ => (Some(format!("By {by}")), "  "),
        };
        lines.extend(heading.map(|heading| vec![heading]));
        lines.extend(groups.iter().map(|Group { name, errors }| {
            let name = if name.is_empty() { "not stated".to_owned() } else { printable(name) };
            let figures = errors.iter().flat_map(spread_cells);
            [format!("{indent}{name}")].into_iter().chain(figures).collect()
        }));
    }
    let columns = ["TTFT", "TPOT", "E2E"].map(|metric| format!("{metric}\nrows"));
    let columns = columns.iter().flat_map(|rows| [rows, "\nmedian", "\np90"]);
    table(&[""].into_iter().chain(columns).collect::<Vec<_>>(), lines)
}

fn spread_cells(spread: &Option<Spread>) -> [String; 3] {
    match spread {
        Some(Spread { rows, median_pct, p90_pct }) => {
            [rows.to_string(), format!("{median_pct:.1}"), format!("{p90_pct:.1}")]
        }
        None => ["0", NO_FIGURE, NO_FIGURE].map(str::to_owned),
    }
}
