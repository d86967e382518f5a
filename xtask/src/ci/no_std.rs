//! Every library that has a `std` feature must do without std when it is off.

use anyhow::{Result, ensure};
use serde_json::json;
use xshell::cmd;

use super::outcome::NotRun;
use super::toolchain::Toolchain;
use super::{Ci, Outcome, Step};
use crate::workspace::Package;

const BARE_METAL: [&str; 3] =
    ["thumbv7em-none-eabihf", "x86_64-unknown-none", "aarch64-unknown-none"];

/// std has a panic handler too, so this does not compile if any crate below it links std.
const PROBE: &str = "#![no_std]
#[panic_handler]
fn fails_to_compile_if_std_is_linked(_: &core::panic::PanicInfo<'_>) -> ! { loop {} }
";

pub(super) fn check(ci: &Ci) -> Result<Outcome> {
    let crates: Vec<_> = ci.workspace.libraries().filter(|p| p.has_feature("std")).collect();
    ensure!(!crates.is_empty(), NotRun("no crate has a `std` feature".to_owned()));
    let toolchain = Toolchain::current(&ci.sh)?;
    let note = if let Some(target) = BARE_METAL.into_iter().find(|it| toolchain.has_std_for(it)) {
        let packages = crates.iter().flat_map(|package| ["-p", &package.name]);
        cmd!(ci.sh, "cargo build --no-default-features --target {target} {packages...}").run()?;
        format!("built for {target}")
    } else {
        check_on_host(ci, &crates)?;
        format!("checked on the host; for bare metal, `rustup target add {}`", BARE_METAL[0])
    };
    Ok(Outcome::Passed(Some(note)))
}

fn check_on_host(ci: &Ci, crates: &[&Package]) -> Result<()> {
    let mut manifest = String::from(
        "[workspace]\n[package]\nname = \"no-std-probe\"\nedition = \"2024\"\n[dependencies]\n",
    );
    let mut source = PROBE.to_owned();
    for Package { name, dir, .. } in crates {
        // A JSON string is a valid TOML string, backslashes included.
        let path = json!(ci.workspace.root.join(dir).to_string_lossy());
        manifest += &format!("{name} = {{ path = {path}, default-features = false }}\n");
        source += &format!("extern crate {};\n", name.replace('-', "_"));
    }
    let (sh, probe) = (&ci.sh, ci.target_dir(Step::NoStd));
    let manifest_path = probe.join("Cargo.toml");
    sh.write_file(&manifest_path, manifest)?;
    sh.write_file(probe.join("src/lib.rs"), source)?;
    // Keeps the probe on the workspace's versions.
    sh.copy_file("Cargo.lock", probe.join("Cargo.lock"))?;
    Ok(cmd!(sh, "cargo check --manifest-path {manifest_path}").run()?)
}
