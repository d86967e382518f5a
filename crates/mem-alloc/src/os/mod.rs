//! Every system call. Each platform gives the same items:
//!
//! | Item | Job |
//! |---|---|
//! | `PAGED` | Whether reserving is free. If not, the heap stands in and pages do not exist. |
//! | `page_size` | The unit of the calls below. |
//! | `reserve`, `reserve_aligned`, `release` | Take and give back address space, for a [`Mapping`]. |
//! | `reserve_open` | On Linux, reserve addresses that need no commit, where that costs nothing. |
//! | `commit` | Make pages usable. Pages that already are keep their contents. |
//! | `decommit` | Give pages and their commit charge back. After their next commit they are zero. |
//! | `discard` | Give pages back but leave them usable. Each keeps its contents or becomes zero. |
//! | `purge` | Give pages back, so that they are zero when next used. |
//! | `PURGE_DECOMMITS` | Whether purged pages need a commit too. |
//! | `is_commit_charged` | Whether committed pages count against a limit even if they are untouched. |
//! | `address_limit` | How many bytes the process may reserve in all. |
//! | `remap` | Move pages to other addresses without copying, where the OS can. |
//! | `allow_huge_pages` | Say whether the first touches of a range may take huge pages. |
//! | `merge_into_huge_pages` | On Linux, turn small pages that are in use into huge ones. |
//! | `populate` | On Linux, bring pages into memory without writing to them. |
//! | `resident_bytes` | How much of a range is in memory, where the system tells. |
//! | `could_fit` | On Linux, whether the machine has so much memory and swap. |
//! | `is_turned_off` | On Linux, whether a variable of the environment says "no". |
//! | `around_fork`, `this_thread` | On Unix, run handlers around each `fork`, and tell its thread. |
//! | `AtThreadExit` | On Linux, run a handler as a thread ends. |
//!
//! The invariants are those of [`range`], whose types the calls take.

// Only the page layer and `GlobalHeap` need some of these.
#![cfg_attr(any(miri, not(page_layer)), allow(dead_code))]

#[cfg(all(test, page_layer, not(miri)))]
pub(crate) mod faults;
#[cfg(feature = "std")]
pub(crate) mod fence;
#[cfg(feature = "std")]
pub(crate) mod file;
mod fit;
pub(crate) mod image;
mod mapping;
pub(crate) mod page_faults;
pub(crate) mod process_exit;
#[cfg(feature = "std")]
pub(crate) mod process_size;
mod range;
mod resident;
#[cfg(feature = "std")]
pub(crate) mod system;
#[cfg(all(target_os = "linux", feature = "std", not(miri)))]
mod thread_exit;
#[cfg(feature = "std")]
pub(crate) mod thread_key;
#[cfg(has_malloc)]
pub(crate) mod within_malloc;

#[cfg(all(target_os = "linux", feature = "std", not(miri), not(loom)))]
pub(crate) use thread_exit::AtThreadExit;

#[cfg(feature = "std")]
pub(crate) use fit::could_fit;
pub(crate) use mapping::Mapping;
pub(crate) use range::{DeadPages, PageRange};
#[cfg(all(feature = "std", not(all(test, page_layer, not(miri)))))]
pub(crate) use resident::resident_bytes;

// These hide the platform's own, so that a test can make any one of them fail.
#[cfg(all(test, page_layer, not(miri)))]
pub(crate) use faults::{
    commit, decommit, discard, purge, reserve, reserve_aligned, resident_bytes,
};

/// The huge page of x86-64, and of AArch64 with 4 KiB pages. It is a multiple of every page size.
pub const HUGE_PAGE: usize = 2 << 20;

/// The addresses that a process has if nothing limits it: 47 bits, or half of 32.
const ADDRESS_SPACE: usize = 1 << if usize::BITS >= 64 { 47 } else { usize::BITS - 1 };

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
        cfg_select! {
            any(target_os = "linux", target_os = "android") => {
                mod linux;
                pub(crate) use linux::*;
            }
            _ => {
                mod immobile;
                pub(crate) use immobile::*;
            }
        }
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

/// Whether any whole pages of a reservation may be released apart from the rest, as `munmap` allows.
#[cfg(feature = "std")]
pub(crate) const RELEASES_PARTS: bool = cfg!(all(unix, not(miri))) && PAGED;
