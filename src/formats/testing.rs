//! What the tests of readers share.

use fleetwarp_base::InputError;

use super::scenario::{Edit, Library, ScenarioFile, Sources};

pub const FLEET: &str = "llama-70b-4096-h100";
pub const SINGLE: &str = "llama-8b-single-h100";

/// Loads a scenario under edits, in which `@` stands for `pools.0.engine.`.
pub fn load(scenario: &str, edits: &[&str]) -> Result<ScenarioFile, InputError> {
    load_from(&Library::open(None, None)?, scenario, edits)
}

pub fn load_from(
    library: &Library,
    scenario: &str,
    edits: &[&str],
) -> Result<ScenarioFile, InputError> {
    ScenarioFile::load(&sources(scenario, edits)?, library)
}

pub fn sources(scenario: &str, edits: &[&str]) -> Result<Sources, InputError> {
    let edit = |text: &&str| {
        let text = text.replace('@', "pools.0.engine.");
        Edit::parse(format!("--set {text}"), &text)
    };
    let edits = edits.iter().map(edit).collect::<Result<_, _>>()?;
    Ok(Sources { scenario: scenario.to_owned(), edits, ..Sources::default() })
}

/// The text of a file under `scenarios/`.
pub fn built_in(path: &str) -> String {
    std::fs::read_to_string(fleetwarp_base::testing::repository().join("scenarios").join(path))
        .unwrap()
}
