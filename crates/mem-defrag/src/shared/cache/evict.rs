//! Making room under the budget, one asset at a time.

use core::fmt;
use std::panic::resume_unwind;

use mem_alloc::internal::or_panic;
use mem_alloc::{AllocError, AllocErrorKind};

use super::table::Taken;
use super::{AssetCache, State, caught};
use crate::Stored;
use crate::shared::pointer::{HeapArc, HeapBox};
use crate::space::GRAIN;

/// What one call of [`AssetCache::evict`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Eviction {
    /// How many assets went.
    pub assets: usize,
    /// What they counted for.
    pub bytes: usize,
    /// How many assets were looked at, with those that were held.
    pub visits: usize,
    /// Whether the room that was asked for is now free.
    pub has_room: bool,
}

/// Bytes of an [`AssetCache`]'s budget that are set aside for one asset while it loads. Dropping it
/// frees them.
#[must_use = "the bytes are free again when the room is dropped"]
pub struct Room<'a, K, T: Stored + ?Sized = [u8]> {
    cache: &'a AssetCache<K, T>,
    bytes: usize,
}

impl<K: Ord + Clone, T: Stored + ?Sized> AssetCache<K, T> {
    /// One step towards `room` free bytes under the budget. It looks at `max_visits` assets at most,
    /// from the least recently used on, and evicts those that no one holds. A held one is in use, so
    /// it becomes the most recent.
    ///
    /// Loads make their own room. Call this once a frame to shrink to a lower budget, or to free
    /// memory ahead of time. Each asset that goes takes its heap's lock to be freed. While another
    /// thread is evicting, the step does not wait for it, and evicts nothing.
    ///
    /// ```
    /// # let heap = mem_defrag::SharedHeap::with_capacity(1 << 16);
    /// let cache = mem_defrag::AssetCache::new(10 << 10);
    /// for key in 0..10 {
    ///     cache.reserve(1024, |_, _| ()).insert(key, heap.alloc_bytes(1024, 16));
    /// }
    /// cache.set_budget(4 << 10);
    /// let mut gone = Vec::new();
    /// assert!(!cache.evict(0, 4, |key, _| gone.push(key)).has_room);
    /// assert!(cache.evict(0, 4, |key, _| gone.push(key)).has_room);
    /// assert_eq!(gone, [0, 1, 2, 3, 4, 5]);
    /// ```
    pub fn evict(
        &self,
        room: usize,
        max_visits: usize,
        mut evicted: impl FnMut(K, &T),
    ) -> Eviction {
        let mut step = |max_visits| {
            Room { cache: self, bytes: 0 }.evict_until(max_visits, &mut evicted, |state, own| {
                state.budget.checked_sub(state.taken() - *own).is_some_and(|free| free >= room)
            })
        };
        match self.0.evicting.try_with(|()| caught(|| step(max_visits))) {
            Some(result) => result.unwrap_or_else(|panic| resume_unwind(panic)),
            None => step(0),
        }
    }

    /// Takes time in proportion to the assets that it evicts or finds held: sets `bytes` aside for
    /// an asset that is about to be loaded. Other threads' lookups go between its visits. If it has
    /// to evict, it first waits for any other thread that is doing so.
    ///
    /// The asset counts for these bytes, rounded up to 16, for as long as the cache has it. So they
    /// may include what it owns elsewhere, and resizing it later does not change them.
    ///
    /// # Panics
    ///
    /// If held assets and other rooms leave too little of the budget.
    #[track_caller]
    pub fn reserve(&self, bytes: usize, evicted: impl FnMut(K, &T)) -> Room<'_, K, T> {
        or_panic(self.try_reserve(bytes, evicted))
    }

    /// As [`reserve`](Self::reserve), but a refusal is an error, of the kind
    /// [`Full`](AllocErrorKind::Full). What was evicted on the way stays evicted. A request for more
    /// than the whole budget evicts nothing.
    pub fn try_reserve(
        &self,
        bytes: usize,
        mut evicted: impl FnMut(K, &T),
    ) -> Result<Room<'_, K, T>, AllocError> {
        // An empty asset counts too, or there would be no limit to their number.
        let wanted = bytes.max(1).checked_next_multiple_of(GRAIN);
        if let Some(wanted) = wanted.filter(|&wanted| wanted <= self.stats().budget) {
            let claim = |state: &mut State<K, T>, own: &mut usize| {
                let fits = wanted <= state.budget.saturating_sub(state.taken() - *own);
                if fits {
                    state.reserved = state.reserved - *own + wanted;
                    *own = wanted;
                }
                fits
            };
            let mut attempt = |max_visits| {
                let mut room = Room { cache: self, bytes: 0 };
                room.evict_until(max_visits, &mut evicted, claim).has_room.then_some(room)
            };
            if let Some(room) = attempt(0).or_else(|| self.in_turn(|| attempt(usize::MAX))) {
                return Ok(room);
            }
        }
        let (taken, budget) = self.with(|state| (state.taken(), state.budget));
        let refusal = AllocError::new("asset cache", AllocErrorKind::Full, bytes, 1);
        Err(refusal.in_allocator("", budget.saturating_sub(taken), budget))
    }

    /// Evicts the least recently used asset that no one holds, and says whether there was one.
    pub(super) fn evict_one(&self, evicted: &mut dyn FnMut(K, &T)) -> bool {
        self.in_turn(|| {
            let mut freed = Room { cache: self, bytes: 0 };
            freed.evict_until(usize::MAX, evicted, |_, own| *own != 0).has_room
        })
    }

    /// Runs `evict` once no other thread is evicting.
    fn in_turn<R>(&self, evict: impl FnOnce() -> R) -> R {
        self.0.evicting.with(|()| caught(evict)).unwrap_or_else(|panic| resume_unwind(panic))
    }
}

