//! Gives a test a process, and so a heap, of its own.

use std::io::{self, Read};
use std::process::Command;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;
use std::{env, thread};

pub(crate) const MIB: usize = 1 << 20;

/// Runs the calling test again in a process of its own, and there runs `test`.
pub(crate) fn alone(test: impl FnOnce()) {
    alone_after("true", test);
}

/// As [`alone`], for a test whose figures would change if pages had time to grow old.
#[cfg(target_os = "linux")]
pub(crate) fn undisturbed(test: impl FnOnce()) {
    alone(|| mem_alloc::internal::with_clock_stopped(test));
}

/// Only Unix runs the command.
pub(crate) fn alone_after(shell_command: &str, test: impl FnOnce()) {
    const CHILD: &str = "GLOBAL_HEAP_TEST_CHILD";
    if env::var_os(CHILD).is_some() {
        return test();
    }
    let this = env::current_exe().unwrap();
    let mut child = Command::new(&this);
    if cfg!(unix) {
        child = Command::new("sh");
        // The runner is an emulator, if there is one.
        let script = format!("{shell_command} && exec $KEEL_TEST_RUNNER \"$0\" \"$@\"");
        child.args(["-c", &script]).arg(this);
    }
    let (mut reader, writer) = io::pipe().unwrap();
    let mut running = child
        .args([thread::current().name().unwrap(), "--exact", "--include-ignored"])
        .args(["--nocapture", "--test-threads=1"])
        .env(CHILD, "1")
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn()
        .unwrap();
    // It holds the pipe open.
    drop(child);
    let (reading, has_read) = channel::<()>();
    // A deadlock becomes a failure, even one in the child's exit.
    let watchdog = thread::spawn(move || {
        if has_read.recv_timeout(Duration::from_secs(120)) == Err(RecvTimeoutError::Timeout) {
            running.kill().unwrap();
        }
        running.wait().unwrap()
    });
    let mut out = Vec::new();
    reader.read_to_end(&mut out).unwrap();
    drop(reading);
    let (status, out) = (watchdog.join().unwrap(), String::from_utf8_lossy(&out));
    assert!(status.success() && out.contains(" 1 passed"), "{status}{out}");
    print!("{out}");
}
