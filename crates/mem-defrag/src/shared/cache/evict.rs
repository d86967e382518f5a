//! Making room under the budget, one asset at a time.

use core::fmt;

use mem_alloc::internal::or_panic;
use mem_alloc::{AllocError, AllocErrorKind};

use super::table::Taken;
use super::{AssetCache, State};
use crate::Stored;
use crate::shared::held::thread_name;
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
    /// Evicts assets until `room` bytes of the budget are free, but looks at no more than
    /// `max_visits` of them. It starts with the least recently used. An asset that is held is not
    /// evicted, and becomes the most recently used.
    ///
    /// Loads make their own room. Call this once a frame to shrink to a lower budget, or to free
    /// memory ahead of time. Each asset that goes takes its heap's lock to be freed. The step never
    /// waits for another thread's eviction.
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
        Evictor::new(self, 0).run(max_visits, &mut evicted, |state, _| {
            state.budget.checked_sub(state.taken()).is_some_and(|free| free >= room)
        })
    }

    /// Sets `bytes` of the budget aside for an asset that you are about to build, in time that
    /// grows with the assets that it has to evict or pass over. Put the asset in with
    /// [`Room::insert`].
    ///
    /// Other threads can look assets up meanwhile. If too little can be evicted while another
    /// thread is also evicting, it waits for that thread, for about half a second at most.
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
    /// than the other rooms leave of the budget evicts nothing.
    pub fn try_reserve(
        &self,
        bytes: usize,
        mut evicted: impl FnMut(K, &T),
    ) -> Result<Room<'_, K, T>, AllocError> {
        // An empty asset counts too, or there would be no limit to their number.
        let wanted = bytes.max(1).checked_next_multiple_of(GRAIN);
        let most = self.with(|state| state.budget.saturating_sub(state.reserved));
        if let Some(wanted) = wanted.filter(|&wanted| wanted <= most) {
            let claim = |state: &mut State<K, T>, own: &mut usize| {
                let fits = wanted <= state.budget.saturating_sub(state.taken() - *own);
                if fits {
                    state.evictors.bytes -= core::mem::take(own);
                    state.reserved += wanted;
                }
                fits
            };
            let attempt = || {
                let step = Evictor::new(self, wanted).run(usize::MAX, &mut evicted, claim);
                step.has_room.then(|| Room { cache: self, bytes: wanted })
            };
            if let Some(room) = self.patiently(attempt) {
                return Ok(room);
            }
        }
        let (taken, budget) = self.with(|state| (state.taken(), state.budget));
        let refusal = AllocError::new("asset cache", AllocErrorKind::Full, bytes, 1);
        Err(refusal.in_allocator("", budget.saturating_sub(taken), budget))
    }

    /// Evicts the least recently used asset that no one holds, and says whether there was one.
    pub(super) fn evict_one(&self, evicted: &mut dyn FnMut(K, &T)) -> bool {
        Evictor::new(self, usize::MAX).run(usize::MAX, evicted, |_, own| *own != 0).has_room
    }
}

/// One eviction, and the bytes of the budget that it has gathered. Dropping it frees them.
struct Evictor<'a, K, T: Stored + ?Sized> {
    cache: &'a AssetCache<K, T>,
    bytes: usize,
    /// The most that it keeps of the assets that it has freed. Other threads may have the rest.
    wanted: usize,
    has_begun: bool,
    thread: Option<usize>,
}

impl<'a, K: Ord + Clone, T: Stored + ?Sized> Evictor<'a, K, T> {
    fn new(cache: &'a AssetCache<K, T>, wanted: usize) -> Self {
        Self { cache, bytes: 0, wanted, has_begun: false, thread: thread_name() }
    }

    /// Evicts until `is_enough`, which is given the bytes that were gathered. It stops sooner after
    /// `max_visits`, once it has met as many held assets in a row as there are assets, or once it has
    /// evicted as many as there were at first, since a report may put them back.
    fn run(
        mut self,
        max_visits: usize,
        evicted: &mut dyn FnMut(K, &T),
        is_enough: impl Fn(&mut State<K, T>, &mut usize) -> bool,
    ) -> Eviction {
        let (mut step, mut held_in_a_row, mut at_first) = (Eviction::default(), 0, None);
        loop {
            // These are dropped outside the lock, also if comparing keys panics.
            let (mut taken, mut spare_key) = (None, None);
            let is_done = self.cache.with(|state| {
                let surplus = self.bytes.saturating_sub(self.wanted);
                self.bytes -= surplus;
                state.evictors.bytes -= surplus;
                step.has_room = is_enough(state, &mut self.bytes);
                let assets = state.table.len();
                let is_through =
                    held_in_a_row >= assets || step.assets == *at_first.get_or_insert(assets);
                if step.has_room || step.visits == max_visits || is_through {
                    return true;
                }
                taken = state.table.take_oldest();
                if let Some(taken) = &taken {
                    self.gather(state, taken.bytes);
                    spare_key = state.table.forget(taken);
                }
                false
            });
            if is_done {
                return step;
            }
            drop(spare_key);
            step.visits += 1;
            held_in_a_row += 1;
            if let Some(Taken { key, asset, bytes, .. }) = taken {
                (step.assets, step.bytes, held_in_a_row) = (step.assets + 1, step.bytes + bytes, 0);
                evicted(key, &asset.read());
            }
        }
    }

    fn gather(&mut self, state: &mut State<K, T>, bytes: usize) {
        if !core::mem::replace(&mut self.has_begun, true) {
            state.evictors.begin(self.thread);
        }
        state.evictions += 1;
        state.evictors.bytes += bytes;
        self.bytes += bytes;
    }
}

impl<K, T: Stored + ?Sized> Drop for Evictor<'_, K, T> {
    fn drop(&mut self) {
        if self.has_begun {
            self.cache.with(|state| state.evictors.end(self.thread, self.bytes));
        }
    }
}

impl<K: Ord + Clone, T: Stored + ?Sized> Room<'_, K, T> {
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
