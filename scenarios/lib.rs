//! This folder, compiled into the binary. It is a crate so that packages hold it.

use include_dir::{Dir, include_dir};

pub static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR");
