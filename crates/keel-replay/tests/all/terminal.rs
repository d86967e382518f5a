//! Runs a program as from a terminal.

use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::process::{Command, Stdio};
use std::ptr::null_mut;

/// What the command draws when its standard error is a terminal. It must succeed, leave no bar
/// behind, and write just `in_pipe` there when that is a pipe.
pub(crate) fn progress_of(command: &mut Command, in_pipe: &str) -> String {
    let piped = command.env("TERM", "xterm").output().unwrap();
    assert!(piped.status.success() && piped.stderr == in_pipe.as_bytes(), "{piped:?}");
    assert!(!piped.stdout.iter().any(|byte| b"\x1b\r".contains(byte)), "{piped:?}");

    let (mut screen, mut terminal) = (0, 0);
    // SAFETY: both pointers are valid, and the null ones ask for defaults.
    let status = unsafe {
        libc::openpty(&raw mut screen, &raw mut terminal, null_mut(), null_mut(), null_mut())
    };
    assert_eq!(status, 0, "{}", std::io::Error::last_os_error());
    // SAFETY: both descriptors are new, and nothing else owns them.
    let opened = [screen, terminal].map(|descriptor| unsafe { File::from_raw_fd(descriptor) });
    // The copies are closed on `exec`, so the processes of other tests do not hold them open.
    let [mut screen, terminal] = opened.map(|file| file.try_clone().unwrap());
    let mut child = command.stdout(Stdio::null()).stderr(terminal).spawn().unwrap();
    command.stderr(Stdio::null());

    let mut drawn = Vec::new();
    // Linux ends the reading with an error, once the other side is closed.
    screen.read_to_end(&mut drawn).ok();
    let drawn = String::from_utf8_lossy(&drawn).into_owned();
    assert!(child.wait().unwrap().success(), "{drawn}");
    assert!(drawn.ends_with("\x1b[2K"), "the line is not erased: {drawn:?}");
    drawn
}
