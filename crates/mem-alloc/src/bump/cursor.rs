//! The bump pointer. Every operation is O(1).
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

use crate::backing::Span;

/// Blocks start at multiples of this, so the usual alignments need no arithmetic.
pub(crate) const GRAIN: usize = Span::ALIGN;

#[derive(Debug)]
pub(crate) struct Cursor {
    top: Cell<*mut u8>,
    limit: Cell<usize>,
    /// The highest `top` before the present one. Updated only when `top` falls.
    high: Cell<usize>,
}

// SAFETY: the room belongs to the cursor (1), whichever thread holds it.
unsafe impl Send for Cursor {}

/// `size` is at most `isize::MAX`, as in a `Layout`.
#[inline(always)]
const fn grains(size: usize) -> usize {
    (size + (GRAIN - 1)) & !(GRAIN - 1)
}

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

    /// The fast path. It needs room for whole grains; [`bump_exact`](Self::bump_exact) does not.
    #[inline(always)]
    pub(crate) fn bump(&self, layout: Layout) -> Option<NonNull<u8>> {
        let top = self.top();
        // SAFETY: invariant 2. It lets a constant alignment of up to a grain fold away.
        unsafe { assert_unchecked(top.is_multiple_of(GRAIN)) };
        // No branch on the alignment, which a mix of layouts would mispredict.
        let start = top.wrapping_add(layout.align() - 1) & layout.align().wrapping_neg();
        let end = start.wrapping_add(grains(layout.size()));
        // A layout spans about half of the address space at most, so only a high top can wrap.
        let wrapped = !Span::ALWAYS_LOW && end < top;
        // SAFETY: the block ends within the limit, at a multiple of a grain.
        (end <= self.limit() && !wrapped).then(|| unsafe { self.take(start, end) })
    }

    /// [`bump`](Self::bump) for one `T`.
    #[inline(always)]
    pub(crate) fn bump_for<T>(&self) -> Option<NonNull<u8>> {
        if const { align_of::<T>() > GRAIN || size_of::<T>() + 2 * GRAIN > Span::HEADROOM } {
            return self.bump(Layout::new::<T>());
        }
        // The span's headroom rules out overflow.
        let (start, end) = (self.top(), self.top() + grains(size_of::<T>()));
        // SAFETY: the block ends within the limit, at a multiple of a grain.
        (end <= self.limit()).then(|| unsafe { self.take(start, end) })
    }

    /// Serves any request that fits, also in a last grain that the limit cuts short.
    pub(crate) fn bump_exact(&self, layout: Layout) -> Option<NonNull<u8>> {
        let end = Self::end_of(self.top(), layout).filter(|&end| end <= self.limit())?;
        // SAFETY: the block ends within the limit, and that end is rounded up.
        Some(unsafe { self.take(end - layout.size(), end.next_multiple_of(GRAIN)) })
    }

    /// Where a block would end if `top` were the top.
    pub(crate) fn end_of(top: usize, layout: Layout) -> Option<usize> {
        crate::align_up(top, layout.align())?.checked_add(layout.size())
    }

    /// # Safety
    ///
    /// The block at `start` lies in the room, and `end` is its end rounded up to a grain.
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

    /// A block's pointer with the provenance of the whole span. One that a user gave back may
    /// cover only the bytes that it last held.
    #[inline(always)]
    pub(crate) fn widen(&self, block: NonNull<u8>) -> NonNull<u8> {
        // SAFETY: the address is that of a `NonNull`.
        unsafe { NonNull::new_unchecked(self.top.get().with_addr(block.addr().get())) }
    }

    /// Whether nothing lies between this block and the top.
    #[inline(always)]
    pub(crate) fn is_last(&self, block: NonNull<u8>, size: usize) -> bool {
        block.addr().get().wrapping_add(grains(size)) == self.top()
    }

    /// Makes the last block `size` bytes long, if there is room.
    ///
    /// # Safety
    ///
    /// `block` is this cursor's [last](Self::is_last) block, and is no longer than `size`.
    #[inline(always)]
    pub(crate) unsafe fn grow_last(&self, block: NonNull<u8>, size: usize) -> bool {
        let start = block.addr().get();
        let fits = start.checked_add(size).is_some_and(|end| end <= self.limit());
        if fits {
            self.set_top(start + grains(size));
        }
        fits
    }

    /// Cuts a block to `new_size` bytes, which frees the rest if it is the last block.
    ///
    /// # Safety
    ///
    /// `block` is a live block of `size` bytes from this cursor, dead from `new_size` on.
    #[inline(always)]
    pub(crate) unsafe fn cut(&self, block: NonNull<u8>, size: usize, new_size: usize) {
        if self.is_last(block, size) {
            // SAFETY: only the dead part of this block lies between there and the top.
            unsafe { self.lower_to(block.addr().get() + grains(new_size)) }
        }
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
