//! A pool that grows in another allocator. The invariants are the parent module's.

use super::key::RawKey;
use super::{Pool, salt};
use crate::api::Allocator;
use crate::error::or_panic;
use crate::{AllocError, AllocErrorKind, Backing, Parent};

/// The first block has this many slots, as a `Vec`'s has.
const LEAST_SLOTS: usize = 4;

/// The capacity of a growing pool that has used so many `slots`.
pub(super) fn capacity_for(slots: usize) -> usize {
    let doubled = slots.max(LEAST_SLOTS).checked_next_power_of_two().unwrap_or(usize::MAX);
    if slots == 0 { 0 } else { doubled.min(u32::MAX as usize).max(slots) }
}

impl<T, A: Allocator> Pool<T, Parent<A>> {
    /// A pool that grows in `allocator`. An insert that finds it full takes time in proportion to its
    /// size: as in a `Vec`, the values move to a block twice as large. Their keys stay the same.
    /// [`reserve`](Self::reserve) does that ahead of time.
    ///
    /// ```
    /// let level = mem_alloc::Tlsf::with_capacity(1 << 16);
    /// let mut monsters = mem_alloc::Pool::new_in(&level);
    /// let keys = Vec::from_iter((0..100).map(|health| monsters.insert(health)));
    /// assert_eq!((monsters[keys[7]], monsters.capacity()), (7, 128));
    /// ```
    ///
    /// # Panics
    ///
    /// If the allocator refuses an empty block.
    #[must_use]
    #[track_caller]
    pub fn new_in(allocator: A) -> Self {
        or_panic(Self::try_new_in(allocator))
    }

    /// As [`new_in`](Self::new_in), but a refusal is an error.
    pub fn try_new_in(allocator: A) -> Result<Self, AllocError> {
        let pool = Self::try_with_exactly(0, salt::next(), |_| Parent::try_new(allocator, 0))?;
        Ok(pool.open_ended(true))
    }

    /// Takes time in proportion to the pool's size, and makes room for `additional` more values.
    ///
    /// # Panics
    ///
    /// If the size overflows, the allocator refuses, or the pool has a fixed capacity that is too small.
    #[track_caller]
    pub fn reserve(&mut self, additional: usize) {
        or_panic(self.try_reserve(additional));
    }

    /// As [`reserve`](Self::reserve), but a refusal is an error that leaves the pool as it was.
    pub fn try_reserve(&mut self, additional: usize) -> Result<(), AllocError> {
        let slots = self.slots.unavailable().saturating_add(additional);
        self.grow_to(slots).map_err(|cause| self.slots.error(cause, additional))
    }
}

impl<T, B: Backing> Pool<T, B> {
    /// Makes a vacant slot live, and grows if there is none. The caller then fills it.
    #[inline]
    pub(super) fn claim(&mut self) -> Result<RawKey, AllocErrorKind> {
        match self.slots.claim() {
            Err(AllocErrorKind::Full) if self.backing.can_relocate() => self.grow_and_claim(),
            claimed => claimed,
        }
    }

    #[cold]
    #[inline(never)]
    fn grow_and_claim(&mut self) -> Result<RawKey, AllocErrorKind> {
        self.grow_to(self.capacity().saturating_add(1))?;
        self.slots.claim()
    }

    /// Makes sure that there are so many `slots`.
    pub(super) fn grow_to(&mut self, slots: usize) -> Result<(), AllocErrorKind> {
        if slots <= self.capacity() {
            return Ok(());
        }
        if !(self.is_open_ended && self.backing.can_relocate()) {
            return Err(AllocErrorKind::Full);
        }
        let capacity = capacity_for(slots);
        let bytes = self.slots.backing_bytes(capacity).ok_or(AllocErrorKind::SizeOverflow)?;
        // SAFETY: the slots leave the old span for the new, which has their bytes and is theirs (2).
        let has_moved =
            unsafe { self.backing.relocate(bytes, &mut |span| self.slots.move_to(span, capacity)) };
        if has_moved { Ok(()) } else { Err(AllocErrorKind::BackingRefused) }
    }
}
