//! Gives a test a process of its own.
//!
//! The page layer is one for a process. Beside other tests, an allocator may take over the warm pages
//! that one of those has dropped, and their upkeep brings in and gives back its pages. So a test that
//! counts pages or page faults runs alone.

use std::process::{self, Command};
use std::time::Duration;
use std::{env, fs, thread};

/// Runs the calling test again in a process of its own, and there runs `test`. Where a program cannot
/// start another, it runs `test` here.
pub fn alone(test: impl FnOnce()) {
    const IS_ALONE: &str = "KEEL_TEST_IS_ALONE";
    if cfg!(any(miri, target_family = "wasm")) || env::var_os(IS_ALONE).is_some() {
        return test();
    }
    // The runner is an emulator, if there is one.
    let this = env::current_exe().unwrap().into_os_string();
    let mut words = env::var_os("KEEL_TEST_RUNNER").into_iter().chain([this]);
    let child = Command::new(words.next().unwrap())
        .args(words)
        .args([thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"])
        .env(IS_ALONE, "1")
        .output()
        .unwrap();
    let [out, said] = [&child.stdout, &child.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(child.status.success() && out.contains(" 1 passed"), "{}{out}{said}", child.status);
    eprint!("{said}");
}

/// Returns once the harness's own thread sleeps, for a test that has its program to itself and watches
/// every thread. Until then that thread is still noting the test's start, which calls the heap.
///
/// Only Linux tells. Elsewhere this returns at once.
pub fn wait_for_the_harness() {
    if cfg!(all(target_os = "linux", not(miri))) && thread::current().name() != Some("main") {
        // The line is `ID (NAME) STATE ...`, and a thread that only lacks a core is in the state `R`.
        let path = format!("/proc/self/task/{}/stat", process::id());
        let sleeps = |line: String| line.rsplit(") ").next().is_some_and(|it| it.starts_with('S'));
        while !sleeps(fs::read_to_string(&path).unwrap()) {
            thread::sleep(Duration::from_millis(1));
        }
    }
}
