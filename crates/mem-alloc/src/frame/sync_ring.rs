//! A ring that threads can share.
//!
//! Invariants:
//! 1. No `&self` call writes the ring's own cursor or reaches its backing, and no `&FrameRing`
//!    leaves this module.

use super::{FrameRef, FrameRing, Lane, Lanes};
use crate::{AllocError, Backing, Stats, Virtual};

/// A [`FrameRing`] that is `Sync`, for an ECS resource or any other shared owner. Every thread
/// allocates through a [`Lane`]. A flip still takes `&mut self`, so there is no lock.
///
/// Make one with [`FrameRing::into_sync`].
///
/// ```
/// let mut frames = mem_alloc::FrameRing::<2>::with_capacity(1 << 20).into_sync();
/// let kept = std::thread::scope(|threads| {
///     threads.spawn(|| frames.lane().keep_str("hit")).join().unwrap()
/// });
/// frames.flip();
/// assert_eq!(frames.get(kept), Some("hit"));
/// ```
pub struct SyncFrameRing<const N: usize = 2, B: Backing = Virtual>(FrameRing<N, B>);

// SAFETY: the cursor and the backing are all that keep a ring from being `Sync`. Shared calls only
// read the one and never use the other (1). The rest is what `Lanes` shares.
unsafe impl<const N: usize, B: Backing> Sync for SyncFrameRing<N, B> {}

static_assertions::assert_impl_all!(SyncFrameRing: Send, Sync);

impl<const N: usize, B: Backing> FrameRing<N, B> {
    /// Makes the ring shareable between threads. What it has kept stays readable.
    #[must_use]
    pub fn into_sync(mut self) -> SyncFrameRing<N, B> {
        // Only lanes allocate from now on, and they could not reach that room.
        self.unclaim_room();
        SyncFrameRing(self)
    }
}

impl<const N: usize, B: Backing> SyncFrameRing<N, B> {
    /// A new lane into the present frame. Take one for each task, and not for each value.
    #[inline]
    #[must_use]
    pub fn lane(&self) -> Lane<'_> {
        self.lanes().lane()
    }

    /// As [`FrameRing::lanes`], for code that serves both kinds of ring.
    #[inline]
    #[must_use]
    pub fn lanes(&self) -> Lanes<'_> {
        self.0.lanes()
    }

    /// As [`FrameRing::get`].
    #[inline(always)]
    #[must_use]
    pub fn get<T: ?Sized>(&self, kept: FrameRef<T>) -> Option<&T> {
        self.0.get(kept)
    }

    /// As [`FrameRing::stats`]. The room that lanes hold counts as used.
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.0.stats()
    }

    /// As [`FrameRing::flip`].
    pub fn flip(&mut self) {
        self.0.flip();
    }

    /// As [`FrameRing::prefault`], in time that grows with `bytes`.
    pub fn prefault(&mut self, bytes: usize) -> Result<(), AllocError> {
        self.0.prefault(bytes)
    }

    /// As [`FrameRing::trim`], in time that grows with `max_bytes`.
    pub fn trim(&mut self, max_bytes: usize) -> usize {
        self.0.trim(max_bytes)
    }
}

impl<const N: usize, B: Backing> core::fmt::Debug for SyncFrameRing<N, B> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_tuple("SyncFrameRing").field(&self.0).finish()
    }
}
