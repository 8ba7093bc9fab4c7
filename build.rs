//! Rebuilds the crate when an embedded file changes, which `include_dir!` cannot ask for itself.

fn main() {
    // Set only by the model check in `tests/loom`.
    println!("cargo::rustc-check-cfg=cfg(loom)");
    println!("cargo::rerun-if-changed=scenarios");
}
