//! Rebuilds the crate when a file changes, which `include_dir!` cannot ask for itself.

fn main() {
    println!("cargo::rerun-if-changed=.");
}
