//! Gives the library its name for the loader, and keeps it from being unloaded under its blocks.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libkeel_malloc.so,-z,nodelete");
    }
}
