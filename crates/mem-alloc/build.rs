//! Sets `cfg(asan)` under AddressSanitizer and `cfg(tsan)` under ThreadSanitizer. `cfg(sanitize)`
//! would do, but stable Rust rejects it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let sanitizers = std::env::var("CARGO_CFG_SANITIZE").unwrap_or_default();
    for (sanitizer, cfg) in [("address", "asan"), ("thread", "tsan")] {
        println!("cargo::rustc-check-cfg=cfg({cfg})");
        if sanitizers.split(',').any(|name| name == sanitizer) {
            println!("cargo::rustc-cfg={cfg}");
        }
    }
}
