//! Exact copies of a pool. The invariants are the parent module's.

use core::mem;

use super::Pool;
use super::columns::ValueArray;
use super::cursor::Cursor;
use super::slots::Slots;
use crate::api::Allocator;
use crate::error::or_panic;
use crate::{AllocError, Backing, Parent, Virtual, debug_checks};

impl<T: Clone, B: Backing> Pool<T, B> {
    /// Takes time in proportion to the slots that have been used, and makes an exact copy in
    /// `allocator`.
    ///
    /// # Panics
    ///
    /// If the allocator refuses.
    #[must_use]
    #[track_caller]
    pub fn clone_in<A: Allocator>(&self, allocator: A) -> Pool<T, Parent<A>> {
        or_panic(self.try_clone_in(allocator))
    }

    /// As [`clone_in`](Self::clone_in), but a refusal is an error.
    pub fn try_clone_in<A: Allocator>(
        &self,
        allocator: A,
    ) -> Result<Pool<T, Parent<A>>, AllocError> {
        // A reservation's worth of slots costs nothing here, but would there.
        let capacity = match self.is_open_ended && !self.backing.can_relocate() {
            true => super::grow::capacity_for(self.slots.seen()),
            false => self.capacity(),
        };
        self.try_clone_on(capacity, |bytes| Parent::try_new(allocator, bytes))
    }

    fn try_clone_on<C: Backing, V>(
        &self,
        capacity: usize,
        backing_of: impl FnOnce(usize) -> Result<C, AllocError<V>>,
    ) -> Result<Pool<T, C>, AllocError> {
        let empty = Pool::try_with_exactly(capacity, self.slots.salt, backing_of)?;
        let mut copy = empty.open_ended(self.is_open_ended);
        copy.try_clone_from(self).map(|()| copy)
    }

    /// Takes time in proportion to the slots that either pool has used, and makes this one a copy of
    /// `source`, whatever their backings.
    ///
    /// It keeps its own backing and capacity, so it is refused, and changes nothing, if `source` has
    /// used more slots than this pool can have. A slot that is live in both is copied by
    /// [`Clone::clone_from`]. If that, a clone or a destructor panics, the pool is left with some of
    /// its old keys, each with its old value or the new one.
    pub fn try_clone_from<C: Backing>(&mut self, source: &Pool<T, C>) -> Result<(), AllocError> {
        let seen = source.slots.seen();
        let room = self.grow_to(seen).and_then(|()| self.slots.prepare(seen));
        room.map_err(|cause| self.slots.error(cause, seen))?;
        let goes_by_slot = mem::needs_drop::<T>() || debug_checks::ENABLED;
        if goes_by_slot {
            self.retain(|key, _| source.slots.live_word(key.index()).is_some());
        } else {
            self.slots.reset();
        }

        let (from, to) = (source.slots.values::<T>(), self.slots.values::<T>());
        let mut added = Added { slots: &self.slots, values: to, of: source.slots.cursor(), end: 0 };
        // SAFETY: the source's live slots hold values (1), and are prepared here, where each holds
        // one exactly if it is live. Afterwards all do, and no others, as the copied slots say.
        unsafe {
            source.slots.cursor().fold_by_word((), |(), key| {
                let (value, mut place) = (from.add(key.index()).as_ref(), to.add(key.index()));
                if goes_by_slot && added.slots.live_word(key.index()).is_some() {
                    place.as_mut().clone_from(value);
                } else {
                    added.slots.retake(key.index());
                    debug_checks::hand_out(place.cast(), size_of::<T>());
                    place.write(value.clone());
                }
                added.end = key.index() + 1;
            });
            mem::forget(added);
            self.slots.copy_from(&source.slots);
        }
        // Before the copy, a search would find every page of a pool that was reset to be free.
        self.slots.tend();
        Ok(())
    }

    /// Whether a copy of `source` in this pool's backing would play on as `source` does.
    fn can_stand_in_for(&self, source: &Self) -> bool {
        let can_grow = self.is_open_ended && self.backing.can_relocate();
        self.is_open_ended == source.is_open_ended
            && (can_grow || self.capacity() == source.capacity())
    }
}

/// Drops the clones that are in slots not yet live, if a later one panics.
struct Added<'a, T> {
    slots: &'a Slots,
    values: ValueArray<T>,
    /// The source's live slots. Those below `end` have been copied.
    of: Cursor,
    end: usize,
}

impl<T> Drop for Added<'_, T> {
    fn drop(&mut self) {
        // SAFETY: the source is still borrowed, and each such slot holds a clone that nothing owns.
        unsafe {
            while let Some(key) = self.of.next().filter(|key| key.index() < self.end) {
                if self.slots.live_word(key.index()).is_none() {
                    let value = self.values.add(key.index());
                    value.drop_in_place();
                    debug_checks::retire(value.cast(), size_of::<T>());
                }
            }
        }
    }
}

impl<T: Clone> Pool<T> {
    /// As [`clone`](Self::clone), but a refusal is an error.
    pub fn try_clone(&self) -> Result<Self, AllocError> {
        self.try_clone_on(self.capacity(), Virtual::try_new)
    }
}

/// Takes time in proportion to the slots that have been used. The copy has the same capacity, accepts
/// the same keys, and gives the same keys for the same calls.
///
/// `clone_from` allocates nothing if the two pools were made alike, unless they are from
/// [`new_in`](Pool::new_in) and the source has used more slots than this one has.
impl<T: Clone> Clone for Pool<T> {
    #[track_caller]
    fn clone(&self) -> Self {
        or_panic(self.try_clone())
    }

    #[track_caller]
    fn clone_from(&mut self, source: &Self) {
        if self.can_stand_in_for(source) {
            or_panic(self.try_clone_from(source));
        } else {
            *self = source.clone();
        }
    }
}

/// As for a pool on [`Virtual`], in a clone of the allocator. Threads may share a pool, so that must be
/// `Sync`. For any other, there are [`Pool::clone_in`] and [`Pool::try_clone_from`].
impl<T: Clone, A: Allocator + Clone + Sync> Clone for Pool<T, Parent<A>> {
    #[track_caller]
    fn clone(&self) -> Self {
        self.clone_in(self.backing.allocator().clone())
    }

    #[track_caller]
    fn clone_from(&mut self, source: &Self) {
        if self.can_stand_in_for(source) {
            or_panic(self.try_clone_from(source));
        } else {
            *self = source.clone_in(self.backing.allocator().clone());
        }
    }
}
