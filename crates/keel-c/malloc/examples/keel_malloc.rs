//! The library once more, for the tests to preload. `cargo test` builds a package's examples, but not a
//! library that only C can link.

#[path = "../src/lib.rs"]
mod library;

#[cfg(all(
    target_os = "linux",
    target_env = "gnu",
    any(target_arch = "x86_64", target_arch = "aarch64"),
    not(any(miri, loom))
))]
use library::{lookup, thread};
