//! Where a run's inputs came from, under BLIS's keys.

use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use super::SCHEMA_VERSION;
use crate::formats::Scenario;

const VERSION: &str = concat!("fleetwarp ", env!("CARGO_PKG_VERSION"));

#[derive(Clone, Serialize)]
pub struct Provenance {
    catalog: Library,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    overrides: Vec<Override>,
    kernel_provenance: Pricing,
    blis_version: &'static str,
    kernel_version: &'static str,
    schemas_version: String,
}

/// A catalog or a registry.
#[derive(Clone, Serialize)]
struct Library {
    path: String,
    /// Empty for a folder that is not the top of a Git checkout.
    revision: String,
    /// Known only of what is built in.
    dirty: Option<bool>,
}

#[derive(Clone, Serialize)]
struct Override {
    setting: String,
    scenario: Value,
    run: Value,
    source: &'static str,
}

#[derive(Clone, Serialize)]
struct Pricing {
    registry: Library,
    /// The sets that the scenario names, if it names any.
    coefficients: Option<Vec<String>>,
}

impl Provenance {
    /// A folder that is `None` stands for the built-in one.
    pub fn new(scenario: &Scenario, catalog: Option<&Path>, registry: Option<&Path>) -> Provenance {
        let json = |value| serde_json::to_value(value).unwrap_or_default();
        let overrides = scenario.changes().map(|(setting, before, after)| Override {
            setting: setting.to_owned(),
            scenario: json(before),
            run: json(after),
            source: "--set",
        });
        let coefficients = scenario.coefficients.clone();
        Provenance {
            catalog: Library::at(catalog),
            overrides: overrides.collect(),
            kernel_provenance: Pricing { registry: Library::at(registry), coefficients },
            blis_version: VERSION,
            kernel_version: VERSION,
            schemas_version: SCHEMA_VERSION.to_string(),
        }
    }
}

impl Library {
    fn at(folder: Option<&Path>) -> Library {
        match folder {
            None => {
                Library { path: "built-in".into(), revision: VERSION.into(), dirty: Some(false) }
            }
            Some(folder) => Library {
                path: folder.display().to_string(),
                revision: checked_out(&folder.join(".git")).unwrap_or_default(),
                dirty: None,
            },
        }
    }
}

/// The commit at a repository's `HEAD`. Running `git` would obey that repository's configuration.
fn checked_out(repository: &Path) -> Option<String> {
    let read = |file: &str| std::fs::read_to_string(repository.join(file)).ok();
    let head = read("HEAD")?;
    let commit = match head.trim().strip_prefix("ref: ") {
        None => head,
        Some(branch) => read(branch).or_else(|| {
            let packed = read("packed-refs")?;
            packed.lines().find_map(|line| Some(line.strip_suffix(branch)?.to_owned()))
        })?,
    };
    let commit = commit.trim();
    (commit.len() >= 40 && commit.bytes().all(|it| it.is_ascii_hexdigit()))
        .then(|| commit.to_owned())
}

#[cfg(test)]
mod tests {
    use super::Library;
    use crate::base::testing::folder_with;

    #[test]
    fn a_folders_revision_is_its_loose_packed_or_detached_head() {
        let commit = "0123456789".repeat(4);
        let packed =
            format!("# pack-refs\n{} refs/heads/old\n{commit} refs/heads/x\n", "f".repeat(40));
        let on_x = (".git/HEAD", "ref: refs/heads/x\n");
        let revision =
            |files: &[(&str, &str)]| Library::at(Some(folder_with(files).path())).revision;
        assert_eq!(revision(&[on_x, (".git/refs/heads/x", &commit)]), commit);
        assert_eq!(revision(&[on_x, (".git/packed-refs", &packed)]), commit);
        assert_eq!(revision(&[(".git/HEAD", &commit)]), commit);
        assert_eq!(revision(&[on_x, (".git/refs/heads/x", "not a commit")]), "");
    }
}