impl<K: Ord + Clone, T: Stored + ?Sized> Room<'_, K, T> {
    /// Gathers the bytes of evicted assets until `is_enough`, which is given this room's own. It
    /// stops sooner after `max_visits`, or once it has met as many held assets in a row as there are
    /// assets.
    fn evict_until(
        &mut self,
        max_visits: usize,
        evicted: &mut dyn FnMut(K, &T),
        is_enough: impl Fn(&mut State<K, T>, &mut usize) -> bool,
    ) -> Eviction {
        let (mut step, mut held_in_a_row) = (Eviction::default(), 0);
        loop {
            let visit = self.cache.with(|state| {
                step.has_room = is_enough(state, &mut self.bytes);
                if step.has_room || step.visits == max_visits || held_in_a_row >= state.table.len()
                {
                    return None;
                }
                Some(state.table.take_oldest().inspect(|taken| {
                    state.evictions += 1;
                    state.reserved += taken.bytes;
                    self.bytes += taken.bytes;
                }))
            });
            let Some(taken) = visit else { return step };
            step.visits += 1;
            held_in_a_row += 1;
            if let Some(Taken { key, asset, bytes }) = taken {
                (step.assets, step.bytes, held_in_a_row) = (step.assets + 1, step.bytes + bytes, 0);
                evicted(key, &asset.read());
            }
        }
    }

    /// Puts the asset in the cache, as the most recently used, and gives a pointer that holds it.
    ///
    /// If the key has an asset already, as when two threads load it at once, that one is kept and
    /// given, and this one is dropped. To replace an asset, [`remove`](AssetCache::remove) it first.
    ///
    /// # Panics
    ///
    /// If the OS refuses memory for the bookkeeping.
    #[track_caller]
    pub fn insert(self, key: K, asset: HeapBox<T>) -> HeapArc<T> {
        or_panic(self.try_insert(key, asset))
    }

    /// As [`insert`](Self::insert), but a refusal is an error that gives the asset back.
    pub fn try_insert(
        mut self,
        key: K,
        asset: HeapBox<T>,
    ) -> Result<HeapArc<T>, AllocError<HeapArc<T>>> {
        let asset = asset.into_shared();
        let earlier = self.cache.with(|state| {
            if let Some(earlier) = state.table.get(&key) {
                return Ok(Some(earlier));
            }
            let bytes = core::mem::take(&mut self.bytes);
            state.reserved -= bytes;
            state.table.insert(&key, &asset, bytes).map(|()| None)
        });
        match earlier {
            Ok(earlier) => Ok(earlier.unwrap_or(asset)),
            Err(refusal) => Err(refusal.with_value(asset)),
        }
    }
}

impl<K, T: Stored + ?Sized> Drop for Room<'_, K, T> {
    fn drop(&mut self) {
        if self.bytes != 0 {
            self.cache.with(|state| state.reserved -= self.bytes);
        }
    }
}

impl<K, T: Stored + ?Sized> fmt::Debug for Room<'_, K, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Room").field("bytes", &self.bytes).finish()
    }
}
