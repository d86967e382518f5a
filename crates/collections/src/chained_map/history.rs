//! Where a walk over the table starts.
//!
//! This is safe code, but `table` relies on it: `start` names only buckets that exist.

use core::hash::BuildHasher;

use crate::DefaultHashBuilder;
use crate::map::scale;

/// A digest of the keys that a map has been given, which chooses where its iteration starts.
///
/// If iteration always started at the same place, a cache that evicts the first entries that it
/// sees would only ever evict there. The survivors would crowd the other end of the table, and each
/// walk would begin with a long empty stretch. So the start moves with every insert and removal. It
/// follows from the map's own calls alone, and is the same on every platform.
#[derive(Clone, Copy)]
pub(super) struct History(u64);

impl History {
    pub(super) const NEW: Self = Self(0);

    #[inline(always)]
    pub(super) fn record_insert(&mut self, hash: u64) {
        self.0 = self.0.wrapping_add(hash);
    }

    /// One of `0..buckets`, or 0 if the map is empty. Removals show in `len`, so they record nothing.
    ///
    /// It is the fuller of two buckets. With one, a cache that evicts a single entry at a time would
    /// take from a crowded bucket no faster than it adds to it, and the crowd would never shrink.
    #[inline]
    pub(super) fn start(self, len: usize, buckets: usize, load: impl Fn(usize) -> usize) -> usize {
        if len == 0 {
            return 0;
        }
        let random = DefaultHashBuilder::default().hash_one((self.0, len));
        let [first, second] =
            [random, random.rotate_left(u64::BITS / 2)].map(|random| scale(random, buckets));
        if load(second) > load(first) { second } else { first }
    }
}
