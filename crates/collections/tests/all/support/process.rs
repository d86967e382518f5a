//! Running part of a test in another process.

use std::process::Command;
use std::{env, thread};

/// Runs the calling test again in a child, which calls `run` and gets `None`. The parent gets what
/// the child printed.
pub fn printed_by_child(run: impl FnOnce()) -> Option<String> {
    const IS_CHILD: &str = "KEEL_TEST_IS_CHILD";
    if env::var_os(IS_CHILD).is_some() {
        run();
        return None;
    }
    // The runner is an emulator, if there is one.
    let this = env::current_exe().unwrap().into_os_string();
    let mut words = env::var_os("KEEL_TEST_RUNNER").into_iter().chain([this]);
    let child = Command::new(words.next().unwrap())
        .args(words)
        .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
        .env(IS_CHILD, "1")
        .output()
        .unwrap();
    Some(String::from_utf8(child.stdout).unwrap())
}
