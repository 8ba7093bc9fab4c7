//! `fleetwarp run`, and the steps that `replay` and `verify` share with it.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::HumanCount;
use serde::Serialize;

use super::answer::ReportFile;
use super::flags::{ExecutionFlags, FleetFlags, ResultFlags, TrafficFlags};
use super::output::{self, OutputFile};
use super::request_outputs::RequestOutputs;
use super::{Failure, decision_log, tell};
use crate::report::page::Portrait;
use crate::report::{self, Intervals, SCHEMA_VERSION};
use crate::run::{Run, Traffic, Visitor};
use crate::warp::{Executor, Stats};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub(super) fleet: FleetFlags,
    #[command(flatten)]
    pub(super) traffic: TrafficFlags,
    #[command(flatten)]
    results: ResultFlags,
    #[command(flatten)]
    execution: ExecutionFlags,
}

pub fn main(args: Args) -> Result<(), Failure> {
    simulate(args.fleet, &Traffic::Synthetic(args.traffic.into()), &args.results, &args.execution)
}

pub fn simulate(
    fleet: FleetFlags,
    traffic: &Traffic,
    results: &ResultFlags,
    execution: &ExecutionFlags,
) -> Result<(), Failure> {
    let metrics_file = OutputFile::check("--metrics-path", results.metrics_path.as_deref())?;
    let stats_file = OutputFile::check("--run-stats", execution.run_stats.as_deref())?;
    let outputs = RequestOutputs::check(&results.requests)?;
    let decisions_file = results.decisions.check()?;
    let report_file = ReportFile::check(results.report.as_deref())?;
    let run = assemble(fleet, traffic)?;

    let start = Instant::now();
    let executor = run.executor(&execution.execution())?;
    let mut intervals = Intervals::new(run.horizon());
    let (mut outcome, logged) = {
        let mut visitor = intervals.visitor();
        let visitor = report_file.is_some().then_some::<Visitor>(&mut visitor);
        decision_log::execute(&run, &executor, results.detail(), decisions_file, visitor)?
    };
    let stats = RunStats::new(&executor, &outcome.stats, start.elapsed());

    outcome.results.router_warnings().iter().for_each(|it| tell(format_args!("warning: {it}")));
    if outcome.results.is_all_warmup() {
        tell(format_args!(
            "warning: every request arrived during --warmup, so nothing is measured"
        ));
    }
    // Each output is attempted, so that one full disk does not lose the others.
    let judged = outputs.judge(outcome.rows.as_ref(), &mut outcome.results);
    let printed = output::print(|out| results.layout().write(&outcome.results, out));
    let listed = outputs.write(&run, outcome.rows.as_ref(), outcome.arrivals);
    let saved = metrics_file.zip(outcome.rows).map_or(Ok(()), |(file, rows)| {
        file.write(|out| report::write_metrics_file(&outcome.results, rows, run.clients(), out))
    });
    let drawn = report_file.map_or(Ok(()), |file| {
        file.write_run(Portrait::new(outcome.results, intervals, &run.warnings))
    });
    let counted = stats.save(stats_file);
    if std::io::stderr().is_terminal() {
        tell(format_args!("\nSimulated {stats}."));
    }
    printed.and(judged).and(listed).and(saved).and(logged).and(drawn).and(counted)
}

pub fn assemble(fleet: FleetFlags, traffic: &Traffic) -> Result<Run, Failure> {
    let run = Run::assemble(&fleet.into(), traffic)?;
    run.warnings.iter().for_each(|warning| tell(format_args!("warning: {warning}")));
    Ok(run)
}

/// The `--run-stats` file.
#[derive(Serialize)]
pub struct RunStats {
    schema_version: u32,
    executor: &'static str,
    threads: usize,
    wall_s: f64,
    events_committed: u64,
    events_rolled_back: u64,
    anti_messages: u64,
    gvt_rounds: u64,
    peak_history_bytes: u64,
    worker_events: Vec<u64>,
}

impl RunStats {
    pub fn new(executor: &Executor, stats: &Stats, wall: Duration) -> RunStats {
        RunStats {
            schema_version: SCHEMA_VERSION,
            executor: if let Executor::TimeWarp(_) = executor { "time-warp" } else { "sequential" },
            threads: stats.worker_events.len(),
            wall_s: wall.as_secs_f64(),
            events_committed: stats.worker_events.iter().sum(),
            events_rolled_back: stats.events_rolled_back,
            anti_messages: stats.anti_messages,
            gvt_rounds: stats.gvt_rounds,
            peak_history_bytes: stats.peak_history_bytes,
            worker_events: stats.worker_events.clone(),
        }
    }

    pub fn save(&self, file: Option<OutputFile>) -> Result<(), Failure> {
        file.map_or(Ok(()), |file| file.write(|out| report::write_pretty(self, out)))
    }
}

impl std::fmt::Display for RunStats {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (events, threads) = (HumanCount(self.events_committed), self.threads);
        write!(out, "{events} events in {:.2} s ({}", self.wall_s, self.executor)?;
        if threads > 1 {
            write!(
                out,
                ", {threads} threads, {} rolled back",
                HumanCount(self.events_rolled_back)
            )?;
        }
        write!(out, ")")
    }
}
