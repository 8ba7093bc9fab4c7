//! A finished sweep as a page.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fleetwarp_fleet::report::{Latency, Metric};
use fleetwarp_formats::page::{
    Axis, Block, Chart, Mark, Page, Section, Series, Spacing, counted, rounded,
};
use serde_json::Value;

use super::Rows;
use super::journal::Entry;
use crate::study::label_text;

/// What is shown of each run.
const FIGURES: [Metric; 9] = [
    Latency::Ttft.mean(),
    HEADLINE,
    Latency::Itl.mean(),
    Latency::EndToEnd.percentile(99.0),
    Metric::RequestThroughput,
    Metric::TokenThroughput,
    Metric::Lost,
    Metric::Cost,
    Metric::CostPerMillionOutputTokens,
];
const HEADLINE: Metric = Latency::Ttft.percentile(99.0);
/// The rows' own file has the rest.
const ROWS_SHOWN: usize = 2_000;
const LINES_DRAWN: usize = 7;
/// Runs that differ only on this axis are averaged in the charts.
const SEED_AXIS: &str = "seed";

/// A row, cut down to what the page shows.
struct Point {
    labels: Vec<Value>,
    figures: Result<[f64; FIGURES.len()], String>,
}

impl Rows<'_> {
    pub fn page(&self) -> Page {
        let point = |(run, entry): (usize, &&Entry)| Point {
            labels: self.grid.labels(run).values().cloned().collect(),
            figures: match entry {
                Entry::Results(stored) => Ok(stored.figures(FIGURES)),
                Entry::Error(error) => Err(error.clone()),
            },
        };
        let points: Vec<Point> = self.entries.iter().enumerate().map(point).collect();
        let failed = points.iter().filter(|point| point.figures.is_err()).count();
        let p99s = points.iter().filter_map(|point| point.get(HEADLINE));
        let runs = counted(p99s.clone().count() as u64, "run");
        let answer = match (p99s.clone().reduce(f64::min), p99s.reduce(f64::max)) {
            (Some(low), Some(high)) => format!(
                "Over {runs}, the p99 time to first token goes from {} ms to {} ms.",
                rounded(low),
                rounded(high)
            ),
            _ if failed == points.len() => "Every run failed.".to_owned(),
            _ => "No run served a request.".to_owned(),
        };
        let shared = self.grid.shared.iter().cloned();
        let failures = (failed > 0).then(|| format!("{} failed.", counted(failed as u64, "run")));
        let loses = |point: &&Point| point.get(Metric::Lost) > Some(0.0);
        let losing = Some(points.iter().filter(loses).count() as u64).filter(|runs| *runs > 0);
        let losses = losing.map(|runs| {
            format!("{} lost requests, which the latencies may leave out.", counted(runs, "run"))
        });
        Page {
            title: format!("Sweeping {}", self.grid.origin),
            answer,
            cautions: failures.into_iter().chain(losses).collect(),
            summary: self.charts(&points),
            sections: vec![Section { heading: "Runs", blocks: self.table(&points) }],
            assumptions: vec![("Every run", shared.collect::<Vec<_>>().join(" "))],
        }
    }

    /// Each figure against the numeric axis with the most values, with a line for each setting of
    /// the other axes. Without such an axis, it is against the run's number.
    fn charts(&self, points: &[Point]) -> Vec<Block> {
        let axes = self.grid.axes.iter().enumerate().filter(|(_, axis)| axis.name != SEED_AXIS);
        let numeric = axes.clone().filter(|(_, it)| it.labels.iter().all(|it| it.is_number()));
        let across = numeric.max_by_key(|(_, axis)| axis.labels.len());
        let mut lines: Vec<(String, Vec<_>)> = Vec::new();
        let mut places = BTreeMap::new();
        for (run, point) in points.iter().enumerate() {
            let others = axes.clone().filter(|(at, _)| across.is_some_and(|(x, _)| x != *at));
            let name =
                others.map(|(at, it)| format!("{} = {}", it.name, label_text(&point.labels[at])));
            let name = name.collect::<Vec<_>>().join(", ");
            let place = *places.entry(name.clone()).or_insert(lines.len());
            if place == lines.len() {
                lines.push((if name.is_empty() { "runs".to_owned() } else { name }, Vec::new()));
            }
            let x = across.and_then(|(at, _)| point.labels[at].as_f64()).unwrap_or(run as f64);
            lines[place].1.extend(point.figures.as_ref().ok().map(|figures| (x, figures)));
        }
        // A line of failed runs is in no chart, and one that lacks some figures is not in all.
        let figures_in = |line: &[(f64, &[f64; FIGURES.len()])]| {
            (0..FIGURES.len()).filter(|&at| line.iter().any(|it| it.1[at].is_finite())).count()
        };
        lines.retain(|(_, line)| figures_in(line) > 0);
        if lines.len() > LINES_DRAWN {
            lines.sort_by_key(|(_, line)| Reverse(figures_in(line)));
        }
        lines.iter_mut().for_each(|(_, line)| line.sort_by(|a, b| a.0.total_cmp(&b.0)));
        let mark = if across.is_some() { Mark::DottedLine } else { Mark::Dots };
        let chart = |(figure, metric): (usize, &Metric)| Chart {
            title: metric.label(),
            x: Axis::new(across.map_or("run", |(_, axis)| &axis.name), Spacing::Wide),
            y: Axis::new(metric.unit(), Spacing::Wide),
            series: Vec::from_iter(lines.iter().take(LINES_DRAWN).map(|(name, line)| {
                Series::new(
                    name,
                    mark,
                    line.chunk_by(|a, b| a.0 == b.0).map(|same| mean(same, figure)),
                )
            })),
        };
        let cut = (lines.len() > LINES_DRAWN).then(|| {
            Block::Text(format!("The charts show {LINES_DRAWN} of {} lines.", lines.len()))
        });
        [Block::Charts(FIGURES.iter().enumerate().map(chart).collect())]
            .into_iter()
            .chain(cut)
            .collect()
    }

    fn table(&self, points: &[Point]) -> Vec<Block> {
        let has_errors = points.iter().take(ROWS_SHOWN).any(|point| point.figures.is_err());
        let row = |(run, point): (usize, &Point)| {
            let mut row = vec![run.to_string()];
            row.extend(point.labels.iter().map(label_text));
            match &point.figures {
                Ok(figures) => row.extend(figures.map(rounded)),
                Err(_) => row.extend(FIGURES.map(|_| rounded(f64::NAN))),
            }
            row.extend(has_errors.then(|| point.figures.clone().err().unwrap_or_default()));
            row
        };
        let mut header = vec!["Run".to_owned()];
        header.extend(self.grid.headings());
        header.extend(FIGURES.map(Metric::heading));
        header.extend(has_errors.then(|| "Error".to_owned()));
        let rows = points.iter().enumerate().take(ROWS_SHOWN).map(row);
        let cut = (points.len() > ROWS_SHOWN)
            .then(|| Block::Text(format!("These are the first {ROWS_SHOWN} runs.")));
        [Block::table(header, rows)].into_iter().chain(cut).collect()
    }
}

impl Point {
    fn get(&self, metric: Metric) -> Option<f64> {
        let at = FIGURES.iter().position(|it| *it == metric)?;
        Some(self.figures.as_ref().ok()?[at]).filter(|it| it.is_finite())
    }
}

/// The place of some runs, and the mean of one figure over those that have it.
fn mean(runs: &[(f64, &[f64; FIGURES.len()])], figure: usize) -> (f64, f64) {
    let measured = runs.iter().map(|(_, figures)| figures[figure]).filter(|it| it.is_finite());
    (runs[0].0, measured.clone().sum::<f64>() / measured.count() as f64)
}
