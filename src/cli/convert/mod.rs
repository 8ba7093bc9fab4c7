//! `fleetwarp convert`: other tools' descriptions of traffic, as specs and traces.

pub mod spec;

use super::Failure;

#[derive(clap::Subcommand)]
pub enum Format {
    #[command(flatten)]
    Spec(spec::Format),
}

pub fn main(format: Format) -> Result<(), Failure> {
    match format {
        Format::Spec(format) => spec::main(format),
    }
}
