//! Tests that cross the layers.

pub mod fleet;
mod trace;
mod workload;
mod pricing;
mod validate;

/// The text of a file under `scenarios/`.
fn built_in(path: &str) -> String {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios");
    std::fs::read_to_string(folder.join(path)).unwrap()
}
