//! Where a run's inputs came from, under BLIS's keys.

use std::path::Path;

use fleetwarp_fleet::report::{Library, Provenance, SCHEMA_VERSION};
use serde_json::{Value, json};

use crate::scenario::{ScenarioFile, Sources};

const VERSION: &str = concat!("fleetwarp ", env!("CARGO_PKG_VERSION"));

pub fn provenance(sources: &Sources, file: &ScenarioFile) -> Provenance {
    let json = |value| serde_json::to_value(value).unwrap_or_default();
    let changes = file.edited.iter().map(|it| (it.place.as_str(), &it.before, &it.after));
    Provenance {
        catalog: library(&sources.folder, sources.catalog.as_deref()),
        registry: library(&sources.folder, sources.registry.as_deref()),
        coefficients: file.coefficients.clone(),
        overrides: changes
            .map(|(key, before, after)| (key.into(), json(before), json(after)))
            .collect(),
    }
}

pub(super) fn keys(
    Provenance { catalog, registry, coefficients, overrides }: &Provenance,
) -> Value {
    let entry = |(setting, before, after): &(String, Value, Value)| json!({"setting": setting, "scenario": before, "run": after, "source": "--set"});
    let mut keys = json!({"catalog": catalog});
    if !overrides.is_empty() {
        keys["overrides"] = overrides.iter().map(entry).collect();
    }
    keys["kernel_provenance"] = json!({"registry": registry, "coefficients": coefficients});
    keys["blis_version"] = VERSION.into();
    keys["kernel_version"] = VERSION.into();
    keys["schemas_version"] = SCHEMA_VERSION.to_string().into();
    keys
}

fn library(base: &Path, folder: Option<&Path>) -> Library {
    match folder {
        None => Library { path: "built-in".into(), revision: VERSION.into(), dirty: Some(false) },
        Some(folder) => Library {
            path: folder.display().to_string(),
            revision: checked_out(&base.join(folder).join(".git")).unwrap_or_default(),
            dirty: None,
        },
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
    use super::library;
    use fleetwarp_base::testing::folder_with;

    #[test]
    fn a_folders_revision_is_its_loose_packed_or_detached_head() {
        let commit = "0123456789".repeat(4);
        let packed =
            format!("# pack-refs\n{} refs/heads/old\n{commit} refs/heads/x\n", "f".repeat(40));
        let on_x = (".git/HEAD", "ref: refs/heads/x\n");
        let revision =
            |files: &[(&str, &str)]| library("".as_ref(), Some(folder_with(files).path())).revision;
        assert_eq!(revision(&[on_x, (".git/refs/heads/x", &commit)]), commit);
        assert_eq!(revision(&[on_x, (".git/packed-refs", &packed)]), commit);
        assert_eq!(revision(&[(".git/HEAD", &commit)]), commit);
        assert_eq!(revision(&[on_x, (".git/refs/heads/x", "not a commit")]), "");
    }
}
