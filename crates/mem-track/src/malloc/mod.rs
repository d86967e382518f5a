//! C's `malloc` on `GlobalHeap`, which `Tracked` can count.
//!
//! Nothing here replaces `malloc` by itself. The library `keel-malloc` and the feature `malloc` of
//! `engine-facade` do that, with [`export_malloc!`](crate::__export_malloc), and each says as it is
//! loaded whether blocks are counted. If not, a call that the thread's cache can serve never looks.

mod calls;
mod counted;
mod export;
mod on_request;
mod unwinder;

use std::hint::black_box;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

pub use calls::*;
pub use counted::{is_within_malloc, uncounted};
pub use mem_alloc::internal::malloc::Thread;
use mem_alloc::internal::malloc::allow_quick_calls;
pub use on_request::{NotCounted, count_on_request, request_counting};
pub use unwinder::find_unwind_entry;

pub use crate::__export_malloc as export_malloc;
use crate::base::stderr;
use crate::current::{NotTracked, as_tools};
pub use crate::outputs::{finish_files, has_files};
use crate::report::TimeSpent;
use crate::{frame, outputs};

static MODE: AtomicU8 = AtomicU8::new(PLAIN);
const PLAIN: u8 = 0;
const COUNTING: u8 = 1;
/// The next `malloc` makes this `PLAIN` again, and so shows that it was called.
const LISTENING: u8 = 2;

/// Whether `Tracked` sees the blocks.
#[inline(always)]
pub fn is_counting() -> bool {
    match MODE.load(Relaxed) {
        PLAIN => false,
        COUNTING => true,
        _ => (MODE.store(PLAIN, Relaxed), false).1,
    }
}

fn start_counting() {
    MODE.store(COUNTING, Relaxed);
}

/// Counts C's blocks if the program's global allocator is a `Tracked`. Not so if that hands its calls
/// to `malloc`, since each of its own blocks would count twice.
///
/// The executable calls this as it is loaded.
pub fn start_in_executable() {
    unwinder::prepare();
    let reaches_malloc = || {
        MODE.store(LISTENING, Relaxed);
        black_box((|| drop(black_box(Box::new(0u8)))) as fn())();
        MODE.swap(PLAIN, Relaxed) != LISTENING
    };
    match NotTracked::check().is_ok() && !reaches_malloc() {
        true => start_counting(),
        false => allow_quick_calls(),
    }
}

/// Counts C's blocks and opens the files, if the environment asks for any. `around` must run the
/// function that it is given, which opens the files and starts their threads.
///
/// # Safety
///
/// A library that was loaded with the program calls this as it is loaded.
pub unsafe fn start_in_library(around: fn(fn())) {
    unwinder::prepare();
    if !outputs::any_is_asked_for() {
        return allow_quick_calls();
    }
    start_counting();
    // SAFETY: the caller's promise.
    as_tools(|| around(|| unsafe { outputs::start_preloaded() }));
}

/// Ends a frame at a buffer swap, unless the program ends its frames itself.
pub fn end_swapped_frame(spent: TimeSpent) {
    if !outputs::has_others_frames() {
        frame::end_frame(|warning| stderr::print(format_args!("warning: {warning}\n")));
        outputs::with_asked_report(|report| report.add_time(spent));
    }
}
