//! The charts of one run over time, or of several side by side, and the events of its fleet.

use fleetwarp_fleet::report::Interval;
use fleetwarp_fleet::scaling::{Change, ChangeKind};
use fleetwarp_warp::SimTime;

use super::RunCharts;
use super::gauges::Sample;
use crate::page::{Axis, Block, Chart, Mark, Series, Spacing, rounded};

/// With more faults than this, a line for each would hide the chart.
const FAULTS_MARKED: usize = 8;
const EVENTS_LISTED: usize = 500;

/// A chart's title, its upright axis and its series over seconds.
type Panel = (&'static str, Axis, Vec<Series>);

pub(super) fn blocks(runs: &[RunCharts]) -> Vec<Block> {
    let ends = runs.iter().filter_map(|run| run.intervals.iter().last());
    let (unit, unit_s) = match ends.map(|(end, _)| end.as_secs_f64()).fold(0.0, f64::max) {
        ..1_200.0 => ("simulated seconds", 1.0),
        ..14_400.0 => ("simulated minutes", 60.0),
        _ => ("simulated hours", 3_600.0),
    };
    let (panels, alone) = match runs {
        [run] => (run.panels(), Some(run)),
        _ => (side_by_side(runs), None),
    };
    let chart = |(title, y, mut series): Panel| {
        series.extend(alone.map(RunCharts::fault_marks));
        series.iter_mut().for_each(|it| it.divide_across(unit_s));
        Chart { title: title.to_owned(), x: Axis::new(unit, Spacing::Linear), y, series }
    };
    let charts = Block::Charts(panels.into_iter().map(chart).collect());
    [charts].into_iter().chain(alone.into_iter().flat_map(RunCharts::event_blocks)).collect()
}

fn side_by_side(runs: &[RunCharts]) -> Vec<Panel> {
    let each = |series: fn(&RunCharts) -> Series| runs.iter().map(series).collect::<Vec<_>>();
    let queued = each(|run| run.gauge("", |it| it.queue_depth + it.router_queue_depth));
    vec![
        ("Completed", linear("requests a second"), each(|run| run.rate("", |it| it.completions))),
        ("p99 time to first token, by arrival", milliseconds(), each(|run| run.ttft(99.0))),
        ("In flight", linear("requests"), each(RunCharts::in_flight)),
        (
            "Ready instances",
            linear("instances"),
            each(|run| run.gauge("", |it| it.ready_instances)),
        ),
        ("Queued", linear("requests"), queued),
        ("KV cache in use", linear("%"), each(|run| run.gauge("", |it| it.kv_usage_pct))),
    ]
}

impl RunCharts {
    fn panels(&self) -> Vec<Panel> {
        let traffic = vec![
            self.rate("completed", |it| it.completions),
            self.rate("arrived", |it| it.arrivals),
            self.rate("lost", |it| it.losses).unless_zero(),
            self.gauge("retried", |it| it.retries_per_s).unless_zero(),
        ];
        let instances = vec![
            self.gauge("ready", |it| it.ready_instances),
            self.gauge("failed", |it| it.failed_instances).unless_zero(),
            self.gauge("loading", |it| it.loading_instances).unless_zero(),
            self.gauge("draining", |it| it.draining_instances).unless_zero(),
        ];
        let queues = vec![
            self.gauge("in engines", |it| it.queue_depth),
            self.gauge("at routers, or backing off", |it| it.router_queue_depth).unless_zero(),
        ];
        let caches = vec![
            self.gauge("in use", |it| it.kv_usage_pct),
            self.gauge("prefix hits", |it| it.cache_hit_pct).unless_zero(),
        ];
        vec![
            ("Requests", linear("requests a second"), traffic),
            (
                "Time to first token, by arrival",
                milliseconds(),
                vec![self.ttft(99.0), self.ttft(50.0)],
            ),
            ("In flight", linear("requests"), vec![self.in_flight()]),
            ("Instances", linear("instances"), instances),
            ("Queued", linear("requests"), queues),
            ("KV cache", linear("%"), caches),
        ]
    }

    fn fault_marks(&self) -> Series {
        use ChangeKind::{Fault, RouterFault, Slowdown};
        let events = self.report.events().iter();
        let faults = events.filter(|it| matches!(it.kind, Fault | RouterFault | Slowdown));
        let times: Vec<_> = faults.map(|it| (it.time.as_secs_f64(), 0.0)).collect();
        Series::new(
            "fault",
            Mark::Moments,
            if times.len() > FAULTS_MARKED { Vec::new() } else { times },
        )
    }

    fn event_blocks(&self) -> Vec<Block> {
        let events = self.report.events();
        let row = |event: &Change| {
            let [ready, gpus] =
                [event.fleet.ready.into(), event.fleet.paid_gpus].map(|it| it.to_string());
            vec![event.to_string(), rounded(event.time.as_secs_f64()), ready, gpus]
        };
        let header = ["Event", "time (s)", "ready instances", "GPUs paid for"];
        let table = Block::table(header, events.iter().take(EVENTS_LISTED).map(row));
        let cut = (events.len() > EVENTS_LISTED).then(|| {
            Block::Text(format!("These are the first {EVENTS_LISTED} of {} events.", events.len()))
        });
        [table].into_iter().filter(|_| !events.is_empty()).chain(cut).collect()
    }

    fn gauge(&self, what: &str, figure: fn(&Sample) -> f64) -> Series {
        self.series(what, self.gauges.iter().map(|it| (it.time_s, figure(it))))
    }

    fn in_flight(&self) -> Series {
        self.series(
            "",
            self.intervals.in_flight().map(|(end, open)| (end.as_secs_f64(), open as f64)),
        )
    }

    fn over_time(&self, what: &str, figure: impl Fn(&Interval) -> f64) -> Series {
        let half_s = self.intervals.width().micros() as f64 / 2e6;
        let at_middle = |(end, it): (SimTime, _)| (end.as_secs_f64() - half_s, figure(it));
        self.series(what, self.intervals.iter().map(at_middle))
    }

    fn rate(&self, what: &str, count: fn(&Interval) -> u64) -> Series {
        let width_s = self.intervals.width().micros() as f64 / 1e6;
        self.over_time(what, |interval| count(interval) as f64 / width_s)
    }

    fn ttft(&self, percent: f64) -> Series {
        // An interval without requests reads as zero, and is left out.
        let figure = |it: &Interval| Some(it.ttft.percentile_ms(percent)).filter(|ms| *ms > 0.0);
        self.over_time(&format!("p{percent}"), |interval| figure(interval).unwrap_or(f64::NAN))
    }
}

fn linear(unit: &str) -> Axis {
    Axis::new(unit, Spacing::Linear)
}

fn milliseconds() -> Axis {
    Axis::new("ms", Spacing::Wide)
}
