//! [`Pool`], its keys, its iterators, its saves and its history.

// Invariants:
// 1. A slot holds a value, which the pool owns, exactly if it is live. A slot is released before
//    its value is dropped, so a panic in `Drop` cannot drop it twice.
// 2. The slots were made for `T`'s layout, in the span of `backing`.

mod clone;
mod columns;
mod cursor;
mod generation;
mod grow;
mod iter;
mod key;
#[cfg(feature = "serde")]
mod outline;
pub mod rollback;
mod salt;
#[cfg(feature = "serde")]
mod saving;
mod set_bits;
mod slots;

use core::alloc::Layout;
use core::marker::PhantomData;
use core::ops::{Index, IndexMut};
use core::ptr::NonNull;
use core::{fmt, mem};

use columns::Columns;
pub use iter::{Drain, IntoIter, Iter, IterMut, Keys, Values, ValuesMut};
use key::RawKey;
pub use key::{DisjointError, Key};
pub use rollback::Rollback;
#[cfg(feature = "serde")]
pub use saving::SavedPool;
use slots::{KIND, Slots};

use crate::api::Allocator;
use crate::debug_checks::{self, RedZone};
use crate::error::or_panic;
use crate::{AllocError, AllocErrorKind, Backing, Parent, Stats, Virtual};

/// Stores values of one type, such as entities or bullets, and names each by a [`Key`] that can be
/// copied and stored anywhere. Once a value is removed, its key finds nothing. Insert, remove and
/// lookup are O(1), and nothing moves, except when a pool from [`new_in`](Self::new_in) grows.
///
/// Choose it where you would a slot map. If you only iterate, and nothing refers to a value, an
/// array is faster. For owning boxes in place of keys, choose a [`BlockPool`](crate::BlockPool).
///
/// ```
/// let mut bullets = mem_alloc::Pool::with_capacity(2);
/// let first = bullets.insert("first");
/// assert_eq!(bullets.remove(first), Some("first"));
///
/// let second = bullets.insert("second"); // in the same slot
/// assert_eq!(bullets.get(first), None);
/// assert_eq!(bullets[second], "second");
/// ```
///
/// A pool that was cloned, or saved and loaded with the `serde` feature, plays on as the original
/// does: old keys work, dead keys stay dead, and the same calls give the same keys. [`Rollback`] goes
/// back to an earlier tick without copying the whole pool.
///
/// Beside its value, a slot takes 8 bytes and 2 bits of the backing. [`stats`](Self::stats),
/// [`prefault`](Self::prefault) and errors count only the bytes of values.
///
/// Beyond the first MiB and what was prefaulted, pages that no value touches go back to the OS within
/// seconds. The pool finds them inside later removals and mutable iterations, which now and then spend up
/// to 0.3 ms on it. That changes no key.
///
/// A slot that has held 2³⁰ values is retired, so that no stale key ever comes back to life. The
/// pool then holds one value fewer. A key has less room to count where its index is large, so a slot
/// beyond the first 2²¹ is retired after 2²⁴ values, and one beyond the first 2²⁵ after 2¹⁷.
pub struct Pool<T, B: Backing = Virtual> {
    slots: Slots,
    values: PhantomData<T>,
    /// Whether it was made with no capacity in mind. It then grows if its backing can, and its saves
    /// leave out the capacity, which differs between machines.
    is_open_ended: bool,
    backing: B,
}

impl<T> Pool<T> {
    /// A pool that grows within a reservation of [`Virtual::DEFAULT_BYTES`].
    ///
    /// # Panics
    ///
    /// If the OS gives no address space.
    #[must_use]
    #[track_caller]
    pub fn new() -> Self {
        or_panic(Self::try_new())
    }

    /// As [`new`](Self::new), but a refusal is an error.
    pub fn try_new() -> Result<Self, AllocError> {
        Ok(Self::with_backing(Virtual::try_default()?).open_ended(true))
    }

