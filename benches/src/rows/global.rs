//! `global-churn`: the work of `tlsf-churn`, through `GlobalAlloc`.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::NonNull;

use mem_alloc::GlobalHeap;
use mimalloc::MiMalloc;

use super::tlsf::{Heap, WORK, churn};
use crate::board::{Case, Row};

pub(super) fn rows() -> Vec<Row> {
    let case = Case::new(WORK)
        .keel("GlobalHeap", churn::<GlobalHeap>)
        .peer("mimalloc", churn::<MiMalloc>)
        .peer("system", churn::<System>);
    #[cfg(all(feature = "jemalloc", not(target_env = "msvc")))]
    let case = case.peer("jemalloc", churn::<tikv_jemallocator::Jemalloc>);
    vec![Row::new("global-churn", 2.0).case(case)]
}

/// The pages are touched by filling the slots and by the first, untimed turn.
macro_rules! through_global_alloc {
    ($allocator:ty = $value:expr) => {
        impl Heap for $allocator {
            fn touched() -> Self {
                $value
            }

            #[inline(always)]
            fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
                // SAFETY: no size in this work is zero.
                NonNull::new(unsafe { self.alloc(layout) })
            }

            #[inline(always)]
            unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout) {
                // SAFETY: the caller's promise.
                unsafe { self.dealloc(block.as_ptr(), layout) }
            }
        }
    };
}

through_global_alloc!(GlobalHeap = GlobalHeap::new());
through_global_alloc!(MiMalloc = MiMalloc);
through_global_alloc!(System = System);
#[cfg(all(feature = "jemalloc", not(target_env = "msvc")))]
through_global_alloc!(tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc);
