//! Tests that cross the layers.

pub mod fleet;
mod pricing;
mod trace;
mod validate;
mod workload;

/// The text of a file under `scenarios/`.
fn built_in(path: &str) -> String {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios");
    std::fs::read_to_string(folder.join(path)).unwrap()
}
