//! The platforms whose programs can run on a Linux host: what links them, and what runs them.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::json;
use xshell::cmd;

use super::target::Target;
use super::{Host, limits, suite};
use crate::ci::outcome::NotRun;
use crate::ci::toolchain::works;

/// What a test puts before its own path to start itself again.
const RUNNER: &str = "KEEL_TEST_RUNNER";

/// Each tool comes with the Debian package that has it.
fn require(host: &Host, tools: &[(&str, &str)]) -> Result<()> {
    let missing = tools.iter().filter(|(tool, _)| !works(cmd!(host.sh, "{tool} --version")));
    let (tools, packages): (Vec<_>, Vec<_>) = missing.copied().unzip();
    let install = format!("apt install {}", packages.join(" "));
    ensure!(tools.is_empty(), NotRun::missing(&tools.join(" or "), &install));
    Ok(())
}

fn support_file(host: &Host, name: &str) -> PathBuf {
    host.workspace.root.join("xtask/platforms").join(name)
}

pub(super) fn windows(host: &Host) -> Result<String> {
    const GCC: &str = "x86_64-w64-mingw32-gcc";
    require(host, &[(GCC, "gcc-mingw-w64-x86-64"), ("wine", "wine wine64")])?;
    let (sh, mut target) = (&host.sh, Target::find(host, "x86_64-pc-windows-gnu")?);
    let support = target.support_dir()?;
    let source = support_file(host, "process_prng.c");
    cmd!(sh, "{GCC} -shared {source} -ladvapi32 -o {support}/bcryptprimitives.dll").run()?;
    target.config("linker", json!(GCC));
    target.config("runner", json!("wine"));
    // The path is searched last, so a wine that has the library uses its own.
    target.env("WINEPATH", &support);
    target.env("WINEPREFIX", support.join("wine"));
    target.env("WINEDEBUG", "-all");
    // No prompt to download .NET or a browser, no menu entries, and no debugger after a crash.
    target.env("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=");
    suite::run(&target, limits::WINE)
}

pub(super) fn aarch64(host: &Host, page_size: Option<usize>) -> Result<String> {
    const GCC: &str = "aarch64-linux-gnu-gcc";
    const QEMU: &str = "qemu-aarch64";
    require(host, &[(GCC, "gcc-aarch64-linux-gnu"), (QEMU, "qemu-user")])?;
    let (sh, mut target) = (&host.sh, Target::find(host, "aarch64-unknown-linux-gnu")?);
    let root = libc_root(host, GCC)?;
    if let Some(size) = page_size.map(|size| size.to_string()) {
        let probe = build_probe(host, &target, GCC, &[])?;
        let seen = cmd!(sh, "{QEMU} -L {root} -p {size} {probe}").ignore_status().read()?;
        let reason = "this qemu's `-p` does not set the page size; that of qemu 7.2 does";
        ensure!(seen == size, NotRun(reason.to_owned()));
        target.env("QEMU_PAGESIZE", size);
        // See `QEMU_LARGE_PAGES`.
        target.env("RUST_BACKTRACE", "0");
    }
    target.config("linker", json!(GCC));
    under_qemu(target, QEMU, &root, page_size.map_or(&[], |_| limits::QEMU_LARGE_PAGES))
}

pub(super) fn i686(host: &Host) -> Result<String> {
    const GCC: &str = "i686-linux-gnu-gcc";
    const QEMU: &str = "qemu-i386";
    require(host, &[(GCC, "gcc-i686-linux-gnu")])?;
    let mut target = Target::find(host, "i686-unknown-linux-gnu")?;
    target.config("linker", json!(GCC));
    // A host may have the 32-bit C library without the unwinder, which Rust programs need too.
    let probe = build_probe(host, &target, GCC, &["-Wl,--no-as-needed", "-lgcc_s"])?;
    if works(host.sh.cmd(&probe)) {
        return suite::run(&target, &[]);
    }
    require(host, &[(QEMU, "qemu-user")])?;
    under_qemu(target, QEMU, &libc_root(host, GCC)?, &[])
}

/// A program for the target that prints its page size.
fn build_probe(host: &Host, target: &Target<'_>, gcc: &str, flags: &[&str]) -> Result<PathBuf> {
    let (source, probe) = (support_file(host, "page_size.c"), target.support_dir()?.join("page"));
    cmd!(host.sh, "{gcc} {source} {flags...} -o {probe}").run()?;
    Ok(probe)
}

/// The folder whose `lib` has a cross compiler's C library.
fn libc_root(host: &Host, gcc: &str) -> Result<PathBuf> {
    let libc = PathBuf::from(cmd!(host.sh, "{gcc} -print-file-name=libc.so.6").read()?);
    let root = libc.canonicalize().ok().and_then(|libc| Some(libc.ancestors().nth(2)?.to_owned()));
    Ok(root.ok_or_else(|| {
        NotRun(format!("{gcc} has no C library; install its `libc6-dev-*-cross`"))
    })?)
}

fn under_qemu(
    mut target: Target<'_>,
    qemu: &str,
    libc_root: &Path,
    more: &[limits::Limit],
) -> Result<String> {
    target.config("runner", json!(qemu));
    target.env(RUNNER, qemu);
    target.env("QEMU_LD_PREFIX", libc_root);
    // Unoptimised code takes several times as long to emulate as this takes to build.
    target.env("CARGO_PROFILE_DEV_OPT_LEVEL", "1");
    suite::run(&target, &[limits::QEMU, more].concat())
}

fn under_node<'a>(host: &'a Host, triple: &'static str) -> Result<Target<'a>> {
    require(host, &[("node", "nodejs")])?;
    let mut target = Target::find(host, triple)?;
    target.config("runner", json!(["node", "--no-warnings", support_file(host, "run_wasm.mjs")]));
    Ok(target)
}

pub(super) fn wasi(host: &Host) -> Result<String> {
    let mut target = under_node(host, "wasm32-wasip1")?;
    // A panic aborts, which would lose a message that the harness has captured.
    target.env("RUST_TEST_NOCAPTURE", "1");
    // An installed target brings its own C library.
    if target.builds_std {
        let libc = env::var("WASI_LIBC").unwrap_or_else(|_| "/usr/lib/wasm32-wasi".to_owned());
        let missing = NotRun::missing("C library for WASI", "rustup target add wasm32-wasip1");
        ensure!(Path::new(&libc).join("libc.a").is_file(), missing);
        let flags = json!([format!("-Lnative={libc}"), "-Clink-arg=--allow-undefined"]);
        target.config("rustflags", flags);
    }
    suite::run(&target, &[])
}

/// The test harness and proptest need a system, so one program stands in for the suite.
pub(super) fn bare_wasm(host: &Host) -> Result<String> {
    under_node(host, "wasm32-unknown-unknown")?.cargo("run").args(["-p", "bare-wasm"]).run()?;
    Ok("built, and ran an engine; the tests run under `wasi`".to_owned())
}
