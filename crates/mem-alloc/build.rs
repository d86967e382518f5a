//! Tells the crate what it cannot see for itself: which sanitizer it is built with, and which other
//! copies of it lay out their state as it does. It also names the builds that have the page layer.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=src");
    name_sanitizers();
    name_page_layer();
    name_build()
}

/// Sets `cfg(asan)` and `cfg(tsan)`. `cfg(sanitize)` would do, but stable Rust rejects it.
fn name_sanitizers() {
    let sanitizers = env::var("CARGO_CFG_SANITIZE").unwrap_or_default();
    for (sanitizer, cfg) in [("address", "asan"), ("thread", "tsan")] {
        println!("cargo::rustc-check-cfg=cfg({cfg})");
        if sanitizers.split(',').any(|name| name == sanitizer) {
            println!("cargo::rustc-cfg={cfg}");
        }
    }
}

/// Sets `cfg(page_layer)` where there are std and virtual memory. A loom model has no state that is
/// one for the process, so it has no layer either. With glibc, it also sets `cfg(has_malloc)`: the heap
/// can stand in for C's `malloc`.
fn name_page_layer() {
    let is_set = |name: &str| env::var_os(format!("CARGO_{name}")).is_some();
    let has = |name: &str, value: &str| {
        env::var(format!("CARGO_CFG_{name}")).is_ok_and(|all| all.split(',').any(|it| it == value))
    };
    let is_unix =
        is_set("CFG_UNIX") && !has("TARGET_FAMILY", "wasm") && !has("TARGET_OS", "espidf");
    println!("cargo::rustc-check-cfg=cfg(page_layer, has_malloc)");
    if is_set("FEATURE_STD") && !is_set("CFG_LOOM") && (is_unix || is_set("CFG_WINDOWS")) {
        println!("cargo::rustc-cfg=page_layer");
        if has("TARGET_OS", "linux") && has("TARGET_ENV", "gnu") && !is_set("CFG_MIRI") {
            println!("cargo::rustc-cfg=has_malloc");
        }
    }
}

/// Sets `KEEL_BUILD` to a hash of the source and the compiler, which decide every layout. The
/// version number would not do, since two commits can have the same one.
fn name_build() -> io::Result<()> {
    let compiler = env::var_os("RUSTC").expect("cargo names the compiler");
    let mut hasher = DefaultHasher::new();
    Command::new(compiler).arg("--version").output()?.stdout.hash(&mut hasher);
    hash_files(Path::new("src"), &mut hasher)?;
    println!("cargo::rustc-env=KEEL_BUILD={}", hasher.finish());
    Ok(())
}

fn hash_files(folder: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    for path in paths {
        if path.is_dir() {
            hash_files(&path, hasher)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            fs::read(path)?.hash(hasher);
        }
    }
    Ok(())
}
