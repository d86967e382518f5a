//! Every system call. Each platform gives the same items:
//!
//! | Item | Job |
//! |---|---|
//! | `PAGED` | Whether reserving is free. If not, the heap stands in and pages do not exist. |
//! | `page_size` | The unit of the calls below. |
//! | `reserve`, `release` | Take and give back address space, whole. |
//! | `reserve_aligned`, `release_aligned` | The same, at an alignment above a page. |
//! | `commit` | Make pages usable. Pages that already are keep their contents. |
//! | `decommit` | Give pages back. They must be committed again before use. |
//! | `discard` | Give pages back but leave them usable, with undefined contents. |
//! | `purge` | Give pages back, so that they are zero when next used. |
//! | `COMMIT_IS_CHARGED` | Whether committing counts as use. If so, `purge` also decommits. |
//! | `remap`, `detach` | Move pages to other addresses without copying, where the OS can. |
//! | `allow_huge_pages` | Say whether the first touches of a range may take huge pages. |
//! | `with_huge_pages` | Run a closure whose first touches of a range may take huge pages. |
//! | `around_fork`, `this_thread` | On Unix, run handlers around each `fork`, and tell its thread. |
//! | `at_thread_exit` | On Linux, run a handler as a thread ends. |
//!
//! Invariant:
//! 1. A range passed to any call but those that reserve and release is whole pages of one live
//!    reservation, and at least one: Windows takes a length of 0 to mean all of it.

// Only `GlobalHeap` needs some of these.
#![cfg_attr(any(loom, miri, not(feature = "std")), allow(dead_code))]

pub(crate) mod image;
pub(crate) mod process_exit;
#[cfg(all(target_os = "linux", feature = "std", not(miri)))]
mod thread_exit;
#[cfg(feature = "std")]
pub(crate) mod thread_key;

#[cfg(all(target_os = "linux", feature = "std", not(miri), not(loom)))]
pub(crate) use thread_exit::at_thread_exit;

cfg_select! {
    all(miri, any(unix, windows)) => {
        mod immobile;
        mod miri;
        pub(crate) use immobile::*;
        pub(crate) use miri::*;
    }
    all(unix, not(target_family = "wasm"), not(target_os = "espidf")) => {
        mod unix;
        pub(crate) use unix::*;
    }
    windows => {
        mod immobile;
        mod windows;
        pub(crate) use immobile::*;
        pub(crate) use windows::*;
    }
    _ => {
        mod heap;
        mod immobile;
        pub(crate) use heap::*;
        pub(crate) use immobile::*;
    }
}
