//! The cursor that moves up. Every operation is O(1).
//!
//! ```text
//!          top         limit
//! | blocks | room      |
//! ```
//!
//! Invariants:
//! 1. `top..limit` is committed, belongs to this cursor alone, and lies in one span, whose
//!    provenance `top` has. It is empty if `top >= limit`.
//! 2. `top` is a multiple of [`GRAIN`], and passes the end of the span by less than that.

use core::alloc::Layout;
use core::cell::Cell;
use core::hint::assert_unchecked;
use core::ptr::NonNull;

use super::{Bump, GRAIN, grains};
use crate::backing::Span;
use crate::debug_checks::{self, hand_out};

#[derive(Debug)]
pub(crate) struct Cursor {
    top: Cell<*mut u8>,
    limit: Cell<usize>,
    /// The highest `top` before the present one. Updated only when `top` falls.
    high: Cell<usize>,
}

// SAFETY: the room belongs to the cursor (1), whichever thread holds it.
unsafe impl Send for Cursor {}

impl Cursor {
    /// A cursor with no room, at the start of `span`.
    pub(crate) fn new(span: Span) -> Self {
        let base = span.base().as_ptr();
        Self { top: Cell::new(base), limit: Cell::new(base.addr()), high: Cell::new(base.addr()) }
    }

    #[inline(always)]
    pub(crate) fn top(&self) -> usize {
        self.top.get().addr()
    }

    #[inline(always)]
    pub(crate) fn limit(&self) -> usize {
        self.limit.get()
    }

    /// The highest that `top` has been.
    pub(crate) fn high(&self) -> usize {
        self.high.get().max(self.top())
    }

    /// Where a block would end if `top` were the top.
    pub(crate) fn end_of(top: usize, layout: Layout) -> Option<usize> {
        crate::align_up(top, layout.align())?.checked_add(layout.size())
    }

    /// # Safety
    ///
    /// The block at `start` lies in the room or is the last, and `end` is its end rounded up to a grain.
    #[inline(always)]
    unsafe fn take(&self, start: usize, end: usize) -> NonNull<u8> {
        let block = self.top.get().with_addr(start);
        self.top.set(block.wrapping_add(end - start));
        // SAFETY: the block is in the span (1), so its address is not null.
        unsafe { NonNull::new_unchecked(block) }
    }

    #[inline(always)]
    fn set_top(&self, top: usize) {
        self.top.set(self.top.get().with_addr(top));
    }

    /// Frees everything from `top` on.
    ///
    /// # Safety
    ///
    /// `top` is a multiple of a grain, and all from there to the present top is this cursor's
    /// and is dead.
    #[inline(always)]
    pub(crate) unsafe fn lower_to(&self, top: usize) {
        self.high.set(self.high());
        self.set_top(top);
    }

    /// Moves the end of the room.
    ///
    /// # Safety
    ///
    /// Invariant 1 holds with this limit.
    #[inline]
    pub(crate) unsafe fn set_limit(&self, limit: usize) {
        self.limit.set(limit);
    }

    /// Leaves the present room for another in the same span.
    ///
    /// # Safety
    ///
    /// Invariants 1 and 2 hold with these addresses.
    pub(crate) unsafe fn move_to(&self, top: usize, limit: usize) {
        self.high.set(self.high());
        self.set_top(top);
        self.limit.set(limit);
    }
}

impl Bump for Cursor {
    const GROWS_IN_PLACE: bool = true;

    #[inline(always)]
    fn bump(&self, layout: Layout) -> Option<NonNull<u8>> {
        let top = self.top();
        // SAFETY: invariant 2. It lets a constant alignment of up to a grain fold away.
        unsafe { assert_unchecked(top.is_multiple_of(GRAIN)) };
        // No branch on the alignment, which a mix of layouts would mispredict.
        let start = top.wrapping_add(layout.align() - 1) & layout.align().wrapping_neg();
        let end = start.wrapping_add(grains(layout.size()));
        // A layout spans about half of the address space at most, so only a high top can wrap.
        let wrapped = !Span::ALWAYS_LOW && end < top;
        // SAFETY: the block ends within the limit, at a multiple of a grain.
        (end <= self.limit() && !wrapped)
            .then(|| hand_out(unsafe { self.take(start, end) }, layout.size()))
    }

    #[inline(always)]
    fn bump_for<T>(&self) -> Option<NonNull<u8>> {
        if const { align_of::<T>() > GRAIN || size_of::<T>() + 2 * GRAIN > Span::HEADROOM } {
            return self.bump(Layout::new::<T>());
        }
        // The span's headroom rules out overflow.
        let (start, end) = (self.top(), self.top() + grains(size_of::<T>()));
        if end > self.limit() {
            // Without the hint here, a loop's fast path jumps over the slow one.
            core::hint::cold_path();
            return None;
        }
        // SAFETY: the block ends within the limit, at a multiple of a grain.
        Some(hand_out(unsafe { self.take(start, end) }, size_of::<T>()))
    }

    fn bump_exact(&self, layout: Layout) -> Option<NonNull<u8>> {
        let end = Self::end_of(self.top(), layout).filter(|&end| end <= self.limit())?;
        // SAFETY: the block ends within the limit, and that end is rounded up.
        let block = unsafe { self.take(end - layout.size(), end.next_multiple_of(GRAIN)) };
        Some(hand_out(block, layout.size()))
    }

    #[inline(always)]
    fn whole(&self, block: NonNull<u8>) -> NonNull<u8> {
        NonNull::new(self.top.get()).map_or(block, |top| top.with_addr(block.addr()))
    }

    #[inline(always)]
    fn is_last(&self, block: NonNull<u8>, size: usize) -> bool {
        block.addr().get().wrapping_add(grains(size)) == self.top()
    }

    #[inline(always)]
    unsafe fn grow_last(
        &self,
        block: NonNull<u8>,
        size: usize,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        let start = block.addr().get();
        let fits = start.checked_add(new.size()).is_some_and(|end| end <= self.limit());
        // SAFETY: the block and the room after it are one range, and its end is rounded up.
        fits.then(|| unsafe {
            debug_checks::resize(self.take(start, start + grains(new.size())), size, new.size())
        })
    }

    #[inline(always)]
    unsafe fn cut(&self, block: NonNull<u8>, size: usize, new_size: usize) {
        if self.is_last(block, size) {
            // SAFETY: only the dead part of this block lies between there and the top.
            unsafe { self.lower_to(block.addr().get() + grains(new_size)) }
        }
    }
}
