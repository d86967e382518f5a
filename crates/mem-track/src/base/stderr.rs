//! Standard error, for use inside the allocator.
#![forbid(unsafe_code)]

use std::fmt;
use std::io::{self, Write};

/// Makes no heap call. It goes round std's lock, whose holder may be waiting for this thread.
pub fn print(text: fmt::Arguments<'_>) {
    // One write, if it fits, keeps other threads' output out of the line.
    let mut line = io::Cursor::new([0; 512]);
    let _ = unlocked().and_then(|mut stderr| match line.write_fmt(text) {
        Ok(()) => stderr.write_all(&line.get_ref()[..line.position() as usize]),
        Err(_) => stderr.write_fmt(text),
    });
}

fn unlocked() -> io::Result<impl Write> {
    let stderr = io::stderr();
    #[cfg(all(unix, not(miri)))]
    let stderr = std::fs::File::from(std::os::fd::AsFd::as_fd(&stderr).try_clone_to_owned()?);
    #[cfg(all(windows, not(miri)))]
    let stderr = std::fs::File::from(
        std::os::windows::io::AsHandle::as_handle(&stderr).try_clone_to_owned()?,
    );
    Ok(stderr)
}
