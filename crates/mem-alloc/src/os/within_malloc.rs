//! What code inside C's `malloc` needs of glibc. Nothing here allocates, and nothing is a point at
//! which `pthread_cancel` could end the thread.

use core::ffi::c_int;
use core::fmt;
use core::time::Duration;
use std::io::{Cursor, Write};

pub use libc::{EINVAL, ENOMEM};

/// Runs `work`, and leaves `errno` as it was.
#[inline(always)]
pub fn keeping_errno<R>(work: impl FnOnce() -> R) -> R {
    // SAFETY: the place is this thread's own, and lasts as long as the thread.
    unsafe {
        let place = libc::__errno_location();
        let (before, result) = (place.read(), work());
        place.write(before);
        result
    }
}

/// Sets this thread's `errno`.
pub fn set_errno(code: c_int) {
    // SAFETY: the place is this thread's own.
    unsafe { libc::__errno_location().write(code) };
}

/// Has each `fork` take the lock on glibc's list of open streams ahead of the handlers that are
/// registered so far, as it does ahead of its own heap's locks.
///
/// That lock's holder may be waiting for a stream whose holder is inside `malloc`. So a `fork` that
/// took it after the heap's locks would wait for ever.
pub(crate) fn lock_streams_first_at_fork() {
    unsafe extern "C" {
        fn _IO_list_lock();
        fn _IO_list_unlock();
        fn _IO_list_resetlock();
    }
    // SAFETY: the lock is recursive, and each process lets it go as glibc's own `fork` does.
    unsafe {
        libc::pthread_atfork(Some(_IO_list_lock), Some(_IO_list_unlock), Some(_IO_list_resetlock))
    };
}

/// A signal may end it early.
pub(crate) fn sleep(time: Duration) {
    let time: [libc::c_long; 2] = [time.as_secs() as _, time.subsec_nanos() as _];
    // SAFETY: the call reads the seconds and nanoseconds, and writes nothing through a null pointer.
    unsafe { libc::syscall(libc::SYS_nanosleep, &raw const time, core::ptr::null::<u8>()) };
}

/// Writes one line to standard error, and aborts.
#[cold]
pub(crate) fn stop(why: fmt::Arguments<'_>) -> ! {
    let mut line = Cursor::new([0; 256]);
    let _ = writeln!(line, "{why}");
    let (start, len) = (line.get_ref().as_ptr(), line.position() as usize);
    // SAFETY: the call reads the bytes that were just written.
    unsafe { libc::syscall(libc::SYS_write, libc::STDERR_FILENO, start, len) };
    std::process::abort()
}
