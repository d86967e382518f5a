//! The cursor that moves up. Every operation is O(1).
//!
//! ```text
//!          top         limit
//! | blocks | room      |
//! ```
//!
//! Each allocation needs the top that the one before it left, so the instructions between two tops
//! limit its speed. The cursor stores `top - 1`, because that is rounded up to any alignment by the
//! single instruction `| (align - 1)`.
//!
//! Invariants:
//! 1. `top..limit` is committed, belongs to this cursor alone, and lies in one span, whose
//!    provenance `last` has. It is empty if `top >= limit`.
//! 2. `top` is a multiple of [`GRAIN`], and passes the end of the span by less than that.

use core::alloc::Layout;
use core::cell::Cell;
use core::hint::{assert_unchecked, cold_path};
use core::ops::Range;
use core::ptr::NonNull;

use super::{AHEAD, Bump, GRAIN, Step, fetch_ahead, grains};
use crate::backing::Span;
use crate::debug_checks::{self, hand_out};
use crate::prefetch::prefetch;

#[derive(Debug)]
pub(crate) struct Cursor {
    /// `top - 1`, which may lie before the span.
    last: Cell<*mut u8>,
    limit: Cell<usize>,
    /// The highest `top` before the present one. Updated only when `top` falls.
    high: Cell<usize>,
}

// SAFETY: the room belongs to the cursor (1), whichever thread holds it.
unsafe impl Send for Cursor {}

impl Cursor {
    /// A cursor with no room, at the start of `span`.
    #[inline]
    pub(crate) fn new(span: Span) -> Self {
        let base = span.base().as_ptr();
        let last = Cell::new(base.wrapping_sub(1));
        Self { last, limit: Cell::new(base.addr()), high: Cell::new(base.addr()) }
    }

    /// # Safety
    ///
    /// Once either of the two hands out or gives back bytes, the other is not used, unless it
    /// [resumes](Self::resume_from) from that one.
    #[inline(always)]
    pub(crate) unsafe fn duplicate(&self) -> Self {
        Self { last: self.last.clone(), limit: self.limit.clone(), high: self.high.clone() }
    }

    /// # Safety
    ///
    /// `duplicate` is this cursor's, and is not used again.
    #[inline(always)]
    pub(crate) unsafe fn resume_from(&self, duplicate: &Self) {
        self.last.set(duplicate.last.get());
        self.limit.set(duplicate.limit.get());
        self.high.set(duplicate.high.get());
    }

    #[inline(always)]
    pub(crate) fn top(&self) -> usize {
        self.last.get().addr() + 1
    }

    #[inline(always)]
    pub(crate) fn limit(&self) -> usize {
        self.limit.get()
    }

    /// The bytes between `top` and the limit.
    #[inline(always)]
    pub(crate) fn room(&self) -> usize {
        self.limit().saturating_sub(self.top())
    }

    /// The highest that `top` has been.
    #[inline(always)]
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
        let block = self.last.get().with_addr(start);
        self.set_top(end);
        // SAFETY: the block is in the span (1), so its address is not null.
        unsafe { NonNull::new_unchecked(block) }
    }

    #[inline(always)]
    fn set_top(&self, top: usize) {
        self.last.set(self.last.get().with_addr(top - 1));
    }

    /// The step over `size` bytes after the address `before`, which leaves `last` as the last.
    ///
    /// # Safety
    ///
    /// All after `before`, up to and including `last`, lies in the room, and `last` ends a grain.
    #[inline(always)]
    unsafe fn step(&self, before: usize, size: usize, last: usize) -> Step {
        let span = self.last.get();
        // SAFETY: the block is in the span (1), so its address is not null.
        let block = unsafe { NonNull::new_unchecked(span.with_addr(before + 1)) };
        Step { block: hand_out(block, size), position: span.with_addr(last) }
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

/// Keeps the load of `value` out of the instruction that uses it. AMD's cores forward a recent store
/// to a plain load at once, but to an operand only after several cycles.
#[inline(always)]
fn load_apart(value: usize) {
    cfg_select! {
        all(target_arch = "x86_64", not(miri)) => {
            // SAFETY: there is no instruction.
            unsafe { core::arch::asm!("/* {} */", in(reg) value, options(nomem, nostack, preserves_flags)) }
        }
        _ => { let _ = value; }
    }
}

impl Bump for Cursor {
    const GROWS_IN_PLACE: bool = true;

    #[inline(always)]
    fn plan(&self, layout: Layout) -> Option<Step> {
        let old = self.last.get().addr();
        load_apart(old);
        // SAFETY: invariant 2. It lets a constant alignment of up to a grain fold away.
        unsafe { assert_unchecked(old % GRAIN == GRAIN - 1) };
        // No branch on the alignment, which a mix of layouts would mispredict.
        let before = old | (layout.align() - 1);
        let last = before.wrapping_add(grains(layout.size()));
        // A layout spans about half of the address space at most, so only a high top can wrap.
        if last >= self.limit() || (!Span::ALWAYS_LOW && last < before) {
            cold_path();
            return None;
        }
        prefetch(self.last.get().with_addr(last).wrapping_add(AHEAD));
        // SAFETY: the block starts at or after the top, and its last grain is within the limit.
        Some(unsafe { self.step(before, layout.size(), last) })
    }

    #[inline(always)]
    fn plan_for<T>(&self) -> Option<Step> {
        if const { align_of::<T>() > GRAIN || size_of::<T>() + 2 * GRAIN > Span::HEADROOM } {
            return self.plan(Layout::new::<T>());
        }
        // The span's headroom rules out overflow.
        let before = self.last.get().addr();
        let last = before + grains(size_of::<T>());
        if last >= self.limit() {
            // Without the hint here, a loop's fast path jumps over the slow one.
            cold_path();
            return None;
        }
        fetch_ahead::<T>(self.last.get().with_addr(last).wrapping_add(AHEAD));
        // SAFETY: the block starts at the top, and its last grain is within the limit (2).
        Some(unsafe { self.step(before, size_of::<T>(), last) })
    }

    #[inline(always)]
    fn position(&self) -> &Cell<*mut u8> {
        &self.last
    }

    #[inline]
    fn free_grains(&self) -> Range<*mut u8> {
        let top = self.last.get().wrapping_add(1);
        top..top.wrapping_add(crate::align_down(self.room(), GRAIN))
    }

    fn bump_exact(&self, layout: Layout) -> Option<NonNull<u8>> {
        let end = Self::end_of(self.top(), layout).filter(|&end| end <= self.limit())?;
        // SAFETY: the block ends within the limit, and that end is rounded up.
        let block = unsafe { self.take(end - layout.size(), end.next_multiple_of(GRAIN)) };
        Some(hand_out(block, layout.size()))
    }

    #[inline(always)]
    fn whole(&self, block: NonNull<u8>) -> NonNull<u8> {
        NonNull::new(self.last.get()).map_or(block, |last| last.with_addr(block.addr()))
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
