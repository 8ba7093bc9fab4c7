//! `fleetwarp sweep`.

use std::path::{Path, PathBuf, absolute};

use clap::value_parser;
use fleetwarp_fleet::report::SCHEMA_VERSION;
use fleetwarp_formats::Source;
use fleetwarp_formats::page::{Page, printable};
use fleetwarp_plan::study::Grid;
use fleetwarp_plan::sweep::{Journals, RowFormat, Sweep, SweepPart};
use fleetwarp_plan::trial::Listener;
use serde_json::json;

use super::answer::{self, ReportFile};
use super::console::Console;
use super::output::{self, OutputFile};
use super::slurm::{self, Jobs};
use super::study::{Format, StudyFlags, read_sweep, version_1};
use super::{Failure, tell};

/// Builds of one version can differ in their results, so the hash of the source is part of it.
const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("FLEETWARP_SOURCE"));
/// The rows have all of them.
const FAILURES_SHOWN: usize = 5;
/// The one variable that changes a result, which a script must therefore carry.
const CATALOG: &str = "BLIS_CATALOG";

#[derive(clap::Args)]
pub struct Args {
    /// A `kind: Sweep` file; the paths in it start from its folder
    #[arg(value_name = "FILE.yaml")]
    study: PathBuf,
    /// Where the rows go, as .csv or .jsonl; finished runs are kept in FILE.parts/
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// Simulate only part I of N, counting from 0, for a later --merge
    #[arg(long, value_name = "I/N", group = "mode", conflicts_with = "report")]
    shard: Option<SweepPart>,
    /// Simulate nothing: write the rows of the runs that the shards have finished
    #[arg(long, group = "mode")]
    merge: bool,
    /// Submit the sweep to Slurm as an array of N tasks, then a merge
    #[arg(long, value_name = "N", group = "mode", value_parser = value_parser!(u32).range(1..))]
    slurm: Option<u32>,
    /// An option for sbatch, such as --sbatch=--partition=cpu; may be repeated
    #[arg(long, value_name = "OPTION", requires = "slurm", allow_hyphen_values = true)]
    sbatch: Vec<String>,
    /// Write the batch scripts without submitting them
    #[arg(long, requires = "slurm")]
    dry_run: bool,
    #[command(flatten)]
    pub(super) flags: StudyFlags,
}

pub fn main(mut args: Args) -> Result<(), Failure> {
    let report = ReportFile::check(args.flags.report.as_deref())?;
    let mut study = read_sweep(&Source::read(&args.study)?)?;
    study.check_flags()?;
    let format = RowFormat::of(&args.output)?;
    (args.study, args.output) = (absolute(&args.study)?, absolute(&args.output)?);
    study.folder = args.study.parent().map(Path::to_owned).unwrap_or_default();
    let rows_file = OutputFile::at("--output", &args.output)?;
    let folder = Journals::folder_for(&args.output);
    args.flags.report = args.flags.report.map(absolute).transpose()?;
    if let Some(tasks) = args.slurm {
        study.keep_inputs(0..study.grid.points())?;
        return submit(&args, &study.grid, tasks, &folder);
    }

    let mut sweep = Sweep::open(&study, &folder, BUILD)?;
    if args.merge {
        sweep.fall_back_on_version_1(|known| version_1::of_each_run(&study, known))?;
    }
    let shard = args.shard.unwrap_or(SweepPart::WHOLE);
    let pending = if args.merge { Vec::new() } else { sweep.pending(shard) };
    study.keep_inputs(pending.iter().copied())?;
    let console = Console::new("runs", pending.len());
    sweep.warnings().for_each(|warning| console.warn(&warning));
    let simulated = if args.merge { 0 } else { sweep.simulate(shard, &console)? };
    console.finish();
    if args.shard.is_none() {
        let (rows, journals) = (sweep.rows()?, &sweep.journals);
        if let Some(copy) = journals.keep_rows_of_other_build(&args.output)? {
            let copy = printable(&copy.display().to_string());
            tell(format_args!("The rows that another build wrote are kept in {copy}."));
        }
        rows_file.write(|out| rows.write(format, out))?;
        journals.claim_rows(sweep.build());
        report.map_or(Ok(()), |report| report.write(rows.page(), &[]))?;
    }
    let written = if args.shard.is_some() { &folder } else { &args.output };
    sum_up(&sweep, shard, simulated, written, args.flags.answer.format)
}

