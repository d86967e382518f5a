//! Runs part of a test in the child of a `fork`.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// A child that still runs after this many seconds has met a lock that nobody will release.
const PATIENCE: u32 = 20;

/// Whether `test` returns in a copy of this process that has no other thread, and neither panics nor hangs.
#[must_use]
pub fn passes_in_fork(test: impl FnOnce()) -> bool {
    let mut status = -1;
    // SAFETY: the child never returns to the harness, and leaves without running the parent's clean-up.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(PATIENCE);
            libc::_exit(catch_unwind(AssertUnwindSafe(test)).is_err().into());
        }
        libc::waitpid(child, &raw mut status, 0) == child && status == 0
    }
}
