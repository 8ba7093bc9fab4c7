//! What a run's outcome is filed under, so that it is never taken for that of another run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::formats::inputs::{self, Content, Inputs};
use crate::plan::trial::Parser;

/// Builds of one version can differ in their results, so the hash of the source is part of it.
pub const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("FLEETWARP_SOURCE"));

/// A hash of what a run is told.
pub type SettingsHash = u128;

pub fn settings_hash(arguments: &[String], parser: Parser) -> SettingsHash {
    // The environment may name a catalog where no argument does.
    let catalog = parser(arguments).ok().and_then(|setup| setup.options.catalog);
    xxhash_rust::xxh3::xxh3_128(format!("{:?}", (arguments, catalog)).as_bytes())
}

/// The files as they are at present. Each is read once, however many runs ask for it.
#[derive(Default)]
pub struct PresentFiles(BTreeMap<PathBuf, Content>);

impl PresentFiles {
    pub fn hold(&mut self, inputs: &Inputs) -> bool {
        inputs.iter().all(|(path, content)| {
            self.0.entry(path.clone()).or_insert_with(|| inputs::content_of(path)) == content
        })
    }
}
