//! Assets under a budget of bytes, of which the least recently used make room.
//!
//! Each byte of the budget is free, an asset's or a [`Room`]'s. An evicted asset's bytes pass to the
//! room that evicted it, and are free only once its block is. So the blocks never exceed the budget,
//! and no other loader can take the room that one is making.
//!
//! The cache has a lock of its own, which is held for one lookup or one visit at a time. Reading
//! files, allocating, dropping assets and reporting them all happen outside it.
//!
//! One thread evicts at a time, under a second lock. Otherwise a loader could find nothing to evict
//! and be refused, only because another was just freeing a large asset of which it needs a part.
#![forbid(unsafe_code)]

mod evict;
mod load;
mod table;

use core::borrow::Borrow;
use core::fmt;
use core::panic::AssertUnwindSafe;
use std::panic::{catch_unwind, resume_unwind};
use std::sync::Arc;

pub use evict::{Eviction, Room};
use mem_alloc::AllocError;
use mem_alloc::internal::or_panic;
use table::Table;

use super::lock::Lock;
use super::pointer::HeapArc;
use crate::Stored;

/// Keeps assets of a [`SharedHeap`](crate::SharedHeap) by key, under a budget of bytes. To make room
/// it evicts the least recently used ones that no one holds. A clone is the same cache.
///
/// An asset is *held* while it has a [`HeapArc`] besides the cache's. A
/// [`HeapWeak`](crate::HeapWeak) does not hold it. Each call that can evict takes a function, which
/// is shown every asset that goes, with its key, just before it is dropped. That function and the
/// asset's destructor may use the cache, but must not reserve or load: those would wait for ever.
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
/// evicting may call the global allocator for its nodes; `get` never does. Comparing or cloning a
/// key must not use the cache. Dropping the last clone takes time in proportion to the number of
/// assets.
pub struct AssetCache<K, T: Stored + ?Sized = [u8]>(Arc<Locks<K, T>>);

static_assertions::assert_impl_all!(AssetCache<u64>: Send, Sync);

struct Locks<K, T: Stored + ?Sized> {
    state: Lock<State<K, T>>,
    evicting: Lock<()>,
}

/// Keeps a panic from poisoning a lock, for work that leaves everything in order if it does panic.
fn caught<R>(work: impl FnOnce() -> R) -> std::thread::Result<R> {
    catch_unwind(AssertUnwindSafe(work))
}

struct State<K, T: Stored + ?Sized> {
    table: Table<K, T>,
    budget: usize,
    /// The sum of the rooms' bytes.
    reserved: usize,
    evictions: u64,
}

impl<K, T: Stored + ?Sized> State<K, T> {
    fn taken(&self) -> usize {
        self.table.bytes() + self.reserved
    }
}

/// How full an [`AssetCache`] is. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheStats {
    /// How many assets there are.
    pub assets: usize,
    /// What they count for, each rounded up to 16 as its block is.
    pub bytes: usize,
    /// Set aside for loads that are under way.
    pub reserved: usize,
    /// The most that `bytes + reserved` may rise to.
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
        let state = State { table: Table::try_new()?, budget, reserved: 0, evictions: 0 };
        Ok(Self(Arc::new(Locks { state: Lock::new(state), evicting: Lock::new(()) })))
    }

    fn with<R>(&self, work: impl FnOnce(&mut State<K, T>) -> R) -> R {
        let result = self.0.state.with(|state| caught(|| work(state)));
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
        self.with(|&mut State { ref table, budget, reserved, evictions }| CacheStats {
            assets: table.len(),
            bytes: table.bytes(),
            reserved,
            budget,
            evictions,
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
        self.with(|state| state.table.remove(key))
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