    /// A pool for exactly `capacity` values. Memory is committed as it fills.
    ///
    /// # Panics
    ///
    /// If the size overflows, `capacity` is above `u32::MAX`, or the OS refuses.
    #[must_use]
    #[track_caller]
    pub fn with_capacity(capacity: usize) -> Self {
        or_panic(Self::try_with_capacity(capacity))
    }

    /// As [`with_capacity`](Self::with_capacity), but a refusal is an error.
    pub fn try_with_capacity(capacity: usize) -> Result<Self, AllocError> {
        Self::try_with_exactly(capacity, salt::next(), Virtual::try_new)
    }
}

impl<T> Default for Pool<T> {
    #[track_caller]
    fn default() -> Self {
        Self::new()
    }
}

impl<T, A: Allocator> Pool<T, Parent<A>> {
    /// A pool for exactly `capacity` values, in one block of `allocator`.
    ///
    /// # Panics
    ///
    /// If the size overflows, `capacity` is above `u32::MAX`, or the allocator refuses.
    #[must_use]
    #[track_caller]
    pub fn with_capacity_in(capacity: usize, allocator: A) -> Self {
        or_panic(Self::try_with_capacity_in(capacity, allocator))
    }

    /// As [`with_capacity_in`](Self::with_capacity_in), but a refusal is an error.
    pub fn try_with_capacity_in(capacity: usize, allocator: A) -> Result<Self, AllocError> {
        Self::try_with_exactly(capacity, salt::next(), |bytes| Parent::try_new(allocator, bytes))
    }
}

impl<T, B: Backing> Pool<T, B> {
    /// A pool for as many values as fit in `backing`.
    #[must_use]
    pub fn with_backing(backing: B) -> Self {
        Self::with_at_most(usize::MAX, RedZone::NONE, salt::next(), backing)
    }

    fn try_with_exactly<V>(
        capacity: usize,
        salt: u32,
        backing_of: impl FnOnce(usize) -> Result<B, AllocError<V>>,
    ) -> Result<Self, AllocError> {
        let size = capacity.saturating_mul(size_of::<T>());
        let error = |cause| AllocError::new(KIND, cause, size, align_of::<T>());
        let red_zone = RedZone::after(size_of::<T>(), align_of::<T>());
        let bytes = Columns::backing_bytes(red_zone.pad(Layout::new::<T>()), capacity)
            .ok_or_else(|| error(AllocErrorKind::SizeOverflow))?;
        let backing = backing_of(bytes).map_err(|refusal| error(refusal.kind()))?;
        Ok(Self::with_at_most(capacity, red_zone, salt, backing))
    }

    fn with_at_most(capacity: usize, red_zone: RedZone, salt: u32, backing: B) -> Self {
        let value = red_zone.pad(Layout::new::<T>());
        // SAFETY: we keep the backing beside the slots, and make no other use of it (2).
        let slots = unsafe { Slots::new(backing.span(), value, red_zone, capacity, salt) };
        Self { slots, values: PhantomData, is_open_ended: false, backing }
    }

    fn open_ended(mut self, is_open_ended: bool) -> Self {
        self.is_open_ended = is_open_ended;
        self
    }

    /// Names the pool in its errors.
    #[must_use]
    pub fn named(mut self, name: &'static str) -> Self {
        self.slots.name = crate::process::lasting(name);
        self
    }

