//! The machine's own programs write the same on Keel's `malloc` as on glibc's.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{folder, on_keel, output_of, source};

/// Runs a script each way, in an empty folder, with a path as `$0`.
fn writes_the_same(name: &str, script: &str, path: &Path) {
    let [on_glibc, on_keel] = [Command::new("sh"), on_keel("sh")].map(|mut shell| {
        output_of(shell.args(["-ec", script]).arg(path).current_dir(folder(name)))
    });
    assert!(on_glibc.len() > 1000, "{name} wrote only {:?}", String::from_utf8_lossy(&on_glibc));
    assert!(on_glibc == on_keel, "{name} wrote something else on Keel's malloc");
}

#[test]
fn a_compiler() {
    writes_the_same("compiler", "c++ -std=c++17 -O2 -w -S -o - \"$0\"", &source("operators.cpp"));
}

#[test]
fn python_with_threads() {
    writes_the_same("python", "PYTHONMALLOC=malloc python3 \"$0\"", &source("threads.py"));
}

#[test]
fn git() {
    let script = "export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
        export GIT_AUTHOR_DATE='2000-01-01T00:00Z' GIT_COMMITTER_DATE='2000-01-01T00:00Z'
        commit() { git add -A; git -c user.name=Test -c user.email=test@example.com commit -qm \"$1\"; }
        git init -q -b main .; cp -r \"$0\" files; commit first
        sed -i s/block/chunk/ files/*; commit second
        git repack -adq --threads=2; git fsck; git log -p --stat";
    writes_the_same("git", script, &source(""));
}

#[test]
fn sort() {
    let lines = (0..200_000u64).map(|at| format!("{:x}\n", at.wrapping_mul(0x9E37_79B9_7F4A_7C15)));
    let input = folder("sort input").join("lines");
    fs::write(&input, String::from_iter(lines)).unwrap();
    writes_the_same("sort", "LC_ALL=C sort --parallel=2 \"$0\"", &input);
}
