//! The charts of one run, or of several side by side.

use super::gauges::Gauges;
use super::{
    Axis, Block, Chart, Fact, Mark, Page, Section, Series, Spacing, dollars, rounded, timeline,
};
use crate::base::InputError;
use crate::fleet::report::intervals::{Interval, Intervals};
use crate::fleet::report::latency::{Fine, Latencies};
use crate::fleet::report::table::{LATENCY_HEADER, latency_rows, summary_lines};
use crate::fleet::report::{Deployment, PoolFacts, Rental, Results, Timeline};
use crate::formats::table::temporary_file_error;
use crate::warp::{SimDuration, SimTime};

/// With fewer requests than this in an interval, a timeline shows mostly noise.
const REQUESTS_IN_AN_INTERVAL: u64 = 200;
/// A chart is 400 units wide, so more instances than this would only make the file larger.
const INSTANCES_DRAWN: usize = 400;

/// A run, with what it takes to draw it.
pub struct Portrait {
    /// Tells it from the others in a chart. It is empty for a run that is drawn alone.
    pub name: String,
    pub(super) results: Results,
    pub(super) intervals: Intervals,
    pub(super) gauges: Gauges,
    warnings: Vec<String>,
}

impl Portrait {
    /// The interval to ask of the timeline of a run that ends by `horizon`. It may end far sooner,
    /// so the interval is over a second only where that would make millions of rows.
    pub fn timeline_interval(horizon: SimTime) -> SimDuration {
        const SECOND_US: u64 = 1_000_000;
        SimDuration::from_micros(match horizon.micros() {
            _ if horizon == SimTime::NEVER => SECOND_US,
            micros => (micros / 1_000).clamp(SECOND_US / 10, SECOND_US).max(micros / 1_000_000),
        })
    }

    pub fn new(
        results: Results,
        mut intervals: Intervals,
        timeline: &Timeline,
        warnings: &[String],
    ) -> Result<Portrait, InputError> {
        let requests = results.totals.fleet.ttft.count();
        intervals.coarsen_to((requests / REQUESTS_IN_AN_INTERVAL).clamp(32, 128) as usize);
        let gauges =
            Gauges::of(timeline).map_err(|error| temporary_file_error("--report", error))?;
        Ok(Portrait {
            name: String::new(),
            results,
            intervals,
            gauges,
            warnings: warnings.to_vec(),
        })
    }

    /// The report of a run.
    pub fn page(&self) -> Page {
        let (results, cluster) = (&self.results, self.results.cluster_metrics());
        let header = LATENCY_HEADER.map(String::from).into();
        let mut summary = vec![
            Block::Facts(summary_lines(results)),
            Block::Table { header, rows: latency_rows(results) },
        ];
        summary
            .extend(results.class_table().into_iter().chain(results.pool_table()).map(Block::from));
        Page {
            title: format!("A run of {}", results.deployment.scenario),
            answer: format!(
                "{} on {} served {} requests a second, with a p99 time to first token of {} ms.",
                results.ready_instances().of("instance"),
                results.paid_gpus(0..results.deployment.pools.len()).of("GPU"),
                rounded(cluster.responses_per_sec),
                rounded(cluster.latencies.ttft_p99_ms),
            ),
            cautions: self.cautions(),
            summary,
            sections: Portrait::sections(std::slice::from_ref(self)),
            assumptions: Vec::new(),
        }
    }

    pub fn sections(runs: &[Portrait]) -> Vec<Section> {
        let section = |heading, charts| Section { heading, blocks: vec![Block::Charts(charts)] };
        vec![
            section("Latency distributions", distributions(runs)),
            Section { heading: "Timeline", blocks: timeline::blocks(runs) },
            section("Load across instances", load(runs)),
        ]
    }

    pub fn assumptions(&self) -> Vec<Fact> {
        let deployment = &self.results.deployment;
        let Deployment { scenario, model, .. } = deployment;
        let routers = deployment.routers_in_words();
        let Rental { mean_gpus, most_gpus, usd_per_hour } = self.results.rental();
        let mean = if mean_gpus < most_gpus as f64 { " on average" } else { "" };
        let price = usd_per_hour.map(|it| format!(", at {} an hour{mean}", dollars(it)));
        let fleet = format!(
            "{scenario}: {model} as {} on {}, behind {routers}{}",
            self.results.ready_instances().of("instance"),
            self.results.machines(),
            price.unwrap_or_default(),
        );
        let simulated = (
            "Simulated",
            if self.name.is_empty() { fleet } else { format!("{} is {fleet}", self.name) },
        );
        let warnings = self.warnings.iter().map(|warning| ("Warning", warning.clone()));
        [simulated].into_iter().chain(warnings).collect()
    }

