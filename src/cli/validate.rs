//! `fleetwarp validate`.

use std::path::PathBuf;

use clap::{ValueEnum, value_parser};
use indicatif::ProgressBar;

use super::flags::{LibraryFlags, MAX_THREADS};
use super::{Failure, output, tell};
use crate::plan::validate::{Experiments, Report};
use crate::spec::serving_table::ServingTable;
use crate::spec::{Catalog, Registry};

#[derive(clap::Args)]
pub struct Args {
    /// A table of serving runs; its measured columns are optional
    #[arg(value_name = "FILE.csv")]
    table: PathBuf,
    /// A folder with NAME/config.json for each model, NAME being its id after the slash
    #[arg(long, value_name = "DIR")]
    hf_configs: PathBuf,
    #[command(flatten)]
    library: LibraryFlags,
    /// `table` sums up the errors; `json` also has every row
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    /// Add each row's figures to the table
    #[arg(long)]
    per_row: bool,
    /// Rows to simulate at once; never changes a result [default: the cores available]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=MAX_THREADS))]
    threads: Option<u64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
}

pub fn main(args: Args) -> Result<(), Failure> {
    let catalog = Catalog::open(args.library.catalog().as_deref())?;
    let registry = Registry::open(args.library.registry.as_deref())?;
    let table = ServingTable::read(&args.table)?;
    table.warnings.iter().for_each(|warning| tell(format_args!("warning: {warning}")));
    let experiments = Experiments::prepare(&table.rows, &args.hf_configs)?;

    let pool = rayon::ThreadPoolBuilder::new().num_threads(args.threads.unwrap_or(0) as usize);
    let pool = pool.build().map_err(|error| format!("{error}; ask for fewer --threads"))?;
    let bar = ProgressBar::new(experiments.runs() as u64);
    let verdicts = pool.install(|| experiments.predict(&catalog, &registry, &|| bar.inc(1)));
    bar.finish_and_clear();

    let report = Report { rows: &table.rows, verdicts: &verdicts };
    for (note, rows) in report.notes() {
        tell(format_args!("warning: {note} (rows: {rows})"));
    }
    output::print(|out| match args.format {
        Format::Table => report.write_table(args.per_row, out),
        Format::Json => report.write_json(out),
    })
}
