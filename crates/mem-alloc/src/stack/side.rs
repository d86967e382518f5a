//! One end of a stack, seen as an arena. A type parameter says which end, so the two share their
//! code and the choice costs nothing at run time.

use core::alloc::Layout;
use core::cell::Cell;
use core::marker::PhantomData;
use core::ops::Range;
use core::ptr::{self, NonNull};

use super::raw::RawStack;
use crate::bump::{Arena, Bump, Cursor, DownCursor, Step};
use crate::{AllocError, AllocErrorKind, Stats};

/// [`Bottom`] or [`Top`]. The trait is sealed.
pub trait Side: sealed::Sealed + 'static {}

/// The end of a stack that grows upward. Its last block grows and shrinks in place.
#[derive(Debug)]
pub enum Bottom {}

/// The end of a [`DoubleStack`](crate::DoubleStack) that grows downward. Its last block frees in
/// place, and slides down when it grows.
///
/// Shrinking frees nothing here, so formatted text may take up to twice its length. This end
/// cannot use the bytes beyond the capacity's last multiple of 8.
#[derive(Debug)]
pub enum Top {}

impl Side for Bottom {}
impl Side for Top {}

mod sealed {
    pub trait Sealed {
        const IS_TOP: bool;
    }

    impl Sealed for super::Bottom {
        const IS_TOP: bool = false;
    }

    impl Sealed for super::Top {
        const IS_TOP: bool = true;
    }
}

/// A stack, seen from one end.
#[repr(transparent)]
pub(super) struct RawEnd<S>(RawStack, PhantomData<S>);

impl RawStack {
    #[inline(always)]
    pub(super) fn end<S: Side>(&self) -> &RawEnd<S> {
        // SAFETY: `RawEnd` is a transparent wrapper.
        unsafe { &*ptr::from_ref(self).cast() }
    }
}

/// Evaluates the body with this end's cursor. The choice is made at compile time.
macro_rules! on_cursor {
    ($end:ident, |$cursor:ident| $body:expr) => {
        if S::IS_TOP {
            let $cursor: &DownCursor = &$end.0.down;
            $body
        } else {
            let $cursor: &Cursor = &$end.0.up;
            $body
        }
    };
}

impl<S: Side> RawEnd<S> {
    pub(super) fn stack(&self) -> &RawStack {
        &self.0
    }

    /// How far the cursor has come, in whole grains.
    #[inline]
    pub(super) fn depth(&self) -> usize {
        let stack = &self.0;
        if S::IS_TOP { stack.roof() - stack.down.edge() } else { stack.up.top() - stack.base() }
    }

    /// Frees everything beyond `depth`, if the cursor is still beyond it.
    ///
    /// # Safety
    ///
    /// `depth` is 0 or an earlier depth of this end, and no borrow reaches a block beyond it.
    #[inline]
    pub(super) unsafe fn rewind(&self, depth: usize) {
        let (stack, depth) = (&self.0, depth.min(self.depth()));
        stack.note_peak();
        // SAFETY: all up to the cursor is this end's, and the rest is the caller's promise.
        unsafe {
            if S::IS_TOP {
                stack.retire(stack.down.edge()..stack.roof() - depth);
                stack.down.raise_to(stack.roof() - depth);
            } else {
                stack.retire(stack.base() + depth..stack.up.top());
                stack.up.lower_to(stack.base() + depth);
            }
        }
    }

    /// This end's `used` and `peak`, with the whole stack's `committed` and `capacity`.
    pub(super) fn stats(&self) -> Stats {
        let stack = &self.0;
        let peak = if S::IS_TOP {
            stack.roof() - stack.down.low()
        } else {
            stack.up.high() - stack.base()
        };
        let Stats { committed, capacity, .. } = stack.stats();
        Stats::new(self.depth().min(capacity), peak.min(capacity), committed, capacity)
    }
}

impl<S: Side> Bump for RawEnd<S> {
    const GROWS_IN_PLACE: bool = !S::IS_TOP;

    #[inline(always)]
    fn plan(&self, layout: Layout) -> Option<Step> {
        on_cursor!(self, |cursor| cursor.plan(layout))
    }

    #[inline(always)]
    fn plan_for<T>(&self) -> Option<Step> {
        on_cursor!(self, |cursor| cursor.plan_for::<T>())
    }

    #[inline(always)]
    fn position(&self) -> &Cell<*mut u8> {
        on_cursor!(self, |cursor| cursor.position())
    }

    #[inline]
    fn free_grains(&self) -> Range<*mut u8> {
        on_cursor!(self, |cursor| cursor.free_grains())
    }

    fn bump_exact(&self, layout: Layout) -> Option<NonNull<u8>> {
        on_cursor!(self, |cursor| cursor.bump_exact(layout))
    }

    #[inline(always)]
    fn whole(&self, block: NonNull<u8>) -> NonNull<u8> {
        on_cursor!(self, |cursor| cursor.whole(block))
    }

    #[inline(always)]
    fn is_last(&self, block: NonNull<u8>, size: usize) -> bool {
        on_cursor!(self, |cursor| cursor.is_last(block, size))
    }

    #[inline(always)]
    unsafe fn grow_last(
        &self,
        block: NonNull<u8>,
        size: usize,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        // SAFETY: the caller's promise.
        unsafe { on_cursor!(self, |cursor| cursor.grow_last(block, size, new)) }
    }

    #[inline(always)]
    unsafe fn cut(&self, block: NonNull<u8>, size: usize, new_size: usize) {
        if self.is_last(block, size) {
            self.0.note_peak();
            // SAFETY: the caller's promise.
            unsafe { on_cursor!(self, |cursor| cursor.cut(block, size, new_size)) }
        }
    }
}

// SAFETY: by the raw stack's invariant 2 and the contract of `rewind`.
unsafe impl<S: Side> Arena for RawEnd<S> {
    type Cursor = Self;

    #[inline(always)]
    fn cursor(&self) -> &Self {
        self
    }

    fn make_room(&self, layout: Layout) -> Result<(), AllocErrorKind> {
        if S::IS_TOP { self.0.make_room_above(layout) } else { self.0.make_room_below(layout) }
    }

    fn error(&self, cause: AllocErrorKind, size: usize, align: usize) -> AllocError {
        self.0.error(S::IS_TOP, cause, size, align)
    }
}
