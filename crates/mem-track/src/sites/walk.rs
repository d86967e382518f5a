//! Takes the return addresses of this thread's calls, from inside the allocator.
//!
//! Invariant:
//! 1. Only the system's unwinder runs without the `backtrace` crate's lock. That lock's holder may
//!    be waiting for this thread, as when it wants the loader's lock while std's own backtrace
//!    allocates under that.

/// Fills `addresses` from the front, innermost first.
#[cfg(feature = "call-sites")]
pub(super) fn return_addresses(addresses: &mut [usize]) {
    let mut places = addresses.iter_mut();
    let note =
        |frame: &backtrace::Frame| places.next().map(|place| *place = frame.ip().addr()).is_some();
    if cfg!(all(any(unix, all(windows, target_pointer_width = "64")), not(miri))) {
        // SAFETY: here this is `_Unwind_Backtrace` or `RtlVirtualUnwind` alone, which any threads
        // may call at once (1).
        unsafe { backtrace::trace_unsynchronized(note) }
    } else {
        backtrace::trace(note);
    }
}

#[cfg(not(feature = "call-sites"))]
pub(super) fn return_addresses(_: &mut [usize]) {}
