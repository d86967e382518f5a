#![doc = include_str!("../README.md")]
#![no_std]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod address;
mod align;
mod aligned;
pub mod api;
mod backing;
mod backoff;
mod bins;
mod block_pool;
mod bump;
mod debug_checks;
mod error;
mod frame;
#[cfg(feature = "std")]
mod global;
mod lock;
mod os;
mod pages;
pub mod pool;
mod prefetch;
mod process;
#[cfg(all(test, page_layer, not(miri)))]
mod refusals;
mod rows;
#[cfg(feature = "serde")]
mod saving;
#[cfg(all(test, page_layer, not(miri)))]
mod sparse_tests;
mod stack;
mod static_heap;
mod stats;
mod sync;
#[cfg(target_has_atomic = "64")]
mod sync_pool;
mod tlsf;
mod unsize;

pub use align::{align_down, align_up};
pub use aligned::Aligned;
pub use backing::{Backing, Buffer, Parent, Virtual};
pub use block_pool::BlockPool;
pub use bump::ArenaBox;
pub use error::{AllocError, AllocErrorKind};
pub use frame::{FrameAllocator, FrameRef, FrameRing, Lane, Lanes, SyncFrameRing};
#[cfg(all(feature = "std", not(loom)))]
pub use global::GlobalHeap;
pub use pages::huge::set_huge_pages;
pub use pool::{Key, Pool, Rollback};
use process::unique;
#[cfg(feature = "serde")]
pub use saving::LoadError;
pub use stack::{Bottom, DoubleStack, End, Marker, MarkerError, Scope, Side, Stack, Top};
#[cfg(feature = "std")]
pub use stack::{Scratch, scratch, trim_scratch, try_scratch};
pub use static_heap::{StaticBuffer, StaticHeap};
pub use stats::Stats;
#[cfg(target_has_atomic = "64")]
pub use sync_pool::SyncPool;
pub use tlsf::Tlsf;

/// Shared with the other Keel crates, which depend on this exact version. Not part of the API.
#[doc(hidden)]
pub mod internal {
    pub use crate::address::Address;
    pub use crate::backing::{Column, Region, Zeroable};
    pub use crate::backoff::Backoff;
    pub use crate::bins::{Bin, BinSet, WideBinSet};
    pub use crate::bump::no_drop::{Call, ballast};
    pub use crate::error::{TryError, debug_as_display, or_panic};
    #[cfg(has_malloc)]
    pub use crate::global::malloc;
    #[cfg(all(feature = "std", not(loom)))]
    pub use crate::global::upkeep_after_frame;
    #[cfg(all(feature = "std", not(loom)))]
    pub use crate::global::without_heaps_locks;
    #[cfg(all(feature = "std", loom))]
    pub use crate::global::{
        GlobalHeap,
        modelled::{drain_caches, end_thread},
    };
    pub use crate::os::HUGE_PAGE;
    #[cfg(feature = "std")]
    pub use crate::os::file::{read_file_into, read_into};
    pub use crate::os::image::on_load;
    pub use crate::os::page_faults::page_faults;
    pub use crate::os::process_exit::is_process_exiting;
    #[cfg(feature = "std")]
    pub use crate::os::process_size::{ProcessSize, process_size};
    #[cfg(feature = "std")]
    pub use crate::os::system::System;
    #[cfg(feature = "std")]
    pub use crate::pages::sweeps::Sweeps;
    pub use crate::pages::{
        Accountant, Answer, Driver, Need, Owner, Payer, committed_by, fair_share, unforked,
        with_clock_stopped,
    };
    pub use crate::prefetch::prefetch;
    #[cfg(all(feature = "std", loom))]
    pub use crate::process::chain::Chain;
    pub use crate::process::unique::{heap_count, next as unique_number};
    #[cfg(feature = "std")]
    pub use crate::process::{
        ForkHandler, ForkHandlers, NATIVE_THREAD_LOCALS, PerThread, ProcessWide, Tenant,
        at_library_unload, has_dynamic_std, is_in_executable, is_permanent,
    };
    pub use crate::process::{Origin, Zeroes, lasting, lasting_zeroes};
    #[cfg(feature = "serde")]
    pub use crate::saving::{
        Record, check_limit, default_limit, read_list, read_record, read_version,
    };
    pub use crate::stack::RecyclingStack;
    pub use crate::unsize::Split;
}

#[cfg(all(doctest, feature = "std"))]
#[doc = include_str!("../../../docs/pages.md")]
struct PagesPage;

#[cfg(test)]
test_support::install!();
