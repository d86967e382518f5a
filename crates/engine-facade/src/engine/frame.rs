//! What a subsystem is given on each update.

use std::hash::Hash;
use std::ops::Deref;

use collections::{Array, DefaultHashBuilder, HashMap, HashSet};
use core_lifecycle::Quit;
use mem_alloc::FrameRing;
use mem_defrag::SharedHeap;

/// A vector on frame memory. Its `freeze` keeps it for the next frame with no copy.
pub type FrameVec<'f, T> = Array<T, &'f FrameRing>;
/// A string on frame memory. Its `freeze` keeps it for the next frame with no copy.
pub type FrameString<'f> = collections::String<&'f FrameRing>;
/// A hash map on frame memory.
pub type FrameMap<'f, K, V> = HashMap<K, V, DefaultHashBuilder, &'f FrameRing>;
/// A hash set on frame memory.
pub type FrameSet<'f, T> = HashSet<T, DefaultHashBuilder, &'f FrameRing>;

/// The present frame and its memory, which lasts through this frame and the next.
///
/// It dereferences to its [`FrameRing`], so `frame.alloc(x)`, `frame.keep(x)` and
/// `frame.get(kept)` work on it. It stays on its thread: take `frame.lanes()`, and send that to
/// the workers.
#[derive(Debug)]
pub struct Frame {
    ring: FrameRing,
    heap: SharedHeap,
    number: u64,
    quit: Quit,
}

impl Frame {
    pub(super) fn new(ring: FrameRing, heap: SharedHeap, quit: Quit) -> Self {
        Self { ring, heap, number: 0, quit }
    }

    pub(super) fn begin_next(&mut self) {
        self.number += 1;
        self.ring.flip();
    }

    /// How many frames have begun: 1 during the first.
    #[inline]
    #[must_use]
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Asks the engine to end after this frame.
    pub fn quit(&self) {
        self.quit.request();
    }

    /// The engine's heap, for assets and other large blocks that come and go. It is defragmented
    /// a little after each frame.
    #[inline]
    #[must_use]
    pub fn heap(&self) -> &SharedHeap {
        &self.heap
    }

    /// The frame's memory as an allocator, for any container's `new_in`.
    #[inline]
    #[must_use]
    pub fn allocator(&self) -> &FrameRing {
        &self.ring
    }

    /// An empty vector.
    #[inline]
    #[must_use]
    pub fn vec<T>(&self) -> FrameVec<'_, T> {
        Array::new_in(&self.ring)
    }

    /// An empty string.
    #[inline]
    #[must_use]
    pub fn string(&self) -> FrameString<'_> {
        FrameString::new_in(&self.ring)
    }

    /// An empty map, which iterates in the same order in every run of one build. For an order
    /// that is the same on every platform, put a `ChainedMap` on [`allocator`](Self::allocator).
    #[inline]
    #[must_use]
    pub fn map<K: Eq + Hash, V>(&self) -> FrameMap<'_, K, V> {
        HashMap::new_in(&self.ring)
    }

    /// An empty set, whose order repeats as that of a [`map`](Self::map) does.
    #[inline]
    #[must_use]
    pub fn set<T: Eq + Hash>(&self) -> FrameSet<'_, T> {
        HashSet::new_in(&self.ring)
    }
}

impl Deref for Frame {
    type Target = FrameRing;

    #[inline]
    fn deref(&self) -> &FrameRing {
        &self.ring
    }
}
