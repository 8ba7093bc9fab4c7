//! `fleetwarp fit`.

use std::path::{Path, PathBuf};

use fleetwarp_base::InputError;
use fleetwarp_formats::op_timings::OpTimings;
use fleetwarp_formats::serving_table::ServingTable;
use fleetwarp_plan::fit::{Fit, ServingRows};
use indicatif::ProgressBar;

use super::flags::LibraryFlags;
use super::study::AnswerFlags;
use super::{Failure, answer, output, warn};

#[derive(clap::Args)]
pub struct Args {
    /// A table of serving runs, or a folder that holds serving.csv, ops/ or both
    #[arg(value_name = "FILE.csv|DIR")]
    measurements: PathBuf,
    /// The folder to write the registry into
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// For serving runs: a folder with NAME/config.json for each model
    #[arg(long, value_name = "DIR")]
    hf_configs: Option<PathBuf>,
    /// Start from no earlier fit, as for the built-in registry
    #[arg(long)]
    from_scratch: bool,
    #[command(flatten)]
    library: LibraryFlags,
    #[command(flatten)]
    pub(super) answer: AnswerFlags,
}

pub fn main(args: Args) -> Result<(), Failure> {
    let library = args.library.open()?;
    let (timings, table) = read(&args.measurements)?;
    let warnings = timings.warnings.iter().chain(table.iter().flat_map(|table| &table.warnings));
    warnings.for_each(warn);
    let runs = match (&table, &args.hf_configs) {
        (Some(table), Some(hf_configs)) => Some(ServingRows { rows: &table.rows, hf_configs }),
        (Some(_), None) => {
            return Err("serving runs need --hf-configs; name the models' folder".into());
        }
        (None, _) => None,
    };
    let subfolder = args.out.join("coefficients");
    std::fs::create_dir_all(&subfolder).map_err(|error| {
        let problem = format!("cannot be created: {error}");
        InputError::new(
            "--out",
            subfolder.display(),
            problem,
            "name a folder that you can write to",
        )
    })?;
    let names = library.registry.sets()?.into_iter().map(|(name, _)| format!("{name}.yaml"));
    output::check_in("--out", &subfolder, names)?;

    let from_scratch = args.from_scratch;
    let origin = &args.measurements.display().to_string();
    let fit = Fit { origin, library: &library, timings: &timings, runs, from_scratch };
    let bar = ProgressBar::new(fit.passes() as u64);
    let fitted = fit.run(&|| bar.inc(1));
    bar.finish_and_clear();
    let fitted = fitted?;

    fitted.warnings.iter().for_each(warn);
    let sets = fitted.sets.iter();
    let files = sets.map(|(name, set)| (subfolder.join(format!("{name}.yaml")), set.as_str()));
    output::write_together("--out", files)?;
    answer::print(args.answer.format, &fitted.page(), &fitted.to_json())
}

fn read(path: &Path) -> Result<(OpTimings, Option<ServingTable>), InputError> {
    if !path.is_dir() {
        return Ok((OpTimings::default(), Some(ServingTable::read(path)?)));
    }
    let (ops, serving) = (path.join("ops"), path.join("serving.csv"));
    let table = serving.exists().then(|| ServingTable::read(&serving)).transpose()?;
    Ok((OpTimings::read(&ops)?, table))
}
