//! Builds the test programs, and runs commands on the library.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// An empty folder for one test.
pub(crate) fn folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("malloc").join(name);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
}

pub(crate) fn example(file: &str) -> PathBuf {
    let path = env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples").join(file);
    assert!(path.is_file(), "{file} is missing; `cargo test -p keel-malloc` builds it");
    path
}

pub(crate) fn source(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(file)
}

/// Compiles a file of `tests/programs` to `output` in `folder`, where it finds its libraries too.
pub(crate) fn compile(folder: &Path, file: &str, output: &str, flags: &[&str]) -> PathBuf {
    let mut compiler = Command::new(if file.ends_with(".cpp") { "c++" } else { "cc" });
    compiler.args(file.ends_with(".cpp").then_some("-std=c++17"));
    compiler.args(output.ends_with(".so").then_some("-shared"));
    // The programs misuse `malloc` on purpose, which the compiler must neither warn of nor remove.
    compiler.args(["-g", "-w", "-fno-builtin", "-fPIC", "-pthread", "-L.", "-Wl,-rpath,$ORIGIN"]);
    output_of(
        compiler.arg(source(file)).args(["-o", output, "-ldl"]).args(flags).current_dir(folder),
    );
    folder.join(output)
}

/// The loader parts its list at spaces, so the library is named by its folder and its file.
pub(crate) fn on_keel(program: impl AsRef<OsStr>) -> Command {
    let (mut command, library) = (Command::new(program), example("libkeel_malloc.so"));
    command
        .env("LD_LIBRARY_PATH", library.parent().unwrap())
        .env("LD_PRELOAD", "libkeel_malloc.so");
    command
}

/// The command must succeed, and write nothing to standard error.
#[track_caller]
pub(crate) fn output_of(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|why| panic!("cannot run {command:?}: {why}"));
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.is_empty(), "{command:?}: {}\n{said}", output.status);
    output.stdout
}

#[track_caller]
pub(crate) fn passes(command: &mut Command) {
    assert_eq!(String::from_utf8_lossy(&output_of(command)), "ok\n", "{command:?}");
}

/// Sends every block through the tracker. A trace is the cheapest of the files that do.
pub(crate) fn counted(command: &mut Command) -> &mut Command {
    command.env("KEEL_RECORD", "/dev/null")
}
