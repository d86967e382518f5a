//! Assets under a budget of bytes, of which the least recently used make room.
//!
//! Each byte of the budget is free, an asset's, an eviction's or a [`Room`]'s. An evicted asset's
//! bytes pass to its eviction, and are free only once its block is. So the blocks never exceed the
//! budget, and no other loader can take the room that one is making.
//!
//! The cache has a lock of its own, which is held for one lookup or one visit at a time. Reading
//! files, allocating, reporting assets and dropping them and their keys all happen outside it.
#![forbid(unsafe_code)]

mod evict;
mod evictors;
mod load;
mod table;

use core::borrow::Borrow;
use core::fmt;
use core::panic::AssertUnwindSafe;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;
use std::panic::{catch_unwind, resume_unwind};
use std::sync::Arc;

pub use evict::{Eviction, Room};
use evictors::Evictors;
use mem_alloc::AllocError;
use mem_alloc::internal::{Payer, or_panic};
use table::Table;

use super::held::thread_name;
use super::lock::Lock;
use super::pointer::HeapArc;
use crate::Stored;

/// Keeps assets of a [`SharedHeap`](crate::SharedHeap) by key, under a budget of bytes. To make room
/// it evicts the least recently used ones that no one holds. A clone is the same cache.
///
/// An asset is *held* while it has a [`HeapArc`] besides the cache's. A
/// [`HeapWeak`](crate::HeapWeak) does not hold it. Each call that can evict takes a function, which
/// is shown every asset that goes, with its key, just before it is dropped. That function and the
/// asset's destructor run under no lock, and may use the cache in any way. The asset's bytes are
/// not free until both have returned.
///
/// | Call | From | Does |
/// |---|---|---|
/// | [`get`](Self::get) | The game | Finds an asset. It never waits for a load or for the heap. |
/// | [`load_file`](Self::load_file) | A loader | Makes room, reads a file and keeps it |
/// | [`reserve`](Self::reserve), [`Room::insert`] | A loader | The same for an asset that you build |
/// | [`evict`](Self::evict) | Either | One bounded step towards some free room |
///
/// ```
/// use mem_defrag::{AssetCache, SharedHeap};
///
/// let heap = SharedHeap::with_capacity(4096);
/// let cache = AssetCache::new(3072);
/// let mut gone = Vec::new();
/// let mut load = |name| {
///     let room = cache.reserve(1024, |name, _| gone.push(name));
///     room.insert(name, heap.alloc_bytes(1024, 16))
/// };
/// let _music = load("music"); // The oldest, but it is held.
/// load("forest");
/// load("cave");
/// cache.get("forest");
/// load("castle");
/// assert_eq!(gone, ["cave"]);
/// ```
///
/// The keys are in a B-tree, so a lookup is O(log n) and no insertion pauses to rehash. Inserting and
/// evicting may call the global allocator for its nodes; `get` never does. Keys are compared and
/// cloned under the cache's lock, so a call to the same cache from there panics. Dropping the last
/// clone takes time in proportion to the number of assets.
pub struct AssetCache<K, T: Stored + ?Sized = [u8]>(Arc<Shared<K, T>>);

static_assertions::assert_impl_all!(AssetCache<u64>: Send, Sync);

struct Shared<K, T: Stored + ?Sized> {
    state: Lock<State<K, T>>,
    /// The name of the thread that has the lock, or 0.
    holder: AtomicUsize,
    /// Who paid for what was allocated where the cache was made.
    payer: Payer,
}

struct State<K, T: Stored + ?Sized> {
    table: Table<K, T>,
    budget: usize,
    /// The sum of the rooms' bytes.
    reserved: usize,
    evictors: Evictors,
    evictions: u64,
}

impl<K, T: Stored + ?Sized> State<K, T> {
    fn taken(&self) -> usize {
        self.table.bytes() + self.reserved + self.evictors.bytes
    }
}

/// How full an [`AssetCache`] is. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheStats {
    /// How many assets there are.
    pub assets: usize,
    /// The sum of the assets' sizes, each rounded up to 16 as its block is.
    pub used: usize,
    /// Set aside for loads and evictions that are under way.
    pub reserved: usize,
    /// The most that `used + reserved` may rise to.
    pub budget: usize,
    /// How many assets have been evicted so far.
    pub evictions: u64,
}

impl<K, T: Stored + ?Sized> AssetCache<K, T> {
    /// An empty cache for `budget` bytes. Give their heap some more than that, such as an eighth:
    /// the fuller a heap is, the more it has to move.
    ///
    /// # Panics
    ///
    /// If the OS refuses the address space for the bookkeeping.
    #[must_use]
    #[track_caller]
    pub fn new(budget: usize) -> Self {
        or_panic(Self::try_new(budget))
    }

    /// As [`new`](Self::new), but a refusal is an error.
    pub fn try_new(budget: usize) -> Result<Self, AllocError> {
        let (table, evictors) = (Table::try_new()?, Evictors::default());
        let state = Lock::new(State { table, budget, reserved: 0, evictors, evictions: 0 });
        Ok(Self(Arc::new(Shared { state, holder: AtomicUsize::new(0), payer: Payer::current() })))
    }

    /// Runs `work` under the lock. It must leave the state in order if a key's code panics.
    fn with<R>(&self, work: impl FnOnce(&mut State<K, T>) -> R) -> R {
        let (Shared { state, holder, .. }, thread) = (&*self.0, thread_name());
        assert!(
            thread != Some(holder.load(Relaxed)),
            "comparing or cloning a key used the asset cache that it is in"
        );
        let result = state.with(|state| {
            holder.store(thread.unwrap_or(0), Relaxed);
            let result = catch_unwind(AssertUnwindSafe(|| work(state)));
            holder.store(0, Relaxed);
            result
        });
        result.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Sets the budget, and evicts nothing. If the assets exceed it, the next load or some calls of
    /// [`evict`](Self::evict) bring them under it.
    pub fn set_budget(&self, budget: usize) {
        self.with(|state| state.budget = budget);
    }

    /// How full the cache is. O(1).
    #[must_use]
    pub fn stats(&self) -> CacheStats {
        self.with(|&mut State { ref table, budget, reserved, ref evictors, evictions }| {
            CacheStats {
                assets: table.len(),
                used: table.bytes(),
                reserved: reserved + evictors.bytes,
                budget,
                evictions,
            }
        })
    }
}

impl<K: Ord + Clone, T: Stored + ?Sized> AssetCache<K, T> {
    /// The asset, which is now the most recently used. It is not evicted while the pointer lives.
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<HeapArc<T>>
    where
        K: Borrow<Q>,
    {
        self.with(|state| state.table.get(key))
    }

    /// Whether the cache has the asset. This does not count as a use.
    #[must_use]
    pub fn contains<Q: Ord + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.with(|state| state.table.contains(key))
    }

    /// Takes an asset out, held or not, as when its file has changed. Its bytes no longer count,
    /// though its block lives until its last owner is dropped.
    pub fn remove<Q: Ord + ?Sized>(&self, key: &Q) -> Option<HeapArc<T>>
    where
        K: Borrow<Q>,
    {
        self.with(|state| state.table.remove(key)).and_then(|(_keys, asset)| asset)
    }
}

impl<K, T: Stored + ?Sized> Clone for AssetCache<K, T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<K, T: Stored + ?Sized> fmt::Debug for AssetCache<K, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AssetCache").field(&self.stats()).finish()
    }
}
