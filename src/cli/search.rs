//! `fleetwarp search`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fleetwarp_base::InputError;
use fleetwarp_formats::Source;
use fleetwarp_formats::page::printable;
use fleetwarp_formats::scenario::Sources;
use fleetwarp_plan::search::{Exported, Search};
use fleetwarp_plan::study::Study;
use fleetwarp_plan::trial::{Judge, Target};

use super::answer::{self, ReportFile};
use super::console::Console;
use super::output::{self, OutputFile};
use super::study::{self, SearchFile, SeedFlags, StudyFlags, WindowFlags};
use super::{Failure, warn};

#[derive(clap::Args)]
pub struct Args {
    /// A `kind: Search` file; the paths in it start from its folder
    #[arg(value_name = "FILE.yaml")]
    study: PathBuf,
    /// A target, in place of the file's; may be repeated
    #[arg(long, value_name = "TARGET")]
    slo: Vec<Target>,
    /// Write a scenario for each configuration of the Pareto front into this folder
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Stop no run early, and give every configuration that passes all the seeds
    #[arg(long)]
    exhaustive: bool,
    #[command(flatten)]
    window: WindowFlags,
    #[command(flatten)]
    seeds: SeedFlags,
    #[command(flatten)]
    pub(super) flags: StudyFlags,
}

pub fn main(args: Args) -> Result<(), Failure> {
    let report = ReportFile::check(args.flags.report.as_deref())?;
    let space = SearchFile::read(&Source::read(&args.study)?)?;
    space.study.check_flags()?;
    let targets = if args.slo.is_empty() { stated_targets(&space)? } else { args.slo };
    let folder =
        args.output.as_deref().map(|it| output::make_folder("--output", it)).transpose()?;
    let report_path = args.flags.report.as_deref();
    let reserved = folder.as_deref().map(|it| reserve_files(it, report_path)).transpose()?;
    space.study.keep_inputs(0..space.study.grid.points())?;
    drop(reserved);

    let console = Console::new("configurations", space.study.grid.points());
    let (seeds, slo_window, gives_up) = (args.seeds.seeds, args.window.length(), !args.exhaustive);
    let judge = Judge { targets: &targets, seeds, slo_window, gives_up, listener: &console };
    let grid = &space.study.grid;
    let scenario = |point| {
        let bad = |problem| space.study.error("", problem, "correct that setting");
        Sources { may_grow: true, ..space.study.sources(point).map_err(bad)? }.load()
    };
    let search = Search::run(grid, &scenario, space.rules, judge)?;
    console.finish();

    let exported = folder
        .as_deref()
        .map(|it| study::export(&space.study, &search, it))
        .transpose()?
        .unwrap_or_default();
    let page = search.page(&exported);
    answer::print(args.flags.answer.format, &page, &search.to_json(&exported))?;
    folder.map_or(Ok(()), |folder| save(&exported, &folder))?;
    if let Some(report) = report {
        let run = search.highlight().map(|it| judge.chart(&it.judgement)).transpose()?;
        report.write(page, run.as_slice())?;
    }
    if search.front().is_empty() {
        Err("no configuration meets the targets".into())
    } else {
        Ok(())
    }
}

fn stated_targets(space: &SearchFile) -> Result<Vec<Target>, InputError> {
    if space.slo.is_empty() {
        return Err(space.study.error("slo", "has no target", "list one, or pass --slo"));
    }
    let parse = |(index, text): (usize, &String)| {
        text.parse().map_err(|error| space.study.error(&format!("slo[{index}]"), text, error))
    };
    space.slo.iter().enumerate().map(parse).collect()
}

/// The front's length is not known yet, so any name that it may use counts.
fn reserve_files(folder: &Path, report: Option<&Path>) -> Result<Vec<OutputFile>, Failure> {
    let present = folder.read_dir().into_iter().flatten().flatten().map(|it| it.file_name());
    let names = present.chain(report.and_then(Path::file_name).map(ToOwned::to_owned));
    let names = names.filter_map(|name| name.into_string().ok());
    let names = names.filter(|name| study::may_be_named(name)).chain([study::file_name(1)]);
    output::check_in("--output", folder, BTreeSet::from_iter(names))
}

fn save(exported: &[Exported], folder: &Path) -> Result<(), Failure> {
    let files = exported.iter().flat_map(|it| &it.files);
    output::write_together(
        "--output",
        files.map(|it| (folder.join(&it.origin), it.text.as_str())),
    )?;
    let earlier = (exported.len() + 1..).map(|rank| folder.join(study::file_name(rank)));
    for path in earlier.take_while(|path| path.exists()) {
        let path = printable(&path.display().to_string());
        warn(format_args!("{path}: is left from an earlier search, and is not on this front"));
    }
    Ok(())
}
