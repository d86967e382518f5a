//! The cursor that moves down, for the top of a double stack.
//!
//! ```text
//! limit       edge
//! | room      | blocks |
//! ```
//!
//! Invariants:
//! 1. `limit..edge` is committed, belongs to this cursor alone, and lies in one span, whose
//!    provenance `edge` has. It is empty if `limit >= edge`.
//! 2. `edge` is a multiple of [`GRAIN`], and `limit` is not 0.

use core::alloc::Layout;
use core::cell::Cell;
use core::hint::assert_unchecked;
use core::ops::Range;
use core::ptr::NonNull;

use super::{AHEAD, Bump, GRAIN, Step, fetch_ahead, grains};
use crate::align_down;
use crate::backing::Span;
use crate::debug_checks::{self, hand_out};

#[derive(Debug)]
pub(crate) struct DownCursor {
    edge: Cell<*mut u8>,
    limit: Cell<usize>,
    /// The lowest `edge` before the present one. Updated only when `edge` rises.
    low: Cell<usize>,
}

// SAFETY: the room belongs to the cursor (1), whichever thread holds it.
unsafe impl Send for DownCursor {}

impl DownCursor {
    /// A cursor with no room, after the last whole grain of `span`.
    pub(crate) fn new(span: Span) -> Self {
        let edge = span.base().as_ptr().wrapping_add(align_down(span.len(), GRAIN));
        Self { edge: Cell::new(edge), limit: Cell::new(edge.addr()), low: Cell::new(edge.addr()) }
    }

    #[inline(always)]
    pub(crate) fn edge(&self) -> usize {
        self.edge.get().addr()
    }

    #[inline(always)]
    pub(crate) fn limit(&self) -> usize {
        self.limit.get()
    }

    /// The lowest that `edge` has been.
    pub(crate) fn low(&self) -> usize {
        self.low.get().min(self.edge())
    }

    /// Where a block would start if `edge`, a multiple of a grain, were the edge.
    #[inline(always)]
    pub(crate) fn start_of(edge: usize, layout: Layout) -> Option<usize> {
        Some(edge.checked_sub(grains(layout.size()))? & layout.align().wrapping_neg())
    }

    /// The step that moves the edge to `start`, if that is within the limit.
    #[inline(always)]
    fn step_to(&self, start: usize) -> Option<Step> {
        if start < self.limit() {
            return None;
        }
        let position = self.edge.get().with_addr(start);
        // SAFETY: the limit is not 0 (2).
        Some(Step { block: unsafe { NonNull::new_unchecked(position) }, position })
    }

    /// Frees everything below `edge`.
    ///
    /// # Safety
    ///
    /// `edge` is a multiple of a grain, and all from the present edge to there is this cursor's
    /// and is dead.
    #[inline(always)]
    pub(crate) unsafe fn raise_to(&self, edge: usize) {
        self.low.set(self.low());
        self.edge.set(self.edge.get().with_addr(edge));
    }

    /// Moves the end of the room.
    ///
    /// # Safety
    ///
    /// Invariants 1 and 2 hold with this limit.
    pub(crate) unsafe fn set_limit(&self, limit: usize) {
        self.limit.set(limit);
    }
}

impl Bump for DownCursor {
    const GROWS_IN_PLACE: bool = false;

    #[inline(always)]
    fn plan(&self, layout: Layout) -> Option<Step> {
        let edge = self.edge();
        // SAFETY: invariant 2. It lets a constant alignment of up to a grain fold away.
        unsafe { assert_unchecked(edge.is_multiple_of(GRAIN)) };
        let step = self.step_to(Self::start_of(edge, layout)?)?;
        hand_out(step.block, layout.size());
        Some(step)
    }

    #[inline(always)]
    fn plan_for<T>(&self) -> Option<Step> {
        if const { align_of::<T>() > GRAIN || size_of::<T>() + GRAIN > Span::HEADROOM } {
            return self.plan(Layout::new::<T>());
        }
        // The span's headroom rules out overflow. Adding to the limit, not subtracting from the
        // edge, spares a check for wrapping below 0.
        let size = grains(size_of::<T>());
        if self.edge() < self.limit() + size {
            core::hint::cold_path();
            return None;
        }
        let position = self.edge.get().wrapping_sub(size);
        fetch_ahead::<T>(position.wrapping_sub(AHEAD));
        // SAFETY: the block is at or above the limit, which is not 0 (2).
        let block = unsafe { NonNull::new_unchecked(position) };
        Some(Step { block: hand_out(block, size_of::<T>()), position })
    }

    #[inline(always)]
    fn position(&self) -> &Cell<*mut u8> {
        &self.edge
    }

    #[inline]
    fn free_grains(&self) -> Range<*mut u8> {
        let room = align_down(self.edge().saturating_sub(self.limit()), GRAIN);
        self.edge.get().wrapping_sub(room)..self.edge.get()
    }

    fn bump_exact(&self, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: the step was just planned.
        self.plan(layout).map(|step| unsafe { step.take(self) })
    }

    #[inline(always)]
    fn whole(&self, block: NonNull<u8>) -> NonNull<u8> {
        NonNull::new(self.edge.get()).map_or(block, |edge| edge.with_addr(block.addr()))
    }

    #[inline(always)]
    fn is_last(&self, block: NonNull<u8>, _: usize) -> bool {
        block.addr().get() == self.edge()
    }

    /// The block's end stays where it is, and its contents slide down.
    #[inline]
    unsafe fn grow_last(
        &self,
        block: NonNull<u8>,
        size: usize,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        let old = self.edge.get();
        debug_assert_eq!(old.addr(), block.addr().get());
        // SAFETY: the new block is no shorter and ends no later, so it starts no higher. The
        // old one starts at the edge, and both lie in the span (1).
        unsafe {
            let grown = self.step_to(Self::start_of(old.addr() + grains(size), new)?)?.take(self);
            let slide = old.addr() - grown.addr().get();
            hand_out(grown, slide).as_ptr().copy_from(old, size);
            Some(debug_checks::resize(grown, slide + size, new.size()))
        }
    }

    /// A block's tail is on the far side from the edge, so only a whole block can be freed.
    #[inline(always)]
    unsafe fn cut(&self, block: NonNull<u8>, size: usize, new_size: usize) {
        if new_size == 0 && self.is_last(block, size) {
            // SAFETY: the block is dead, and took whole grains from the edge on.
            unsafe { self.raise_to(self.edge() + grains(size)) }
        }
    }
}