fn sum_up(
    sweep: &Sweep,
    shard: SweepPart,
    simulated: usize,
    written: &Path,
    format: Format,
) -> Result<(), Failure> {
    let (runs, failed) = (sweep.runs(shard).count(), sweep.failures(shard).count());
    let (reused, written) = (runs - simulated, written.display().to_string());
    let summary = json!({
        "schema_version": SCHEMA_VERSION,
        "runs": runs,
        "simulated": simulated,
        "reused": reused,
        "failed": failed,
        "output": written,
    });
    let answer = format!("{runs} runs are in {written}: {simulated} simulated, {reused} reused.");
    answer::print(format, &Page { answer, ..Page::default() }, &summary)?;
    for (run, error) in sweep.failures(shard).take(FAILURES_SHOWN) {
        tell(format_args!("run {run}: {}", printable(error)));
    }
    match failed {
        0 => Ok(()),
        _ => Err(format!("{failed} of {runs} runs failed; each one's `error` says why").into()),
    }
}

fn submit(args: &Args, grid: &Grid, tasks: u32, folder: &Path) -> Result<(), Failure> {
    let program = text(&std::env::current_exe()?)?;
    let (study, output) = (text(&args.study)?, text(&args.output)?);
    let report = args.flags.report.as_deref().map(text).transpose()?;
    let catalog = std::env::var_os(CATALOG).and_then(|folder| absolute(folder).ok());
    let catalog = catalog.map(|folder| ["env".into(), format!("{CATALOG}={}", folder.display())]);
    let sweep = [program, "sweep".into(), study, "--output".into(), output.clone()];
    let jobs = Jobs {
        sweep: catalog.into_iter().flatten().chain(sweep).collect(),
        merge_arguments: Vec::from_iter(report.map(|path| format!("--report={path}"))),
        tasks: grid.points().min(tasks as usize),
        threads: args.flags.answer.threads.unwrap_or(1),
        options: &args.sbatch,
        folder,
    };
    let scripts = jobs.scripts()?;
    output::make_folder("--output", folder)?;
    let texts = scripts.iter().map(|script| (script.path.clone(), script.text.as_str()));
    output::write_together("--slurm", texts)?;
    let submitted = if args.dry_run { None } else { Some(slurm::submit(&scripts)?) };
    let summary = json!({
        "schema_version": SCHEMA_VERSION,
        "runs": grid.points(),
        "tasks": jobs.tasks,
        "array_script": scripts[0].path,
        "merge_script": scripts[1].path,
        "array_job": submitted.as_ref().map(|ids| &ids.array),
        "merge_job": submitted.as_ref().map(|ids| &ids.merge),
        "output": output,
    });
    let (runs, tasks) = (grid.points(), jobs.tasks);
    let answer = match submitted {
        None => format!(
            "The batch scripts are in {output}.parts: submit array.sbatch, and then merge.sbatch."
        ),
        Some(ids) => format!(
            "Job {} simulates {runs} runs in {tasks} tasks, and job {} then writes {output}.",
            ids.array, ids.merge
        ),
    };
    answer::print(args.flags.answer.format, &Page { answer, ..Page::default() }, &summary)
}

fn text(path: &Path) -> Result<String, Failure> {
    let failure = || format!("{}: a batch script needs a path in UTF-8; rename it", path.display());
    Ok(path.to_str().ok_or_else(failure)?.to_owned())
}
