//! [`Rollback`], its iterators and its error.

// Invariants:
// 1. The history is told of a slot before its value is lent mutably, removed or inserted, and of each
//    slot that leaves the free list.
// 2. No slot of the pool is parked, and none of its pages is decommitted.

mod history;
mod iter;
mod marks;
mod restore;
mod tick;

use core::fmt;
use core::ops::{Deref, Index, IndexMut};

use history::History;
pub use history::TickError;
pub use iter::{IterMut, ValuesMut};

use super::key::RawKey;
use super::{DisjointError, Key, Pool, no_value};
use crate::error::or_panic;
use crate::{AllocError, Backing, Virtual};

/// A [`Pool`] that can go back to any of its last few ticks. It sees every change that is made through
/// `&mut`, but **none that is made through a `Cell`, an atomic or a lock** in a value.
///
/// The first time that a value is lent mutably or removed after a [`save`](Self::save), it is cloned
/// into the history. So saving and restoring cost what changed, and not what is stored. It
/// dereferences to the pool for everything that only reads.
///
/// ```
/// use mem_alloc::{Pool, Rollback};
///
/// let mut units = Rollback::new(Pool::with_capacity(100), 8);
/// let orc = units.insert(10);
/// units.save(0);
///
/// units[orc] -= 3;
/// let elf = units.insert(20);
/// units.save(1);
///
/// units.restore(0)?;
/// assert_eq!((units[orc], units.get(elf)), (10, None));
/// assert_eq!(units.insert(20), elf); // The same calls give the same keys again.
/// # Ok::<(), mem_alloc::pool::rollback::TickError>(())
/// ```
///
/// The history is on the global allocator, and takes 8 to 12 bytes and a value for each change that it
/// holds. Its lists grow as a `Vec` does, are used again by later ticks, and shrink after a spike.
pub struct Rollback<T, B: Backing = Virtual> {
    pool: Pool<T, B>,
    history: History<T>,
}

impl<T: Clone, B: Backing> Rollback<T, B> {
    /// How many saves the history of one that was deserialized holds: a quarter of a second at 60 ticks
    /// a second. For another number, call `Rollback::new(loaded.into_inner(), ticks)`.
    #[cfg(feature = "serde")]
    pub const LOADED_TICKS: usize = 16;

    /// Takes time in proportion to the slots that `pool` has used, and gives it a history of the last
    /// `ticks` saves.
    ///
    /// # Panics
    ///
    /// If `ticks` is 0.
    #[must_use]
    #[track_caller]
    pub fn new(mut pool: Pool<T, B>, ticks: usize) -> Self {
        assert!(ticks != 0, "a history must hold at least one tick");
        pool.slots.unpark_all();
        pool.slots.push_spare();
        Self { history: History::new(ticks, pool.slots.bounds(), pool.slots.seen()), pool }
    }

    /// Drops the history, in time that grows with it, and gives the pool back.
    pub fn into_inner(self) -> Pool<T, B> {
        self.pool
    }

    /// Takes time in proportion to what changed since the last save, and to the old values that it drops.
    /// It remembers the present state as `tick`. A full history forgets its oldest save, with the values
    /// that were cloned in that tick.
    ///
    /// Saving the latest tick again, as a game's loop does after a restore, replaces that save and
    /// forgets no other. If anything has changed since, that also costs what the tick before changed.
    pub fn save(&mut self, tick: u64) {
        self.pool.slots.tend();
        self.pool.slots.push_spare();
        self.history.begin(tick, self.pool.slots.bounds());
    }

    /// The ticks that can be restored, oldest first.
    pub fn ticks(&self) -> impl DoubleEndedIterator<Item = u64> {
        self.history.numbers()
    }

    /// Takes time in proportion to the history's length, and makes room for so many `changes` in each
    /// tick. If `T` needs no dropping, ticks that stay within that then make no heap call, while the
    /// pool stays within its present capacity.
    ///
    /// # Panics
    ///
    /// If the size overflows, or the global allocator refuses.
    #[track_caller]
    pub fn reserve_history(&mut self, changes: usize) {
        or_panic(self.try_reserve_history(changes));
    }

    /// As [`reserve_history`](Self::reserve_history), but a refusal is an error.
    pub fn try_reserve_history(&mut self, changes: usize) -> Result<(), AllocError> {
        self.history.try_reserve(changes, self.pool.capacity())
    }

    /// As [`Pool::insert`].
    #[inline]
    #[track_caller]
    pub fn insert(&mut self, value: T) -> Key<T> {
        self.insert_with(|_| value)
    }

    /// As [`Pool::try_insert`].
    #[inline]
    pub fn try_insert(&mut self, value: T) -> Result<Key<T>, AllocError<T>> {
        match self.claim() {
            // SAFETY: the slot was just claimed.
            Ok(key) => Ok(unsafe { self.pool.fill(key, |_| value) }),
            Err(error) => Err(error.with_value(value)),
        }
    }

