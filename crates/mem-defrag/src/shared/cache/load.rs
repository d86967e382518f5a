//! Reading a file into the cache.

use std::io;
use std::path::Path;

use mem_alloc::AllocErrorKind::{Fragmented, Full, TooManyBlocks};
use mem_alloc::{AllocError, Backing};

use super::AssetCache;
use crate::shared::SharedHeap;
use crate::shared::pointer::HeapArc;
use crate::shared::requests::Manner;
use crate::shared::uninit::{UninitBytes, WholeFile, out_of_memory};
use crate::space::GRAIN;

/// They double from a millisecond, and so add up to half a second.
const PAUSES_FOR_GUARDS: u32 = 9;

impl<K: Ord + Clone> AssetCache<K> {
    /// Returns the asset of `key`, and if the cache has none, first reads it from a file into a
    /// block of `heap`, aligned to 16. That takes time that grows with the file and with the room
    /// that must be made, so call it on a loader thread. No lock is held while it reads.
    ///
    /// It [reserves](Self::reserve) the file's size. If the heap is fragmented, it
    /// [makes room](SharedHeap::make_room) there. If the heap still refuses, as when guards or pins
    /// are in the way, it evicts further assets until the file fits. It evicts none of those if the
    /// heap's other blocks leave too few bytes, or if no stretch between their pins is as long as the file.
    /// If guards leave no such stretch, it waits half a second for them to go.
    ///
    /// In an engine's heap, the block counts under the memory tag that the loader has entered. If it
    /// has entered none, the block counts under the tag that made the cache.
    ///
    /// ```
    /// use mem_defrag::{AssetCache, SharedHeap};
    ///
    /// # if cfg!(any(miri, target_family = "wasm")) { return Ok(()) }
    /// let (heap, cache) = (SharedHeap::with_capacity(9 << 20), AssetCache::new(8 << 20));
    /// cache.load_file(&heap, "manifest", "Cargo.toml", |key, _| println!("{key} went"))?;
    /// assert_eq!(*cache.get("manifest").unwrap().read(), *std::fs::read("Cargo.toml")?);
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`SharedHeap::read_file`]. The budget's refusal is `OutOfMemory` too, and may pass once
    /// other loads end or assets are let go. No error leaves a block or a room behind.
    pub fn load_file<B: Backing + Send + 'static>(
        &self,
        heap: &SharedHeap<B>,
        key: K,
        path: impl AsRef<Path>,
        mut evicted: impl FnMut(K, &[u8]),
    ) -> io::Result<HeapArc<[u8]>> {
        if let Some(asset) = self.get(&key) {
            return Ok(asset);
        }
        let file = WholeFile::open(path.as_ref())?;
        let heap = SharedHeap { manner: Manner::Loading(self.0.payer), ..heap.clone() };
        let room = self.try_reserve(file.len, &mut evicted).map_err(out_of_memory)?;
        let block = self.find_block(&heap, file.len, &mut evicted).map_err(out_of_memory)?;
        let asset = room.try_insert(key, file.read(block)?);
        asset.map_err(|refusal| out_of_memory(refusal.without_value()))
    }

    /// A block for a load that has its room, at the cost of further assets if the heap refuses.
    fn find_block<B: Backing + Send + 'static>(
        &self,
        heap: &SharedHeap<B>,
        len: usize,
        evicted: &mut dyn FnMut(K, &[u8]),
    ) -> Result<UninitBytes, AllocError> {
        let may_pass = |refusal: &AllocError| {
            // The cache is asked first, so an asset that is freed in between is not missed.
            let others = self.with(|state| state.taken()).saturating_sub(len);
            matches!(refusal.kind(), Full | Fragmented | TooManyBlocks)
                && len.saturating_sub(others) as u64 <= heap.defrag_stats().free
        };
        let mut pauses = 0..PAUSES_FOR_GUARDS;
        let alloc = || heap.try_alloc_uninit(len, GRAIN);
        let alloc_or_evict = || {
            // A report may put its asset back, so there may always be another.
            let (assets, mut gone) = (self.stats().assets, 0);
            while gone <= assets {
                match alloc() {
                    Err(refusal) if may_pass(&refusal) => {
                        heap.has_span_soon(len, &mut pauses).then_some(())?;
                    }
                    result => return Some(result),
                }
                // Each try walks all the blocks, so the more have failed, the more assets go before the next.
                let batch = (0..=gone / 4).take_while(|_| self.evict_one(evicted)).count();
                gone += (batch != 0).then_some(batch)?;
            }
            None
        };
        self.patiently(alloc_or_evict).unwrap_or_else(alloc)
    }
}
