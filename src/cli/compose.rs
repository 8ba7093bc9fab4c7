//! `fleetwarp compose`: several workload specs as one.

use std::path::PathBuf;

use fleetwarp_formats::Source;
use fleetwarp_formats::workload::Document;

use super::{Failure, convert};

#[derive(clap::Args)]
pub struct Args {
    /// A workload spec; repeat it for each
    #[arg(long, value_name = "FILE", required = true)]
    from: Vec<PathBuf>,
}

pub fn main(args: Args) -> Result<(), Failure> {
    let read = |path: &PathBuf| {
        let source = Source::read(path)?;
        Document::parse(&source.origin, &source.text)
    };
    let documents = args.from.iter().map(read).collect::<Result<_, _>>()?;
    convert::spec::print(&Document::compose(documents)?)
}
