//! `fleetwarp replay`.

use super::flags::{ExecutionFlags, FleetFlags, RecordedTrafficFlags, ResultFlags};
use super::{Failure, run};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub(super) traffic: RecordedTrafficFlags,
    #[command(flatten)]
    pub(super) fleet: FleetFlags,
    #[command(flatten)]
    results: ResultFlags,
    #[command(flatten)]
    execution: ExecutionFlags,
}

pub fn main(args: Args) -> Result<(), Failure> {
    run::simulate(args.fleet, args.traffic.traffic()?, &args.results, &args.execution)
}
