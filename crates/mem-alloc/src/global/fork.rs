//! Lets a child process allocate, whatever other threads were doing at the `fork`.
//!
//! Invariant:
//! 1. A thread holds every lock of `SHARED` exactly while its `FREEZES` is not 0.

use core::cell::Cell;
use core::sync::atomic::{AtomicBool, Ordering};

use super::SHARED;
use super::shared::Shared;
use crate::os;

static REGISTERED: AtomicBool = AtomicBool::new(false);

std::thread_local! {
    /// A count, since the handlers may be registered more than once.
    static FREEZES: Cell<usize> = const { Cell::new(0) };
    static REGISTERING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work`, which may take the heap's locks.
#[inline(always)]
pub(super) fn with_shared<R>(work: impl FnOnce(&Shared) -> R) -> R {
    if !REGISTERED.load(Ordering::Acquire) {
        register();
    }
    // Another library's fork handler can run between ours, and allocate.
    let freezes = FREEZES.get();
    if freezes != 0 {
        set_freezes(0);
    }
    let result = work(&SHARED);
    if freezes != 0 {
        set_freezes(freezes);
    }
    result
}

/// Threads that race here each register. One that went on without would take a lock unguarded,
/// and one that waited could be forked in a state where it waits for ever.
#[cold]
fn register() {
    extern "C" fn before() {
        set_freezes(FREEZES.get() + 1);
    }

    extern "C" fn after() {
        set_freezes(FREEZES.get().saturating_sub(1));
    }

    // The call may allocate.
    if !REGISTERING.replace(true) {
        os::around_fork(before, after);
        REGISTERED.store(true, Ordering::Release);
    }
}

#[cold]
fn set_freezes(count: usize) {
    match (FREEZES.replace(count), count) {
        (0, 1..) => SHARED.freeze(),
        // SAFETY: invariant 1.
        (1.., 0) => unsafe { SHARED.thaw() },
        _ => {}
    }
}
