//! `global-churn`: the work of `tlsf-churn`, through `GlobalAlloc`.

use std::alloc::{GlobalAlloc, Layout};
use std::marker::PhantomData;
use std::ptr::NonNull;

use super::{Work, case};
use crate::allocators::Named;
use crate::board::{Row, Timed};
use crate::rows::tlsf::{Heap, WORK, churn};

pub(super) fn row() -> Row {
    Row::new("global-churn", 3.0).case(case(WORK, Churn))
}

#[derive(Clone, Copy)]
struct Churn;

impl Work for Churn {
    fn on<A: Named>(self) -> Timed {
        churn::<Global<A>>()
    }
}

/// The allocator that `A` names.
pub(super) struct Global<A>(PhantomData<A>);

impl<A: Named> Heap for Global<A> {
    /// The pages are touched by filling the slots and by the first, untimed turn.
    fn touched() -> Self {
        Self(PhantomData)
    }

    #[inline(always)]
    fn allocate(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: no size in this work is zero.
        NonNull::new(unsafe { A::ALLOCATOR.alloc(layout) })
    }

    #[inline(always)]
    unsafe fn free(&mut self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { A::ALLOCATOR.dealloc(block.as_ptr(), layout) }
    }
}
