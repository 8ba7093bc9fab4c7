//! Turns on `cfg(loom)` for this crate alone, where `RUSTFLAGS` would rebuild every dependency.

fn main() {
    println!("cargo::rustc-cfg=loom");
    println!("cargo::rerun-if-changed=build.rs");
}
