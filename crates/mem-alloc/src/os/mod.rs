//! Every system call. Each platform gives the same items:
//!
//! | Item | Job |
//! |---|---|
//! | `PAGED` | Whether reserving is free. If not, the heap stands in and pages do not exist. |
//! | `page_size` | The unit of the calls below. |
//! | `reserve`, `release` | Take and give back address space, whole. |
//! | `commit` | Make pages usable. Pages that already are keep their contents. |
//! | `decommit` | Give pages back. They must be committed again before use. |
//! | `discard` | Give pages back but leave them usable, with undefined contents. |
//! | `with_huge_pages` | Run a closure whose first touches of a range may take huge pages. |
//! | `around_fork` | On Unix, run handlers before and after each `fork`. |
//!
//! Invariant:
//! 1. A range passed to any call but `reserve` and `release` is whole pages of one live reservation.

cfg_select! {
    all(unix, not(miri), not(target_family = "wasm"), not(target_os = "espidf")) => {
        mod unix;
        pub(crate) use unix::*;
    }
    all(windows, not(miri)) => {
        mod windows;
        pub(crate) use windows::*;
    }
    _ => {
        mod heap;
        pub(crate) use heap::*;
    }
}
