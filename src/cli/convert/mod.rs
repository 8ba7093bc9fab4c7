//! `fleetwarp convert`: other tools' descriptions of traffic, as specs and traces.

mod sessions;
pub mod spec;

use super::Failure;

#[derive(clap::Subcommand)]
pub enum Format {
    #[command(flatten)]
    Spec(spec::Format),
    #[command(flatten)]
    Sessions(sessions::Format),
}

pub fn main(format: Format) -> Result<(), Failure> {
    match format {
        Format::Spec(format) => spec::main(format),
        Format::Sessions(format) => sessions::main(format),
    }
}
