//! `fleetwarp sweep`.

use std::path::{Path, PathBuf, absolute};

use clap::value_parser;
use serde_json::json;

use super::answer::ReportFile;
use super::console::Console;
use super::output::{self, OutputFile};
use super::study::{self, Format, StudyFlags};
use super::{Failure, tell};
use crate::plan::sweep::slurm::Jobs;
use crate::plan::sweep::{Journals, RowFormat, Shard, Sweep};
use crate::plan::trial::Listener;
use crate::report::{SCHEMA_VERSION, printable, write_pretty};
use crate::spec::study::{Grid, read_sweep};
use crate::spec::{InputError, Source};

/// The rows have all of them.
const FAILURES_SHOWN: usize = 5;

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
    shard: Option<Shard>,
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
    flags: StudyFlags,
}

pub fn main(mut args: Args) -> Result<(), Failure> {
    let report = ReportFile::check(args.flags.report.as_deref())?;
    let grid = read_sweep(&Source::read(&args.study)?)?;
    study::check_flags(&grid)?;
    let format = RowFormat::of(&args.output)?;
    (args.study, args.output) = (absolute(&args.study)?, absolute(&args.output)?);
    let rows_file = OutputFile::check("--output", Some(&args.output))?;
    let folder = Journals::folder_for(&args.output);
    if let Some(tasks) = args.slurm {
        return submit(&args, &grid, tasks, &folder);
    }
    study::enter_folder_of(&args.study)?;
    keep_inputs(&grid, &args.output)?;
    args.flags.answer.start_threads()?;

    let mut sweep = Sweep::open(&grid, &study::parse_setup, &folder)?;
    let shard = args.shard.unwrap_or(Shard::WHOLE);
    let simulated = if args.merge { 0 } else { sweep.pending(shard).len() };
    let console = Console::new("runs", simulated);
    sweep.warnings().iter().for_each(|warning| console.warn(warning));
    if !args.merge {
        sweep.simulate(shard, &console)?;
    }
    console.finish();
    if let Some(file) = rows_file.filter(|_| args.shard.is_none()) {
        let rows = sweep.rows()?;
        file.write(|out| rows.write(format, out))?;
        report.map_or(Ok(()), |report| report.write(rows.page(), &[]))?;
    }
    let written = if args.shard.is_some() { &folder } else { &args.output };
    sum_up(&sweep, shard, simulated, written, args.flags.answer.format)
}

/// Rows are written even if every run fails, so the runs' own checks would not save an input.
fn keep_inputs(grid: &Grid, output: &Path) -> Result<(), InputError> {
    let Ok(output) = output.canonicalize() else { return Ok(()) };
    let is_output = |value: &String| Path::new(value).canonicalize().is_ok_and(|it| it == output);
    let input = grid.all_settings().find(|setting| setting.values.iter().flatten().any(is_output));
    input.map_or(Ok(()), |setting| {
        let problem = "is the file that --output would replace";
        Err(InputError::new(&grid.origin, &setting.place, problem, "choose another --output"))
    })
}

fn sum_up(
    sweep: &Sweep,
    shard: Shard,
    simulated: usize,
    written: &Path,
    format: Format,
) -> Result<(), Failure> {
    let (runs, failed) = (sweep.runs(shard).count(), sweep.failures(shard).count());
    let (reused, written) = (runs - simulated, written.display().to_string());
    output::print(|out| match format {
        Format::Table => {
            let written = printable(&written);
            writeln!(out, "{runs} runs are in {written}: {simulated} simulated, {reused} reused.")
        }
        Format::Json => {
            let summary = json!({
                "schema_version": SCHEMA_VERSION,
                "runs": runs,
                "simulated": simulated,
                "reused": reused,
                "failed": failed,
                "output": written,
            });
            write_pretty(&summary, out)
        }
    })?;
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
    let report = args.flags.report.as_deref().map(|path| text(&absolute(path)?)).transpose()?;
    let jobs = Jobs {
        sweep: vec![program, "sweep".into(), study, "--output".into(), output.clone()],
        merge_arguments: Vec::from_iter(report.map(|path| format!("--report={path}"))),
        tasks: grid.points().min(tasks as usize),
        threads: args.flags.answer.threads.unwrap_or(1),
        folder,
    };
    let scripts = jobs.write_scripts()?;
    let submitted = if args.dry_run { None } else { Some(scripts.submit(&args.sbatch)?) };
    let summary = json!({
        "schema_version": SCHEMA_VERSION,
        "runs": grid.points(),
        "tasks": jobs.tasks,
        "array_script": scripts.array,
        "merge_script": scripts.merge,
        "array_job": submitted.as_ref().map(|ids| &ids.array),
        "merge_job": submitted.as_ref().map(|ids| &ids.merge),
        "output": output,
    });
    let (runs, tasks, output) = (grid.points(), jobs.tasks, printable(&output));
    output::print(|out| match (args.flags.answer.format, &submitted) {
        (Format::Json, _) => write_pretty(&summary, out),
        (Format::Table, None) => writeln!(out, "The batch scripts are in {output}.parts."),
        (Format::Table, Some(ids)) => writeln!(
            out,
            "Job {} simulates {runs} runs in {tasks} tasks, and job {} then writes {output}.",
            ids.array, ids.merge
        ),
    })
}

fn text(path: &Path) -> Result<String, Failure> {
    let failure = || format!("{}: a batch script needs a path in UTF-8; rename it", path.display());
    Ok(path.to_str().ok_or_else(failure)?.to_owned())
}
