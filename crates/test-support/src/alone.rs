//! Gives a test a process of its own.
//!
//! The page layer is one for a process. Beside other tests, an allocator may take over the warm pages
//! that one of those has dropped, and their upkeep brings in and gives back its pages. So a test that
//! counts pages or page faults runs alone.

use std::fs::{self, File};
use std::process::{self, Child, Command, ExitStatus};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{env, thread};

/// Runs the calling test again in a process of its own, and there runs `test`. Where a program cannot
/// start another, it runs `test` here. A process that hangs is ended, and its test fails.
pub fn alone(test: impl FnOnce()) {
    run_in_child(&[], test);
}

/// As [`alone`], in a process that a shell starts after `command`, such as `ulimit -v 1024`.
#[cfg(unix)]
pub fn alone_after(command: &str, test: impl FnOnce()) {
    run_in_child(&["sh", "-c", &format!(r#"{command} && exec "$0" "$@""#)], test);
}

/// As [`alone`], with the page layer's clock stopped, so that the passing of time moves no page either.
#[cfg(feature = "page-clock")]
pub fn undisturbed(test: impl FnOnce()) {
    alone(|| mem_alloc::internal::with_clock_stopped(test));
}

/// `launcher` is the start of the child's command line.
fn run_in_child(launcher: &[&str], test: impl FnOnce()) {
    const IS_ALONE: &str = "KEEL_TEST_IS_ALONE";
    static CHILDREN: AtomicUsize = AtomicUsize::new(0);
    if cfg!(any(miri, target_family = "wasm")) || env::var_os(IS_ALONE).is_some() {
        return test();
    }
    let this = env::current_exe().unwrap();
    // A file never fills up as a pipe does, so no thread has to read while this one waits. A thread
    // here would make ThreadSanitizer run every test of the program.
    let number = CHILDREN.fetch_add(1, Ordering::Relaxed);
    let log_path = this.with_extension(format!("{}-{number}.log", process::id()));
    let log = File::create(&log_path).unwrap();
    let emulator = env::var_os("KEEL_TEST_RUNNER");
    let mut words = launcher.iter().map(Into::into).chain(emulator).chain([this.into()]);
    let child = Command::new(words.next().unwrap())
        .args(words)
        .args([thread::current().name().unwrap(), "--exact", "--include-ignored"])
        .args(["--nocapture", "--test-threads=1"])
        .env(IS_ALONE, "1")
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .spawn()
        .unwrap();
    let status = wait_or_end(child);
    let printed = String::from_utf8_lossy(&fs::read(&log_path).unwrap()).into_owned();
    fs::remove_file(log_path).unwrap();
    assert!(status.success() && printed.contains(" 1 passed"), "{status}{printed}");
    print!("{printed}");
}

/// Gives `child` five minutes, so that a deadlock becomes a failure, even one in its exit. Counting the
/// sleeps leaves out any time for which the tests were suspended.
fn wait_or_end(mut child: Child) -> ExitStatus {
    for _ in 0..30_000 {
        if let Some(status) = child.try_wait().unwrap() {
            return status;
        }
        thread::sleep(Duration::from_millis(10));
    }
    child.kill().unwrap();
    child.wait().unwrap()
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
