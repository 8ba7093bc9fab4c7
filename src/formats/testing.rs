//! What the tests of readers and of pricing share.

use std::path::Path;

use super::{Scenario, ScenarioRequest};
use crate::base::InputError;

pub const FLEET: &str = "llama-70b-4096-h100";
pub const SINGLE: &str = "llama-8b-single-h100";

/// Loads a scenario under `--set` flags, in which `@` stands for `pools.0.engine.`.
pub fn load(scenario: &str, settings: &[&str]) -> Result<Scenario, InputError> {
    let overrides: Vec<String> =
        settings.iter().map(|s| s.replace('@', "pools.0.engine.")).collect();
    Scenario::load(&ScenarioRequest { scenario, overrides: &overrides, ..Default::default() })
}

/// The text of a file under `scenarios/`.
pub fn built_in(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios").join(path))
        .unwrap()
}
