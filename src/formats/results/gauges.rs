//! A run's timeline, cut down to what a chart can show.

use std::io;

use fleetwarp_fleet::report::{Timeline, TimelineRow};

const MOST_SAMPLES: usize = 160;

/// Some neighbouring rows. Instances are at their worst among them, and the rest are means, which
/// are not numbers where no row has the figure.
pub(super) struct Sample {
    pub time_s: f64,
    pub queue_depth: f64,
    pub router_queue_depth: f64,
    pub kv_usage_pct: f64,
    pub cache_hit_pct: f64,
    pub retries_per_s: f64,
    pub ready_instances: f64,
    pub loading_instances: f64,
    pub draining_instances: f64,
    pub failed_instances: f64,
}

/// The gauges of a run, at even steps of time.
pub(super) fn samples(timeline: &Timeline) -> io::Result<Vec<Sample>> {
    let count = timeline.rows().try_fold(0usize, |count, row| row.map(|_| count + 1))?;
    let (mut rows, mut samples) = (timeline.rows(), Vec::<Sample>::new());
    loop {
        let neighbours = rows.by_ref().take(count.div_ceil(MOST_SAMPLES));
        let neighbours = neighbours.collect::<io::Result<Vec<_>>>()?;
        let Some(last) = neighbours.last() else { return Ok(samples) };
        let start_s = samples.last().map_or(0.0, |it| it.time_s);
        samples.push(Sample::of(&neighbours, start_s, last.time_s));
    }
}

impl Sample {
    fn of(rows: &[TimelineRow], start_s: f64, time_s: f64) -> Sample {
        let mean = |figure: fn(&TimelineRow) -> Option<f64>| {
            let figures = rows.iter().filter_map(figure);
            figures.clone().sum::<f64>() / figures.count() as f64
        };
        let most =
            |count: fn(&TimelineRow) -> u32| rows.iter().map(count).max().unwrap_or(0).into();
        Sample {
            time_s,
            queue_depth: mean(|row| Some(row.queue_depth as f64)),
            router_queue_depth: mean(|row| Some(row.router_queue_depth as f64)),
            kv_usage_pct: 100.0 * mean(|row| row.kv_usage),
            cache_hit_pct: 100.0 * mean(|row| row.cache_hit_rate),
            retries_per_s: rows.iter().map(|row| row.retries).sum::<u64>() as f64
                / (time_s - start_s),
            ready_instances: rows.iter().map(|row| row.ready_instances).min().unwrap_or(0).into(),
            loading_instances: most(|row| row.loading_instances),
            draining_instances: most(|row| row.draining_instances),
            failed_instances: most(|row| row.failed_instances),
        }
    }
}