    /// How many values the pool holds.
    #[inline]
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// Whether the pool holds no value.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many slots the pool has. Only a pool from [`new_in`](Self::new_in) gains more as it fills.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.slots.capacity()
    }

    /// Stores `value`, in O(1) unless it makes a pool from [`new_in`](Self::new_in) grow. It takes the
    /// slot that was freed last if there is one.
    ///
    /// # Panics
    ///
    /// If the pool is full.
    #[inline]
    #[track_caller]
    pub fn insert(&mut self, value: T) -> Key<T> {
        self.insert_with(|_| value)
    }

    /// As [`insert`](Self::insert), but a refusal is an error that gives the value back.
    #[inline]
    pub fn try_insert(&mut self, value: T) -> Result<Key<T>, AllocError<T>> {
        match self.claim() {
            // SAFETY: the slot was just claimed.
            Ok(key) => Ok(unsafe { self.fill(key, |_| value) }),
            Err(cause) => Err(self.slots.error(cause, 1).with_value(value)),
        }
    }

    /// Stores what `make` returns, given the key that it will have. If `make` panics, nothing is
    /// stored and that key is stale.
    ///
    /// # Panics
    ///
    /// If the pool is full.
    #[inline]
    #[track_caller]
    pub fn insert_with(&mut self, make: impl FnOnce(Key<T>) -> T) -> Key<T> {
        match self.claim() {
            // SAFETY: the slot was just claimed.
            Ok(key) => unsafe { self.fill(key, make) },
            Err(cause) => self.slots.refuse(cause),
        }
    }

    /// As [`insert_with`](Self::insert_with), but a refusal is an error that gives `make` back.
    #[inline]
    pub fn try_insert_with<F>(&mut self, make: F) -> Result<Key<T>, AllocError<F>>
    where
        F: FnOnce(Key<T>) -> T,
    {
        match self.claim() {
            // SAFETY: the slot was just claimed.
            Ok(key) => Ok(unsafe { self.fill(key, make) }),
            Err(cause) => Err(self.slots.error(cause, 1).with_value(make)),
        }
    }

    /// # Safety
    ///
    /// `key` is live, and its slot has no value yet.
    #[inline]
    unsafe fn fill(&mut self, key: RawKey, make: impl FnOnce(Key<T>) -> T) -> Key<T> {
        struct ReleaseOnPanic<'a, T>(&'a mut Slots, RawKey, NonNull<T>);

        impl<T> Drop for ReleaseOnPanic<'_, T> {
            #[inline]
            fn drop(&mut self) {
                // SAFETY: the key is live, and releasing its empty slot restores invariant 1.
                unsafe {
                    self.0.release(self.1);
                    debug_checks::retire(self.2.cast(), size_of::<T>());
                }
            }
        }

        let sealed = self.slots.seal.close(key);
        // SAFETY: the key is live, so its slot is usable; the write restores invariant 1.
        unsafe {
            let slot = self.slot(key);
            let guard = ReleaseOnPanic(&mut self.slots, key, slot);
            debug_checks::hand_out(slot.cast(), size_of::<T>());
            slot.write(make(sealed));
            mem::forget(guard);
        }
        sealed
    }

    /// Takes out the value of `key`, which is stale from then on.
    #[inline]
    pub fn remove(&mut self, key: Key<T>) -> Option<T> {
        let key = self.slots.find(key)?;
        // SAFETY: the key is live, and releasing it passes the value to us (1).
        unsafe {
            let slot = self.slot(key);
            self.slots.release(key);
            let value = slot.read();
            debug_checks::retire(slot.cast(), size_of::<T>());
            Some(value)
        }
    }

    /// Drops every value, at the cost of [`iter`](Self::iter), or in O(1) if `T` needs no dropping.
    /// Dropping the pool costs the same.
    ///
    /// All keys become stale. If a destructor panics, the values not yet reached stay in the pool.
    pub fn clear(&mut self) {
        if (mem::needs_drop::<T>() || debug_checks::ENABLED) && !self.is_empty() {
            self.retain(|_, _| false);
        }
        self.slots.clear();
    }

    /// Whether `key` names a value.
    #[inline]
    pub fn contains(&self, key: Key<T>) -> bool {
        self.slots.find(key).is_some()
    }

    /// The value of `key`, unless it was removed.
    #[inline]
    pub fn get(&self, key: Key<T>) -> Option<&T> {
        // SAFETY: a live slot holds a value (1), borrowed with the pool.
        self.find(key).map(|slot| unsafe { slot.as_ref() })
    }

    /// As [`get`](Self::get), mutably.
    #[inline]
    pub fn get_mut(&mut self, key: Key<T>) -> Option<&mut T> {
        // SAFETY: a live slot holds a value (1), borrowed exclusively with the pool.
        self.find(key).map(|mut slot| unsafe { slot.as_mut() })
    }

    /// Several values at once, mutably, in time that grows with `N`². No key may be dead or repeated.
    ///
    /// ```
    /// let mut health = mem_alloc::Pool::with_capacity(2);
    /// let (bat, knight) = (health.insert(5), health.insert(20));
    /// let [drinker, victim] = health.get_disjoint_mut([bat, knight])?;
    /// (*drinker, *victim) = (*drinker + 3, *victim - 3);
    /// assert!(health.get_disjoint_mut([bat, bat]).is_err());
    /// # Ok::<(), mem_alloc::pool::DisjointError>(())
    /// ```
    #[inline]
    pub fn get_disjoint_mut<const N: usize>(
        &mut self,
        keys: [Key<T>; N],
    ) -> Result<[&mut T; N], DisjointError> {
        let mut found = [RawKey::new(0, 0); N];
        for (at, key) in keys.into_iter().enumerate() {
            found[at] = self.slots.find(key).ok_or(DisjointError::Dead(at))?;
            if found[..at].iter().any(|earlier| earlier.index() == found[at].index()) {
                return Err(DisjointError::Repeated(at));
            }
        }
        // SAFETY: every key is live (1), and no two have the same slot.
        Ok(found.map(|key| unsafe { self.slot(key).as_mut() }))
    }

    /// The bytes that values use.
    pub fn stats(&self) -> Stats {
        self.slots.stats()
    }

    /// Commits and touches the slots of the first `bytes` of values, in time that grows with `bytes`
    /// and with the number of free slots that [`trim`](Self::trim) has looked at.
    ///
    /// Filling those slots then takes no page fault. `usize::MAX` means all. On Linux it asks for
    /// huge pages, which speed up random access to a large pool.
    pub fn prefault(&mut self, bytes: usize) -> Result<(), AllocError> {
        self.slots.prefault(bytes)
    }

    /// Gives up to `max_bytes` of idle pages back to the OS, in time that grows with `max_bytes`, and
    /// says how many bytes that was.
    ///
    /// A page is idle if no value touches it. A call looks at no more than `max_bytes` of free
    /// slots, oldest first, and the next call carries on: one that returns 0 may still have made
    /// progress, if `max_bytes` is at least a page. The slots' bookkeeping is kept, since it is what
    /// keeps stale keys stale. An empty pool then fills from its first slot again. A page that had gone
    /// back by itself may be counted too.
    pub fn trim(&mut self, max_bytes: usize) -> usize {
        self.slots.trim(max_bytes)
    }

    #[inline]
    fn find(&self, key: Key<T>) -> Option<NonNull<T>> {
        // SAFETY: the key was just checked.
        self.slots.find(key).map(|key| unsafe { self.slot(key) })
    }

    /// # Safety
    ///
    /// `key` is live.
    #[inline]
    unsafe fn slot(&self, key: RawKey) -> NonNull<T> {
        // SAFETY: a live slot is in the column of values, which is an array of `T` (2).
        unsafe { self.slots.values().add(key.index()) }
    }
}

impl<T, B: Backing> Drop for Pool<T, B> {
    fn drop(&mut self) {
        /// Drops the rest if one destructor panics, as a `Vec` does.
        struct ClearAgain<'a, T, B: Backing>(&'a mut Pool<T, B>);

        impl<T, B: Backing> Drop for ClearAgain<'_, T, B> {
            fn drop(&mut self) {
                self.0.clear();
            }
        }

        ClearAgain(self).0.clear();
    }
}

impl<T, B: Backing> Index<Key<T>> for Pool<T, B> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, key: Key<T>) -> &T {
        let Some(value) = self.get(key) else { no_value(key) };
        value
    }
}

impl<T, B: Backing> IndexMut<Key<T>> for Pool<T, B> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, key: Key<T>) -> &mut T {
        let Some(value) = self.get_mut(key) else { no_value(key) };
        value
    }
}

#[cold]
#[inline(never)]
#[track_caller]
fn no_value<T>(key: Key<T>) -> ! {
    panic!("{key:?} names no value: it is stale, or from another pool")
}

impl<T: fmt::Debug, B: Backing> fmt::Debug for Pool<T, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}
