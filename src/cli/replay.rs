//! `fleetwarp replay`.

use std::path::PathBuf;

use super::flags::{ExecutionFlags, FleetFlags, ResultFlags};
use super::{Failure, run};
use crate::run::Traffic;

#[derive(clap::Args)]
pub struct Args {
    /// The trace to replay; its format is recognised by its content
    #[arg(long, value_name = "FILE")]
    trace: PathBuf,
    #[command(flatten)]
    fleet: FleetFlags,
    #[command(flatten)]
    results: ResultFlags,
    #[command(flatten)]
    execution: ExecutionFlags,
}

pub fn main(args: Args) -> Result<(), Failure> {
    run::simulate(args.fleet, &Traffic::Trace(args.trace), &args.results, &args.execution)
}