    /// As [`Pool::insert_with`].
    #[inline]
    #[track_caller]
    pub fn insert_with(&mut self, make: impl FnOnce(Key<T>) -> T) -> Key<T> {
        or_panic(self.try_insert_with(make))
    }

    /// As [`Pool::try_insert_with`].
    #[inline]
    pub fn try_insert_with<F>(&mut self, make: F) -> Result<Key<T>, AllocError<F>>
    where
        F: FnOnce(Key<T>) -> T,
    {
        match self.claim() {
            // SAFETY: the slot was just claimed.
            Ok(key) => Ok(unsafe { self.pool.fill(key, make) }),
            Err(error) => Err(error.with_value(make)),
        }
    }

    #[inline]
    fn claim(&mut self) -> Result<RawKey, AllocError> {
        let free = self.pool.slots.free_count();
        let room = self.history.make_room_for_insert(self.pool.slots.seen());
        let key = room
            .and_then(|()| self.pool.claim())
            .map_err(|cause| self.pool.slots.error(cause, 1))?;
        self.history.note_insert(key, free);
        Ok(key)
    }

    /// As [`Pool::remove`].
    #[inline]
    pub fn remove(&mut self, key: Key<T>) -> Option<T> {
        self.touch(key)?;
        self.pool.remove(key)
    }

    /// As [`Pool::get_mut`]. The value counts as changed.
    #[inline(always)]
    pub fn get_mut(&mut self, key: Key<T>) -> Option<&mut T> {
        // SAFETY: a live slot holds a value, borrowed exclusively with the pool.
        self.touch(key).map(|key| unsafe { self.pool.slot(key).as_mut() })
    }

    /// As [`Pool::get_disjoint_mut`], in time that grows with `N`². The values count as changed.
    #[inline]
    pub fn get_disjoint_mut<const N: usize>(
        &mut self,
        keys: [Key<T>; N],
    ) -> Result<[&mut T; N], DisjointError> {
        for key in keys {
            self.touch(key);
        }
        self.pool.get_disjoint_mut(keys)
    }

    /// Visits every value, at the cost of [`Pool::iter`], and drops those for which `keep` is false.
    /// Only those count as changed.
    pub fn retain(&mut self, mut keep: impl FnMut(Key<T>, &T) -> bool) {
        let seal = self.pool.slots.seal;
        self.pool.retain(|key, value| {
            let is_kept = keep(key, value);
            if !is_kept {
                self.history.note_value(seal.open(key), value);
            }
            is_kept
        });
    }

    /// As [`Pool::clear`], in time that grows with the slots used since the last one.
    pub fn clear(&mut self) {
        self.retain(|_, _| false);
        self.pool.slots.push_spare();
        self.history.note_all_taken(self.pool.slots.stacked());
        self.pool.slots.reset();
    }

    /// Finds a live value and tells the history of it (1).
    #[inline(always)]
    fn touch(&mut self, key: Key<T>) -> Option<RawKey> {
        let key = self.pool.slots.find(key)?;
        // SAFETY: a live slot holds a value.
        self.history.note_value(key, unsafe { self.pool.slot(key).as_ref() });
        Some(key)
    }
}

impl<T, B: Backing> Deref for Rollback<T, B> {
    type Target = Pool<T, B>;

    #[inline]
    fn deref(&self) -> &Pool<T, B> {
        &self.pool
    }
}

impl<T, B: Backing> Index<Key<T>> for Rollback<T, B> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, key: Key<T>) -> &T {
        &self.pool[key]
    }
}

impl<T: Clone, B: Backing> IndexMut<Key<T>> for Rollback<T, B> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, key: Key<T>) -> &mut T {
        let Some(value) = self.get_mut(key) else { no_value(key) };
        value
    }
}

impl<T: fmt::Debug, B: Backing> fmt::Debug for Rollback<T, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pool.fmt(f)
    }
}

/// Writes the pool as it is now, at the cost of that, and nothing of the history, so peers that keep
/// different numbers of ticks write the same bytes. It also loads as a [`Pool`].
#[cfg(feature = "serde")]
impl<T: serde::Serialize, B: Backing> serde::Serialize for Rollback<T, B> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.pool.serialize(serializer)
    }
}

/// Loads the pool, at the cost of that, and gives it an empty history for
/// [`LOADED_TICKS`](Self::LOADED_TICKS) saves.
#[cfg(feature = "serde")]
impl<'de, T: Clone, B: Backing> serde::Deserialize<'de> for Rollback<T, B>
where
    Pool<T, B>: serde::Deserialize<'de>,
{
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Pool::deserialize(deserializer).map(|pool| Self::new(pool, Self::LOADED_TICKS))
    }
}
