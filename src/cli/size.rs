//! `fleetwarp size`.

use clap::value_parser;
use fleetwarp_formats::scenario::{ScenarioFile, Sources};
use fleetwarp_plan::size::{Goal, MOST_INSTANCES, Question, Sizing};
use fleetwarp_plan::trial::{Cores, Judge, Target};

use super::Failure;
use super::answer::{self, ReportFile};
use super::console::Console;
use super::study::{SeedFlags, SetupFlags, StudyFlags, WindowFlags, run_flags};

#[derive(clap::Args)]
pub struct Args {
    /// A target, such as 'ttft_p99<500ms' or 'critical:attainment>99%'; may be repeated
    #[arg(long, value_name = "TARGET", required = true)]
    slo: Vec<Target>,
    /// Find the highest rate, or the most users, that the given fleet sustains
    #[arg(long)]
    max_rate: bool,
    /// Size only this pool, counting from 0, and keep the others as they are
    #[arg(long, value_name = "I", conflicts_with = "max_rate")]
    pool: Option<usize>,
    /// Require the targets to hold while one rack of each pool fails and stays down
    #[arg(long)]
    rack_down: bool,
    /// The most instances to try in a pool
    #[arg(long, value_name = "N", conflicts_with = "max_rate", default_value_t = MOST_INSTANCES,
          value_parser = value_parser!(u32).range(1..=1 << 16))]
    max_instances: u32,
    #[command(flatten)]
    window: WindowFlags,
    #[command(flatten)]
    seeds: SeedFlags,
    #[command(flatten)]
    pub(super) flags: StudyFlags,
    #[command(flatten)]
    setup: SetupFlags,
}

pub fn main(args: Args) -> Result<(), Failure> {
    let report = ReportFile::check(args.flags.report.as_deref())?;
    let sources = Sources { may_grow: true, ..args.setup.sources()? };
    let library = sources.library()?;
    let file = ScenarioFile::load(&sources, &library)?;
    let scenario = sources.merge(file.clone(), &library)?;
    let fewest = Goal::FewestInstances { most: args.max_instances, only: args.pool };
    let goal = if args.max_rate { Goal::HighestRate } else { fewest };

    let console = Console::counting_runs();
    let (seeds, slo_window) = (args.seeds.seeds, args.window.length());
    let judge =
        Judge { targets: &args.slo, seeds, slo_window, gives_up: false, listener: &console };
    let question = Question { goal, rack_down: args.rack_down };
    let mut sizing = Sizing::find(question, &scenario, judge, Cores::all())?;
    sizing.diagnose(&scenario, judge, &|name| sources.routing_under(name, file.clone()))?;
    console.finish();

    let page = sizing.page(&run_flags);
    answer::print(args.flags.answer.format, &page, &sizing.to_json(&run_flags))?;
    if let Some(report) = report {
        report.write(page, &[judge.chart(sizing.outcome().1)?])?;
    }
    if sizing.has_answer() { Ok(()) } else { Err("the question has no answer".into()) }
}