    fn cautions(&self) -> Vec<String> {
        let sum =
            |count: fn(&Interval) -> u64| self.intervals.iter().map(|(_, it)| count(it)).sum();
        let (lost, sent): (u64, u64) = (sum(|it| it.losses), sum(|it| it.arrivals));
        let losses = (lost > 0).then(|| {
            let share = rounded(100.0 * lost as f64 / sent as f64);
            format!("{share}% of the requests were lost, and the latencies may leave them out.")
        });
        let backlog = self.intervals.waits_keep_growing().then(|| {
            "The backlog keeps growing, so the latencies depend on the run's length.".to_owned()
        });
        backlog.into_iter().chain(losses).collect()
    }

    /// The figures of each pool, or of the whole fleet if it has one pool or stands beside others.
    fn by_pool(&self, figures: Vec<f64>) -> Vec<(String, Vec<f64>)> {
        let Deployment { pools, topology, .. } = &self.results.deployment;
        let are_apart = pools.len() > 1 && self.name.is_empty();
        let named = |pool: &PoolFacts| {
            let name = match pool.name == pool.hardware {
                true => pool.name.clone(),
                false => format!("{}, on {}", pool.name, pool.hardware),
            };
            (if are_apart { name } else { String::new() }, Vec::new())
        };
        let mut parts: Vec<_> = pools.iter().map(named).collect();
        for instance in self.results.started_instances() {
            let part = if are_apart { topology.seat(instance as u32).pool as usize } else { 0 };
            parts[part].1.push(figures[instance]);
        }
        parts.retain(|(_, figures)| !figures.is_empty());
        parts
    }

    pub(super) fn series(
        &self,
        what: &str,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Series {
        Series::new(if self.name.is_empty() { what } else { &self.name }, Mark::Line, points)
    }
}

fn distributions(runs: &[Portrait]) -> Vec<Chart> {
    let chart = |title: &str, latencies: fn(&Results) -> &Latencies<Fine>| {
        let curve = |run: &Portrait| {
            // From 10 to 99.9, evenly spaced on the axis.
            let percents = (0..=60).map(|step| 100.0 - 90.0 * 900f64.powf(-f64::from(step) / 60.0));
            run.series("", percents.map(|it| (it, latencies(&run.results).percentile_ms(it))))
        };
        Chart {
            title: title.to_owned(),
            x: Axis::new("percentile", Spacing::Tail),
            y: Axis::new("ms", Spacing::Wide),
            series: runs.iter().map(curve).collect(),
        }
    };
    vec![
        chart("Time to first token", |results| &results.totals.fleet.ttft),
        chart("Between tokens", |results| &results.totals.fleet.itl),
        chart("End to end", |results| &results.totals.fleet.end_to_end),
    ]
}

fn load(runs: &[Portrait]) -> Vec<Chart> {
    let chart = |title: &str, unit, figures: fn(&Results) -> Vec<f64>| {
        let ranked = |run: &Portrait, (pool, mut figures): (String, Vec<f64>)| {
            figures.sort_by(|a, b| b.total_cmp(a));
            let (last, drawn) = (figures.len() - 1, figures.len().min(INSTANCES_DRAWN));
            let ranks = (0..drawn).map(|step| step * last / (drawn - 1).max(1));
            let mut series = run.series(&pool, ranks.map(|it| (it as f64 + 1.0, figures[it])));
            series.mark = if drawn <= 32 { Mark::DottedLine } else { Mark::Line };
            series
        };
        Chart {
            title: title.to_owned(),
            x: Axis::new("instances, highest first", Spacing::Linear),
            y: Axis::new(unit, Spacing::Linear),
            series: Vec::from_iter(runs.iter().flat_map(|run| {
                run.by_pool(figures(&run.results)).into_iter().map(move |pool| ranked(run, pool))
            })),
        }
    };
    vec![
        chart("Requests served", "requests", |results| {
            let counts = results.totals.counts.iter().enumerate();
            counts
                .map(|(instance, it)| (it.completed() + results.prefills(instance)) as f64)
                .collect()
        }),
        chart("Mean queue", "requests", |results| {
            results.summaries.iter().map(|it| it.mean_queue_length).collect()
        }),
        chart("Prefix cache hits", "% of prompt tokens", |results| {
            results.totals.counts.iter().map(|it| 100.0 * it.cache_hit_rate()).collect()
        }),
    ]
}
