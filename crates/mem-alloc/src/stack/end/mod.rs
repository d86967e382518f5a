//! One end of a double stack.
//!
//! Invariants:
//! 1. An `End` is the only way to its side of the stack, and shares a thread with the other one.
//! 2. Whatever frees blocks that are not its own takes `&mut self`, and if they may have been
//!    kept, it takes a new stamp first.

mod methods;

use core::fmt;

use super::marker::{Marker, MarkerError, Markers};
use super::scope::Scope;
use super::side::{RawEnd, Side};
use crate::bump::{Arena, impl_allocator};
use crate::frame::keep::Keeper;
use crate::frame::{Stamp, Stamped};
use crate::{FrameAllocator, FrameRef, Stats};

/// What an end remembers from one split to the next.
#[derive(Debug)]
pub(super) struct EndState {
    markers: Markers,
    pub(super) stamp: Stamp,
}

impl EndState {
    pub(super) fn new() -> Self {
        Self { markers: Markers::default(), stamp: Stamp::new(0) }
    }
}

/// The bottom or the top of a [`DoubleStack`](crate::DoubleStack), from
/// [`split`](crate::DoubleStack::split). It works as a [`Stack`](crate::Stack) does, and can grow
/// until it meets the other end.
///
/// A reference from `alloc` borrows only this end, so the other can be reset meanwhile. The `keep`
/// methods return a [`FrameRef`], which can be stored after the split has ended. `&End` is an
/// [`Allocator`](crate::api::Allocator). Dropping an end frees nothing.
pub struct End<'a, S: Side> {
    raw: &'a RawEnd<S>,
    state: &'a mut EndState,
}

static_assertions::assert_not_impl_any!(End<'static, super::Top>: Send, Sync);

impl<'a, S: Side> End<'a, S> {
    /// # Safety
    ///
    /// Invariant 1, and `state` is that of this side of this stack.
    #[inline]
    pub(super) unsafe fn new(raw: &'a RawEnd<S>, state: &'a mut EndState) -> Self {
        Self { raw, state }
    }

    #[inline(always)]
    fn arena(&self) -> &RawEnd<S> {
        self.raw
    }

    /// Reads a value that was kept at this end. `None` after any `reset` or `rewind` of this end.
    #[inline]
    #[must_use]
    pub fn get<T: ?Sized>(&self, kept: FrameRef<T>) -> Option<&T> {
        // SAFETY: the stamp cannot change while this end is borrowed (2).
        unsafe { kept.read(&self.state.stamp) }
    }

    /// Frees every block of this end and cancels its markers.
    #[inline]
    pub fn reset(&mut self) {
        self.state.stamp = Stamp::new(0);
        self.state.markers.close_all();
        // SAFETY: invariant 2.
        unsafe { self.raw.rewind(0) };
        self.raw.stack().leave_gap();
    }

    /// Runs `body` in a [`Scope`], whose blocks are freed when it returns or panics. What was
    /// kept before it stays readable afterwards.
    #[inline]
    pub fn scope<'env, R>(
        &'env mut self,
        body: impl for<'s> FnOnce(&mut Scope<'s, 'env, S>) -> R,
    ) -> R {
        // SAFETY: this side is ours (1) and is mutably borrowed. A scope cannot keep a value.
        let result = unsafe { Scope::run(self.raw, body) };
        self.raw.stack().leave_gap();
        result
    }

    /// As [`Stack::marker`](crate::Stack::marker).
    pub fn marker(&self) -> Marker {
        self.state.markers.open(self.raw.depth())
    }

    /// Frees everything beyond `marker`, which must be this end's newest. Every [`FrameRef`] to
    /// this end then reads as `None`, also one from before the marker.
    pub fn rewind(&mut self, marker: Marker) -> Result<(), MarkerError> {
        let depth = self.state.markers.close(marker)?;
        self.state.stamp = Stamp::new(0);
        // SAFETY: this was our depth when the marker was made; invariant 2.
        unsafe { self.raw.rewind(depth) };
        self.raw.stack().leave_gap();
        Ok(())
    }

    /// Releases the newest marker and keeps the blocks beyond it.
    pub fn unmark(&self, marker: Marker) -> Result<(), MarkerError> {
        self.state.markers.close(marker).map(drop)
    }

    /// This end's `used` and `peak`, with the whole stack's `committed` and `capacity`.
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.raw.stats()
    }
}

// SAFETY: invariant 2.
unsafe impl<S: Side> Stamped for End<'_, S> {
    #[inline]
    fn stamp(&self) -> Stamp {
        self.state.stamp
    }
}

// SAFETY: `raw` is the side that only this end uses (1), and so the one that its stamp names.
unsafe impl<S: Side> Keeper for End<'_, S> {
    #[inline(always)]
    fn stamped_arena(&self) -> &impl Arena {
        self.raw
    }
}

impl<S: Side> FrameAllocator for End<'_, S> {}

impl_allocator!([S: Side] End<'_, S>);

impl<S: Side> fmt::Debug for End<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("End")
            .field("name", &self.raw.stack().name)
            .field("stats", &self.stats())
            .finish()
    }
}
