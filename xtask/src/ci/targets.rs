//! Clippy on the libraries for other systems, whose code the host's compiler never looks at.
//! Nothing is linked, so a target needs only its standard library.

use anyhow::{Result, bail};

use super::outcome::NotRun;
use super::soundness::DEBUG_CHECKS;
use super::toolchain::building_std;
use super::{Ci, Outcome, lints};

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Target {
    pub(super) step: &'static str,
    triple: &'static str,
}

/// Each is a step of its own, so that one whose std is missing shows as not run.
pub(super) const TARGETS: &[Target] = &[
    Target { step: "lint-msvc", triple: "x86_64-pc-windows-msvc" },
    Target { step: "lint-mingw", triple: "x86_64-pc-windows-gnu" },
    Target { step: "lint-macos", triple: "aarch64-apple-darwin" },
    Target { step: "lint-aarch64", triple: "aarch64-unknown-linux-gnu" },
    Target { step: "lint-i686", triple: "i686-unknown-linux-gnu" },
    Target { step: "lint-android", triple: "aarch64-linux-android" },
    Target { step: "lint-freebsd", triple: "x86_64-unknown-freebsd" },
    Target { step: "lint-illumos", triple: "x86_64-unknown-illumos" },
    Target { step: "lint-wasi", triple: "wasm32-wasip1" },
    Target { step: "lint-wasm", triple: "wasm32-unknown-unknown" },
    Target { step: "lint-thumb", triple: "thumbv7em-none-eabihf" },
];

impl Target {
    /// Building std takes several times as long as the lints do, so it is done only on request.
    pub(super) fn lint(&self, ci: &Ci, may_build_std: bool) -> Result<Outcome> {
        let Self { step, triple } = self;
        let toolchains = Vec::from_iter(lints::toolchains(ci));
        let installed = toolchains.iter().find(|toolchain| toolchain.has_std_for(triple));
        let with_source = toolchains.iter().find(|toolchain| toolchain.has_std_source());
        let Some(toolchain) = installed.or(with_source.filter(|_| may_build_std)) else {
            // If no toolchain can lint at all, that is the reason to give.
            lints::toolchain(ci)?;
            let add = format!("no std; add it with `rustup target add {triple}`");
            let or_build = format!(", or build it with `cargo xtask ci {step}`");
            bail!(NotRun(if with_source.is_some() { add + &or_build } else { add }));
        };

        let is_bare_metal = triple.contains("-none");
        let crates = ci.workspace.libraries().filter(|it| !is_bare_metal || it.has_feature("std"));
        let for_c: &[&str] = match triple {
            _ if triple.contains("-windows") => &[crate::c::PACKAGE],
            _ if *triple == "aarch64-unknown-linux-gnu" => {
                &[crate::c::PACKAGE, crate::c::MALLOC_PACKAGE]
            }
            _ => &[],
        };
        let mut clippy = (toolchain.tool("cargo"))
            .args(["clippy", "--target", triple, DEBUG_CHECKS])
            .args(crates.flat_map(|package| ["-p", &package.name]))
            .args(for_c.iter().flat_map(|package| ["-p", package]))
            .args(is_bare_metal.then_some("--no-default-features"))
            .env("CARGO_TARGET_DIR", ci.workspace.target_dir.join("lint"));
        if installed.is_none() {
            clippy = building_std(clippy, triple);
        }
        // Where thread locals are not native, this lint asks for `const` even if it is there.
        clippy.args(lints::DENY).arg("-Aclippy::missing_const_for_thread_local").run()?;
        Ok(lints::passed_on(toolchain))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_docs_and_the_workflow_name_every_target() {
        let docs = include_str!("../../../docs/platforms.md");
        let workflow = include_str!("../../../.github/workflows/ci.yml");
        for name in TARGETS.iter().flat_map(|target| [target.step, target.triple]) {
            assert!(docs.contains(name) && workflow.contains(name), "{name}");
        }
    }
}
