//! Keel for C and C++: its header, its installation, and the benchmark of its `pmr` resources.

pub(crate) mod bench;
pub(crate) mod header;
pub(crate) mod install;

/// The package of `libkeel`, and its folder.
pub(crate) const PACKAGE: &str = "keel-c";
pub(crate) const FOLDER: &str = "crates/keel-c";

pub(crate) const MALLOC_PACKAGE: &str = "keel-malloc";
