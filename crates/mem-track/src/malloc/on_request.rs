//! Lets another copy of Keel, which has the program's tags, ask the preloaded `malloc` to count.
//!
//! Invariant:
//! 1. What `COUNTER` holds lies in a library that is never unloaded.

use std::sync::OnceLock;

use mem_alloc::internal::ProcessWide;

use super::{Thread, is_counting, start_counting};
use crate::current::NotTracked;
use crate::outputs;

/// Why `malloc` counts no blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotCounted {
    /// The program's `malloc` is not that of this build of Keel.
    NotKeels,
    /// Another thread makes quick calls, which would free counted blocks unseen.
    TooLate,
}

/// Finds the calling thread's way to the heap.
type CurrentThread = fn() -> &'static Thread;

/// The preloaded library's own functions, which reach its own statics.
struct Counter {
    count: fn(&Thread) -> Result<(), NotCounted>,
    thread: CurrentThread,
}

// SAFETY: the name is only used here, and invariant 1.
static COUNTER: ProcessWide<OnceLock<Counter>> = unsafe {
    ProcessWide::new(concat!("malloc's counter ", env!("CARGO_PKG_VERSION")), OnceLock::new)
};

/// Has this copy serve [`request_counting`].
///
/// # Safety
///
/// It lies in a library that is never unloaded (1).
pub unsafe fn count_on_request(thread: CurrentThread) {
    COUNTER.get().get_or_init(|| Counter { count, thread });
}

/// Has the preloaded `malloc` count its blocks under tags from now on.
pub fn request_counting() -> Result<(), NotCounted> {
    let Counter { count, thread } = COUNTER.get().get().ok_or(NotCounted::NotKeels)?;
    count(thread())
}

fn count(thread: &Thread) -> Result<(), NotCounted> {
    if !is_counting() {
        if !thread.forbid_quick_calls() {
            return Err(NotCounted::TooLate);
        }
        // With no report to write, only the program reads the tags' frames, so it ends them too.
        outputs::leave_frames_to_others();
        start_counting();
    }
    // The library may be loaded and yet be hidden by another `malloc`.
    NotTracked::check().map_err(|_| NotCounted::NotKeels)
}
